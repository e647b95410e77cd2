"""Expands copies of small structs, of which SROA would leave parts in memory or in odd sizes."""

from math import gcd

from nvshim.analysis.affine import WIDEST
from nvshim.analysis.effects import COPIES
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Type
from nvshim.transforms.expand_copies import expand, expandable
from nvshim.transforms.transform import Context, transform

MEMBER = "nvshim.member"  # metadata: the store is this one of four that write a 16-byte vector
_PIECE = ".sroa."  # in the names that SROA gives
_SMALL_STRUCT = 32  # bytes, which are worth eight registers


@transform("expand-fragments", required=True)
def expand_fragments(function: Function, context: Context) -> None:
    """Expands the copies through which the unnamed remainder of a struct would stay in memory."""
    pieces = [each for each in function.find("alloca") if _PIECE in each.name]
    if not any(each.named_type.kind in ("array", "struct") for each in pieces):
        return
    for call in expandable(function):
        to, source, size, _ = call.operands
        if _PIECE in to.text + source.text and (size.integer or 0) <= _SMALL_STRUCT:
            context.fired(call, "part of a struct is copied through registers")
            expand(call)


def split_vector_copies(function: Function) -> None:
    """Takes clang's IR, and copies a local such as a `float4` by its members, if it names any.

    SROA would join those that go unnamed in one integer, and pieces of several sizes never become
    one vector again.
    """
    copies = [each for each in function.calls(COPIES[0]) if each.operands[3].text == "false"]
    definitions = function.definitions() if copies else {}
    ends = {copy: [definitions.get(each.text) for each in copy.operands[:2]] for copy in copies}
    members = {local: _members(local) for local in {e for pair in ends.values() for e in pair if e}}
    for copy, pair in ends.items():
        to, source, size, _ = copy.operands
        for kinds in (members[each] for each in pair if each):
            if kinds and size.integer == len(kinds) * (step := kinds[0].bits // 8):
                build = Builder(copy, "member")
                places = [
                    [
                        f"ptr {build(f'getelementptr inbounds i8, {end.bare}, i64 {offset}')}"
                        f", align {gcd(end.alignment, offset)}"
                        for offset in range(0, size.integer, step)
                    ]
                    for end in (source, to)
                ]
                values = [build(f"load {kinds[0]}, {place}") for place in places[0]]
                for at, (value, place) in enumerate(zip(values, places[1], strict=True)):
                    store = build.add(f"store {kinds[0]} {value}, {place}")
                    if to.alignment >= size.integer == WIDEST:
                        store.attach(MEMBER, function.module.metadata.add(f'!{{!"{at}"}}'))
                copy.erase()
                break


def _members(local: Instruction) -> tuple[Type, ...]:
    """Of a local whose members are named, all alike, and aligned together as a vector is."""
    if local.opcode != "alloca" or local.named_type.kind != "named":
        return ()
    kinds = local.module.types.resolve(local.named_type).members
    is_vector = len(kinds) == 4 and len(set(kinds)) == 1 and local.alignment >= 16
    is_named = is_vector and any(each.opcode == "getelementptr" for each in local.users)
    return kinds if is_named and kinds[0].text in ("float", "double", "i32", "i64") else ()

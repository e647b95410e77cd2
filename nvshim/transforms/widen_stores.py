"""Stores a whole `float4` again, where LLVM dropped the members that did not change.

    load %p[0]; ... store %p[0]; store %p[2]    =>    load %p[0..3]; ... store %p[0..3]

Each piece is a request of its own for the same sectors, and three members take two pieces.

Legal because the program stored every member here, as the front end's mark says, so no other
thread may use the gaps. They get the value that they had at the load, and nothing between can
change it.
"""

from collections import defaultdict
from collections.abc import Hashable

from nvshim.analysis.effects import Effect, effect, is_plain_global
from nvshim.analysis.pointers import Pointers
from nvshim.ir.builder import Builder
from nvshim.ir.model import Block, Function, Instruction
from nvshim.transforms.required.fragments import MEMBER
from nvshim.transforms.transform import Context, transform

_WORD, _MEMBERS = 4, 4
_ONE_PIECE = ({0, 1}, {2, 3}, {0, 1, 2, 3})
_FARTHEST = 400  # instructions back to the load

_Group = tuple[Block, Hashable, int]  # the stores' block, and the vector's terms and offset


@transform("widen-stores")
def widen_stores(function: Function, context: Context) -> None:
    groups = defaultdict[_Group, dict[Instruction, int]](dict)
    for store in filter(is_plain_global, function.with_metadata(MEMBER)):
        member = int(function.module.metadata[store.metadata[MEMBER]].name)
        terms, offset = function.get(Pointers).terms_and_offset(store.pointer.text)
        groups[store.block, terms, offset - _WORD * member][store] = member
    plans = []
    for (_, terms, start), stores in groups.items():
        members = set(stores.values())
        if len(members) == len(stores) > 1 and members not in _ONE_PIECE:
            if found := _load([*stores], terms, start):
                plans.append((*found, stores))
            else:
                context.missed(next(iter(stores)), "no load of the vector is known to be current")
    for load, offset, stores in plans:
        context.fired(last := [*stores][-1], "the vector is stored whole")
        early, late = Builder(load, "gap"), Builder(last, "gap")
        for member in sorted({*range(_MEMBERS)} - {*stores.values()}):
            place = early(f"getelementptr i8, {load.pointer.bare}, i64 {_WORD * member - offset}")
            access = f"{load.pointer.type} {place}, align {_WORD if member else _WORD * _MEMBERS}"
            value = early(f"load {last.named_type}, {access}")
            late.add(f"store {last.named_type} {value}, {access}")


def _load(stores: list[Instruction], terms: Hashable, start: int) -> tuple[Instruction, int] | None:
    """The nearest load from the vector, and its offset there.

    It lies in the stores' block: before a branch, the vector may be misaligned or out of bounds.
    """
    pointers, last = stores[0].function.get(Pointers), stores[-1]
    each = last
    for _ in range(_FARTHEST):
        if each.previous is None:
            return None
        each = each.previous
        if each.opcode == "load" and is_plain_global(each):
            its_terms, offset = pointers.terms_and_offset(each.pointer.text)
            if its_terms == terms and 0 <= offset - start < _WORD * _MEMBERS:
                return each, offset - start
        is_apart = is_plain_global(each) and pointers.are_apart(each, last)
        if effect(each) is Effect.WRITE and each not in stores and not is_apart:
            return None
    return None

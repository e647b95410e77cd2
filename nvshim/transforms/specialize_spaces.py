"""Tells `wmma` accesses, and atomics in inline PTX, which memory they use.

    asm "atom.add.f16 $0, [$1], $2;"(ptr %p)    =>    asm "atom.global.add.f16 ..."(%p as global)

Only if they name it does ptxas fetch whole tiles from shared memory with one instruction, and
spare an atomic the test of its address and the wait for an unused result.

Legal because the pointer is proved to lie in that space, so the access is the same.
"""

from dataclasses import replace

from nvshim.analysis import inline_ptx
from nvshim.analysis.spaces import Spaces
from nvshim.formats.ptx import operands, statements
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import PTR, AddressSpace, pointer_type
from nvshim.transforms.transform import Context, transform

_NAMES = {AddressSpace.GLOBAL: "global", AddressSpace.SHARED: "shared"}
_PLACED = ("global", "shared", "v2", "v4", "v8", "L2")  # a space, vectors or a cache hint


@transform("specialize-spaces", at_any_size=True)
def specialize_spaces(function: Function, context: Context) -> None:
    calls = function.calls("llvm.nvvm.wmma.")
    tiles = [each for each in calls if (each.callee or "").endswith(".p0")]
    accesses = [*tiles, *filter(_is_lone_atomic, function.assembly())]
    spaces = [function.get(Spaces).of(each.operands[0]) for each in accesses]
    for access, space in zip(accesses, spaces, strict=True):
        if space in _NAMES:
            context.fired(access, f"the access is to {_NAMES[space]} memory")
            _specialize(access, space)
        else:
            context.missed(access, "the pointer may lie in more than one kind of memory")


def _is_lone_atomic(call: Instruction) -> bool:
    """One instruction with one result, whose generic address is the first argument."""
    assert call.assembly
    template, constraints = call.assembly
    if template.count("atom.") != 1 or constraints.count("=") != 1:
        return False
    match inline_ptx.parse(template):
        case (statements.Instruction(opcode=opcode, operands=(_, address, *_), guard=None),):
            root, *modifiers = opcode.split(".")
            is_plain = root == "atom" and not any(each.startswith(_PLACED) for each in modifiers)
            is_first = address == operands.Address(operands.Name("%operand1"))
            return is_plain and is_first and call.operands[0].type == PTR
    return False


def _specialize(access: Instruction, space: AddressSpace) -> None:
    call, kind = access.call, pointer_type(space)
    pointer, *rest = call.arguments
    cast = Value(kind, Builder(access, "placed")(f"addrspacecast {pointer.bare} to {kind}"))
    if call.assembly:
        call = call.with_template(call.assembly.template.replace("atom.", f"atom.{_NAMES[space]}."))
    else:
        name, types = f"{(call.callee or '')[:-1]}{space:d}", [each.type for each in (cast, *rest)]
        call = replace(call, target=access.module.declare(name, call.type, types).reference)
    access.call = replace(call, arguments=(cast, *rest))

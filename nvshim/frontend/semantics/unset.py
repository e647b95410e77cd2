"""Gives a variable that the program has not set some value, as a register or memory would.

LLVM deletes all that follows a branch on `undef`. clang starts the small locals as zero. The
larger ones, and a result that a function may not give, are filled with an opaque byte. The
optimiser drops the fill of a local that stays in memory, so a large array costs nothing.
"""

import re

from nvshim.analysis.flow import Flow
from nvshim.ir.model import Function, Instruction, Module
from nvshim.ir.types import AddressSpace
from nvshim.transforms.utils import opaque

ZEROED = 16  # bytes, at most, of the locals that clang sets
_ASSIGNED = re.compile(r"  store .*, ptr (?:addrspacecast \(ptr )?addrspace\(3\) (@[^ ,]+)")
_RESULT = "%retval"
_TEMPORARY = "%__T"  # cicc's, which are set before they are read


def fill_shared(module: Module) -> None:
    """Says that shared variables have contents, but for those that are assigned by name.

    LLVM may then take such a one's only stored value for all loads, as nvcc does.
    """
    shared = [each for each in module.globals.values() if each.address_space == AddressSpace.SHARED]
    bodies = [function.body or "" for function in module.definitions] if shared else []
    assigned = {name for body in bodies for name in _ASSIGNED.findall(body)}
    for variable in shared:
        if variable.initializer is not None and variable.reference not in assigned:
            variable.externally_initialized = True


def carry_scalars(function: Function) -> None:
    """Under nvcc, a scalar that a loop declares and does not set keeps the last round's value.

    Takes clang's IR. Such a local then lives, and is zeroed, from the start of the function.
    """
    if "!annotation" not in (function.body or ""):
        return
    definitions, entry = function.definitions(), function.blocks[0]
    loops = function.get(Flow).loops
    for zeroing in [each for block in function.blocks if loops.get(block.label) for each in block]:
        if zeroing.opcode != "store" or "annotation" not in zeroing.metadata:
            continue
        local = definitions.get(zeroing.operands[1].text)
        if local and local.opcode == "alloca" and local.block is entry:
            for user in function.users(local.value.text):
                if (user.callee or "").startswith("llvm.lifetime."):
                    user.erase()
            zeroing.move_before(entry.terminator)


def fill_locals(function: Function) -> None:
    """Takes clang's IR, with every local in memory."""
    types = function.module.types
    sizes = {
        each: size
        for each in (function.blocks[0] if not function.is_declaration else ())
        if each.opcode == "alloca" and not (each.result or "").startswith(_TEMPORARY)
        if (kind := each.operation.named_type)
        if (size := types.layout(kind).size) > ZEROED or each.result == _RESULT
    }
    places = {local: starts for local in sizes if (starts := _starts(local))}
    if not places:
        return
    word, byte = opaque.unset(function), function.fresh_name("unset")
    first = function.definitions()[word].next
    assert first
    first.insert_before(f"{byte} = trunc i32 {word} to i8")
    fill = function.module.declare("llvm.memset.p0.i64", "void", ["ptr", "i8", "i64", "i1"])
    for local, starts in places.items():
        for start in starts:
            place = first if start is local else start.next
            assert place
            pointer = f"ptr align {local.body.rpartition(' ')[2]} {local.result}"
            place.insert_before(
                f"call void {fill.reference}({pointer}, i8 {byte}, i64 {sizes[local]}, i1 false)"
            )


def _starts(local: Instruction) -> list[Instruction]:
    """Where its life begins; nowhere for a result that every path sets."""
    users = local.block.function.users(local.value.text)
    marks = [each for each in users if (each.callee or "").startswith("llvm.lifetime.")]
    uses = [each for each in users if each not in marks]
    starts = [each for each in marks if "lifetime.start" in (each.callee or "")] or [local]
    if not uses or (local.result == _RESULT and not _may_fall_off(uses)):
        return []
    return starts


def _may_fall_off(uses: list[Instruction]) -> bool:
    """Whether a way to the function's end passes no `return`."""
    setting = {each.block.label for each in uses if each.opcode != "load"}
    ends = {each.block.label for each in uses if each.opcode == "load"} - setting
    blocks = uses[0].block.function.blocks
    return blocks[0].label in ends or any(
        ends.intersection(block.successors) for block in blocks if block.label not in setting
    )

"""Gives a variable that the program has not set some value, as a register or memory would.

LLVM deletes all that follows a branch on `undef`. clang starts the small locals as zero. The
larger ones, and a result that a function may not give, are filled with an opaque byte. The
optimiser drops the fill of a local that stays in memory, so a large array costs nothing.
"""

from nvshim.analysis.flow import Flow
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Module, Value, parse_type
from nvshim.ir.types import I1, I64, AddressSpace
from nvshim.transforms.utils import opaque

ZEROED = 16  # bytes, at most, of the locals that clang sets
_RESULT = "%retval"
_TEMPORARY = "%__T"  # cicc's, which are set before they are read


def fill_shared(module: Module) -> None:
    """Says that shared variables have contents, but for those that are assigned by name.

    LLVM may then take such a one's only stored value for all loads, as nvcc does.
    """
    shared = [each for each in module.globals.values() if each.address_space == AddressSpace.SHARED]
    users = [each for each in module.definitions if shared and each.uses_space(AddressSpace.SHARED)]
    assigned = {store.pointer.text for function in users for store in function.find("store")}
    for variable in shared:
        names = (variable.reference, variable.generic_address)
        if variable.initializer is not None and assigned.isdisjoint(names):
            variable.externally_initialized = True


def carry_scalars(function: Function) -> None:
    """Under nvcc, a scalar that a loop declares and does not set keeps the last round's value.

    Takes clang's IR. Such a local then lives, and is zeroed, from the start of the function.
    """
    if not (zeroings := function.with_metadata("annotation")):
        return
    definitions, entry = function.definitions(), function.blocks[0]
    loops = function.get(Flow).loops
    for zeroing in zeroings:
        if zeroing.opcode != "store" or not loops.get(zeroing.block.label):
            continue
        local = definitions.get(zeroing.pointer.text)
        if local and local.opcode == "alloca" and local.block is entry:
            for user in local.users:
                if user.calls("llvm.lifetime."):
                    user.erase()
            zeroing.move_before(entry.terminator)


def fill_locals(function: Function) -> None:
    """Takes clang's IR, with every local in memory."""
    types = function.module.types
    sizes = {
        each: size
        for each in function.find("alloca")
        if each.block is function.blocks[0] and not each.name.startswith(_TEMPORARY)
        if (size := types.layout(each.named_type).size) > ZEROED or each.result == _RESULT
    }
    places = {local: starts for local in sizes if (starts := _starts(local))}
    if not places:
        return
    word = opaque.unset(function)
    first = function.definitions()[word].next
    assert first
    byte = Value(parse_type("i8"), Builder(first, "unset")(f"trunc i32 {word} to i8"))
    for local, starts in places.items():
        for start in starts:
            place = first if start is local else start.next
            assert place
            pointer, length = local.value.aligned(local.alignment), Value(I64, str(sizes[local]))
            arguments = pointer, byte, length, Value(I1, "false")
            Builder(place, "unset").call("llvm.memset.p0.i64", "void", *arguments)


def _starts(local: Instruction) -> list[Instruction]:
    """Where its life begins; nowhere for a result that every path sets."""
    users = local.users
    uses = [each for each in users if not each.calls("llvm.lifetime.")]
    starts = [each for each in users if each.calls("llvm.lifetime.start")] or [local]
    if not uses or (local.result == _RESULT and not _may_fall_off(uses)):
        return []
    return starts


def _may_fall_off(uses: list[Instruction]) -> bool:
    """Whether a way to the function's end passes no `return`."""
    setting = {each.block.label for each in uses if each.opcode != "load"}
    ends = {each.block.label for each in uses if each.opcode == "load"} - setting
    blocks = uses[0].function.blocks
    return blocks[0].label in ends or any(
        ends.intersection(block.successors) for block in blocks if block.label not in setting
    )

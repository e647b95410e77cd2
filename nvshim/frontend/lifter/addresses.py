"""Addresses. A register holds one as an integer, so that arithmetic on it assumes nothing.

LLVM cannot keep an address in a kernel's parameter space, so a register holds the generic address
in its place, and conversions between the two do nothing. The address of a device function's
parameter is a local one, as in PTX.
"""

from collections.abc import Iterable

from nvshim.formats.ptx.operands import Integer
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.flow import Step
from nvshim.frontend.lifter.operands import Memory, Operand, Register, Storage, Symbol
from nvshim.frontend.lifter.values import Malformed, Value, integer, pointer_type

SPACE = r"(?P<space>global|local|const|shared(?:::cta|::cluster)?|param(?:::entry|::func)?)"

_SPELLINGS = {
    "": "generic",
    "shared::cta": "shared",
    "shared::cluster": "cluster",
    "param::entry": "generic",
    "param::func": "local",
}


def space_named(b: Builder, modifier: str | None) -> str:
    if modifier == "param":
        return "generic" if b.function.is_kernel else "local"
    return _SPELLINGS.get(modifier or "", modifier or "")


def home_space(b: Builder, symbol: Symbol) -> str:
    return space_named(b, symbol.storage.variable.space)


def _displaced(b: Builder, pointer: Value, offset: Value | int) -> Value:
    if not offset:
        return pointer
    distance = integer(64, offset) if isinstance(offset, int) else offset
    return b.emit(pointer.type, f"getelementptr i8, {pointer}, {distance}")


def symbol_pointer(b: Builder, symbol: Symbol, space: str) -> Value:
    home = home_space(b, symbol)
    if space not in (home, "generic") and (home, space) != ("shared", "cluster"):
        raise Malformed(f"{symbol.storage.variable.name} is not in the {space} space")
    pointer = _displaced(b, symbol.storage.pointer, symbol.offset)
    return b.cast("addrspacecast", pointer, pointer_type(space))


def integer_pointer(b: Builder, operand: Operand, space: str) -> Value:
    if isinstance(operand, Register) and operand.bits >= 16:
        value = b.read(operand, f"i{operand.bits}")
    elif isinstance(operand, Integer):
        value = integer(64, operand.value)
    else:
        raise Malformed("an address must be a register, a variable or an integer")
    return b.cast("inttoptr", value, pointer_type(space))


def pointer_for(b: Builder, operand: Operand, modifier: str | None) -> Value:
    """The pointer through which an instruction with this space modifier reaches `[operand]`."""
    if isinstance(operand, Symbol):  # the array form, as in `ld.global.u32 r, table[3]`
        operand = Memory(operand, 0, ())
    if not isinstance(operand, Memory) or operand.rest:
        raise Malformed("expected an address in brackets")
    base, space = operand.base, space_named(b, modifier)
    is_parameter = (modifier or "").startswith("param")
    if isinstance(base, Symbol):
        by_name = is_parameter and base.storage.variable.space == "param"
        pointer = symbol_pointer(b, base, "generic" if by_name else space)
    elif is_parameter and isinstance(base, Register) and base in b.origins:
        # Measured from the parameter itself, the access stays in the parameter space.
        start = b.origins[base].pointer
        distance = b.binary("sub", b.read(base, "i64"), b.cast("ptrtoint", start, "i64"))
        pointer = _displaced(b, start, distance)
    else:
        pointer = integer_pointer(b, base, space)
    return _displaced(b, pointer, operand.offset)


def parameter_origins(steps: Iterable[Step]) -> tuple[dict[Register, Storage], set[Storage]]:
    """The parameter that each register seems to point into, and those whose address is taken.

    A wrong guess costs only speed: parameters are read-only, and share one space.
    """
    origins: dict[Register, Storage] = {}
    taken = set()
    for step in steps:
        if not step.opcode.startswith(("mov.", "add.", "selp.", "cvta.")):
            continue
        for source in step.operands[1:]:
            origin = origins.get(source) if isinstance(source, Register) else None
            if isinstance(source, Symbol) and source.storage.variable.space == "param":
                origin = source.storage
                taken.add(origin)
            if origin and isinstance(result := step.operands[0], Register):
                origins[result] = origin
    return origins, taken

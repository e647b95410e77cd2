"""Logic, shifts and bit fields."""

from nvshim.formats.ptx.operands import Integer
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import UNTYPED, Opcode, form, read
from nvshim.frontend.lifter.operands import Operand
from nvshim.frontend.lifter.values import IR_TYPES, NotNative, integer

_LOGICAL = r"(?P<type>pred|b16|b32|b64)"


@form(rf"(?P<name>and|or|xor)\.{_LOGICAL}")
def _logic(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    b.write(d, b.binary(op["name"], *read(b, op, x, y)))


@form(rf"not\.{_LOGICAL}")
def _invert(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    b.write(d, b.binary("xor", b.read(x, IR_TYPES[op["type"]]), -1))


@form(rf"cnot\.{UNTYPED}")
def _is_zero(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    zero = b.compare("icmp eq", b.read(x, IR_TYPES[op["type"]]), 0)
    b.write(d, b.resize(zero, int(op["bits"])))


@form(r"(?P<name>shl\.b|shr\.[bus])(?P<bits>16|32|64)")
def _shift(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand) -> None:
    """PTX clamps the amount to the width, where LLVM's result would be poison."""
    bits = int(op["bits"])
    operation = {"shl.b": "shl", "shr.s": "ashr"}.get(op["name"], "lshr")
    value, amount = b.read(x, f"i{bits}"), b.read(y, "i32")
    if isinstance(y, Integer) and 0 <= y.value < bits:
        result = b.binary(operation, value, y.value)
    elif operation == "ashr":
        amount = b.intrinsic("i32", "umin.i32", amount, integer(32, bits - 1))
        result = b.binary(operation, value, b.resize(amount, bits))
    else:  # The back end turns this back into one instruction.
        shifted = b.binary(operation, value, b.resize(amount, bits))
        result = b.select(b.compare("icmp ult", amount, bits), shifted, integer(bits, 0))
    b.write(d, result)


@form(r"shf\.(?P<direction>[lr])\.(?P<mode>wrap|clamp)\.b32")
def _funnel(b: Builder, op: Opcode, d: Operand, low: Operand, high: Operand, by: Operand) -> None:
    name = f"fsh{op['direction']}"
    name = f"nvvm.{name}.clamp.i32" if op["mode"] == "clamp" else f"{name}.i32"
    b.write(d, b.intrinsic("i32", name, *(b.read(each, "i32") for each in (high, low, by))))


@form(r"(?P<name>popc|clz)\.(?P<type>b32|b64)")
def _count(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    value = b.read(x, IR_TYPES[op["type"]])
    if op["name"] == "popc":
        result = b.intrinsic(value.type, f"ctpop.{value.type}", value)
    else:
        result = b.intrinsic(value.type, f"ctlz.{value.type}", value, integer(1, False))
    b.write(d, b.resize(result, 32))


@form(r"brev\.(?P<type>b32|b64)")
def _reverse(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    value = b.read(x, IR_TYPES[op["type"]])
    b.write(d, b.intrinsic(value.type, f"bitreverse.{value.type}", value))


@form(r"prmt\.b32")
def _permute(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand, by: Operand) -> None:
    b.write(d, b.intrinsic("i32", "nvvm.prmt", *(b.read(each, "i32") for each in (x, y, by))))


def _field(start: Operand, length: Operand, bits: int) -> tuple[int, int]:
    """A constant field that lies inside the word. Others have special cases, best left to PTX."""
    match start, length:
        case Integer(first), Integer(size) if 0 <= first < first + size <= bits:
            return first, size
    raise NotNative


@form(r"bfe\.(?P<sign>[su])(?P<bits>32|64)")
def _extract(b: Builder, op: Opcode, d: Operand, x: Operand, at: Operand, length: Operand) -> None:
    bits = int(op["bits"])
    start, size = _field(at, length, bits)
    raised = b.binary("shl", b.read(x, f"i{bits}"), bits - start - size)
    b.write(d, b.binary("ashr" if op["sign"] == "s" else "lshr", raised, bits - size))


@form(r"bfi\.b(?P<bits>32|64)")
def _insert(
    b: Builder, op: Opcode, d: Operand, x: Operand, into: Operand, at: Operand, length: Operand
) -> None:
    bits = int(op["bits"])
    start, size = _field(at, length, bits)
    mask = (1 << size) - 1 << start
    inserted = b.binary("and", b.binary("shl", b.read(x, f"i{bits}"), start), integer(bits, mask))
    kept = b.binary("and", b.read(into, f"i{bits}"), integer(bits, ~mask))
    b.write(d, b.binary("or", inserted, kept))

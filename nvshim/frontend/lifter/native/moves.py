"""mov and cvta: copies, packing, addresses and special registers."""

import re

from nvshim.formats.ptx import Function
from nvshim.frontend.lifter.addresses import (
    SPACE,
    home_space,
    integer_pointer,
    space_named,
    symbol_pointer,
)
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import Opcode, form
from nvshim.frontend.lifter.operands import Bundle, Operand, Symbol, Verbatim
from nvshim.frontend.lifter.values import (
    BITS,
    IR_TYPES,
    Malformed,
    NotNative,
    Value,
    global_name,
    pointer_type,
)

# Those that never change while a thread runs. Clocks, %smid and the like stay volatile assembly.
_CONSTANT_REGISTERS = re.compile(
    r"%(n?tid|n?ctaid|n?clusterid|cluster_n?ctaid)\.[xyz]"
    r"|%(laneid|lanemask_(eq|[lg][te])|cluster_n?ctarank)"
)


def read_source(b: Builder, operand: Operand, ir_type: str, cut: bool = False) -> Value:
    """What mov and cvt can read besides registers and constants."""
    match operand:
        case Verbatim(name) if _CONSTANT_REGISTERS.fullmatch(name) and BITS[ir_type] in (16, 32):
            value = b.intrinsic("i32", f"nvvm.read.ptx.sreg.{name[1:].replace('_', '.')}")
            return b.resize(value, BITS[ir_type])
        case Symbol():
            pointer = symbol_pointer(b, operand, home_space(b, operand))
        case Function():
            pointer = Value("ptr", global_name(operand.name))
        case _:
            return b.read_bits(operand, ir_type, cut)
    return b.cast("ptrtoint", pointer, f"i{BITS[ir_type]}")


@form(r"mov\.(?P<type>pred|[bsu]16|[bsuf](?:32|64)|b128)")
def _move(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    ir_type = IR_TYPES[op["type"]]
    if isinstance(d, Bundle):
        _unpack(b, d, b.read(x, f"i{BITS[ir_type]}"))
    elif isinstance(x, Bundle):
        b.write(d, _packed(b, x, BITS[ir_type]))
    else:
        b.write(d, read_source(b, x, ir_type))


def _part_bits(vector: Bundle, bits: int) -> int:
    if len(vector.items) == 1:
        return bits
    if len(vector.items) not in (2, 4) or bits // len(vector.items) < 8:
        raise Malformed(f"{bits} bits cannot be split into {len(vector.items)} parts")
    return bits // len(vector.items)


def _packed(b: Builder, vector: Bundle, bits: int) -> Value:
    width = _part_bits(vector, bits)
    parts = [b.read(item, f"i{width}") for item in vector.items]
    if (width, bits) == (16, 32):  # The back end has registers for such pairs.
        return b.cast("bitcast", build_vector(b, parts), "i32")
    whole = b.resize(parts[0], bits)
    for index, part in enumerate(parts[1:], 1):
        whole = b.binary("or", whole, b.binary("shl", b.resize(part, bits), index * width))
    return whole


def build_vector(b: Builder, lanes: list[Value]) -> Value:
    vector = Value(f"<{len(lanes)} x {lanes[0].type}>", "poison")
    for index, lane in enumerate(lanes):
        lane = b.cast("bitcast", lane, lanes[0].type)
        vector = b.emit(vector.type, f"insertelement {vector}, {lane}, i32 {index}")
    return vector


def _unpack(b: Builder, vector: Bundle, whole: Value) -> None:
    width = _part_bits(vector, BITS[whole.type])
    for index, item in enumerate(vector.items):
        b.write(item, b.resize(b.binary("lshr", whole, index * width) if index else whole, width))


@form(rf"cvta(?P<to>\.to)?\.{SPACE}\.u64")
def _convert_address(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    space = "generic" if op["space"].startswith("param") else space_named(b, op["space"])
    source, result = ("generic", space) if op["to"] else (space, "generic")
    if isinstance(x, Symbol):
        pointer = symbol_pointer(b, x, result)
    elif isinstance(x, Function | Verbatim):
        raise NotNative
    else:
        pointer = b.cast("addrspacecast", integer_pointer(b, x, source), pointer_type(result))
    b.write(d, b.cast("ptrtoint", pointer, "i64"))

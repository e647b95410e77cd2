"""Loads and stores. Those with cache hints stay assembly, as LLVM cannot express them."""

from nvshim.frontend.lifter.addresses import SPACE, pointer_for
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import Opcode, form
from nvshim.frontend.lifter.native.moves import build_vector
from nvshim.frontend.lifter.operands import Bundle, Operand, Symbol
from nvshim.frontend.lifter.values import BITS, IR_TYPES, Malformed, NotNative, Value

SYNC_SCOPES = {
    "cta": ' syncscope("block")',
    "cluster": ' syncscope("cluster")',
    "gpu": ' syncscope("device")',
    "sys": "",
}
ORDERINGS = {
    "relaxed": "monotonic",
    "acquire": "acquire",
    "release": "release",
    "acq_rel": "acq_rel",
    "sc": "seq_cst",
}
SCOPE = r"(?P<scope>cta|cluster|gpu|sys)"

_TYPE = r"(?P<type>[bsu](?:8|16|32|64)|f32|f64|b128)"
_LANES = r"(?:\.v(?P<lanes>[248]))?"
_VOLATILE = r"(?:\.weak|(?P<volatile>\.volatile))?"


def _lanes(op: Opcode, operand: Operand) -> tuple[Operand, ...]:
    items = operand.items if isinstance(operand, Bundle) else (operand,)
    if len(items) != int(op["lanes"] or 1):
        raise Malformed(f"{op[0]} moves {op['lanes'] or 1} values, not {len(items)}")
    return items


def _access(op: Opcode) -> tuple[str, int]:
    """The qualifier and the size in bytes, to which PTX requires the address to be aligned."""
    size = BITS[IR_TYPES[op["type"]]] // 8 * int(op["lanes"] or 1)
    is_split = size > 16 or op["type"] == "b128"  # LLVM might make several accesses of it
    if is_split and (op["volatile"] or size > 16):
        raise NotNative
    return "volatile " if op["volatile"] else "", size


def _alignment(address: Operand, size: int) -> int:
    """Compilers use vector accesses on parameters that are declared with less alignment."""
    base = getattr(address, "base", None)
    if isinstance(base, Symbol) and base.storage.variable.space == "param":
        return min(size, base.storage.variable.align)
    return size


@form(rf"ld{_VOLATILE}(?:\.{SPACE})?(?P<invariant>){_LANES}\.{_TYPE}")
@form(rf"ld(?P<volatile>)\.(?P<space>global)(?P<invariant>\.nc){_LANES}\.{_TYPE}")
@form(rf"ld\.{SPACE}(?P<volatile>\.volatile)(?P<invariant>){_LANES}\.{_TYPE}")
def _load(b: Builder, op: Opcode, d: Operand, address: Operand) -> None:
    (qualifier, size), lanes = _access(op), _lanes(op, d)
    element = IR_TYPES[op["type"]]
    ir_type = f"<{len(lanes)} x {element}>" if op["lanes"] else element
    pointer = pointer_for(b, address, op["space"])
    tail = f"align {_alignment(address, size)}{', !invariant.load !{}' if op['invariant'] else ''}"
    loaded = b.emit(ir_type, f"load {qualifier}{ir_type}, {pointer}, {tail}")
    for index, lane in enumerate(lanes):
        value = b.emit(element, f"extractelement {loaded}, i32 {index}") if op["lanes"] else loaded
        b.write(lane, value, extend=op["type"])


@form(rf"st{_VOLATILE}(?:\.{SPACE})?{_LANES}\.{_TYPE}")
@form(rf"st\.{SPACE}(?P<volatile>\.volatile){_LANES}\.{_TYPE}")
def _store(b: Builder, op: Opcode, address: Operand, x: Operand) -> None:
    qualifier, size = _access(op)
    if op["space"] == "const":
        raise Malformed("the const space is read-only")
    values = [b.read_bits(lane, IR_TYPES[op["type"]], cut=True) for lane in _lanes(op, x)]
    if op["lanes"] and values[0].type.startswith("<"):
        values[0] = b.resize(values[0], 32)
    value = build_vector(b, values) if op["lanes"] else values[0]
    pointer = pointer_for(b, address, op["space"])
    b.do(f"store {qualifier}{value}, {pointer}, align {_alignment(address, size)}")


def _ordered(op: Opcode, pointer: Value) -> str:
    if op["type"] == "b128":
        raise NotNative
    size = BITS[IR_TYPES[op["type"]]] // 8
    return f"{pointer}{SYNC_SCOPES[op['scope']]} {ORDERINGS[op['order']]}, align {size}"


@form(rf"ld\.(?P<order>relaxed|acquire)\.{SCOPE}(?:\.(?P<space>global|shared))?\.{_TYPE}")
def _load_atomically(b: Builder, op: Opcode, d: Operand, address: Operand) -> None:
    ir_type, source = IR_TYPES[op["type"]], _ordered(op, pointer_for(b, address, op["space"]))
    b.write(d, b.emit(ir_type, f"load atomic {ir_type}, {source}"), extend=op["type"])


@form(rf"st\.(?P<order>relaxed|release)\.{SCOPE}(?:\.(?P<space>global|shared))?\.{_TYPE}")
def _store_atomically(b: Builder, op: Opcode, address: Operand, x: Operand) -> None:
    value = b.read(x, IR_TYPES[op["type"]], cut=True)
    b.do(f"store atomic {value}, {_ordered(op, pointer_for(b, address, op['space']))}")

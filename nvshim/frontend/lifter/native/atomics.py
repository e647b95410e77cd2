"""Atomic updates and fences."""

from nvshim.frontend.lifter.addresses import pointer_for
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import Opcode, form
from nvshim.frontend.lifter.native.memory import ORDERINGS, SCOPE, SYNC_SCOPES
from nvshim.frontend.lifter.operands import SINK, Operand
from nvshim.frontend.lifter.values import BITS, IR_TYPES, NotNative

_SIZES = ("32", "64")
_UPDATES = {
    **{f"{name}.b{size}": name for name in ("and", "or", "xor") for size in _SIZES},
    **{f"{name}.s{size}": name for name in ("min", "max") for size in _SIZES},
    **{f"{name}.u{size}": f"u{name}" for name in ("min", "max") for size in _SIZES},
    **dict.fromkeys(("add.s32", "add.u32", "add.u64"), "add"),
    **dict.fromkeys(("add.f32", "add.f64"), "fadd"),
    **dict.fromkeys(("exch.b32", "exch.b64"), "xchg"),
    "inc.u32": "uinc_wrap",
    "dec.u32": "udec_wrap",
}
_UPDATE = "|".join(sorted({update.partition(".")[0] for update in _UPDATES}))


def _pattern(root: str, operation: str, types: str) -> str:
    """Headers write these modifiers in many orders."""
    modifiers = (
        rf"(?P<order>relaxed|acquire|release|acq_rel)|{SCOPE}"
        rf"|(?P<space>global|shared(?:::cta)?)|(?P<name>{operation})"
    )
    return rf"{root}(?=.*\.(?:{operation})\.)(?:\.(?:{modifiers}))+\.(?P<type>{types})"


@form(_pattern("atom", _UPDATE, r"[bsuf](?:32|64)"))
def _update(b: Builder, op: Opcode, d: Operand, address: Operand, x: Operand) -> None:
    operation = _UPDATES.get(f"{op['name']}.{op['type']}")
    # The back end writes every atomicrmw as relaxed and device-wide, whatever the IR says.
    if not operation or op["order"] not in (None, "relaxed") or op["scope"] not in (None, "gpu"):
        raise NotNative
    value, pointer = b.read(x, IR_TYPES[op["type"]]), pointer_for(b, address, op["space"])
    ordering = f"{SYNC_SCOPES['gpu']} monotonic, align {BITS[value.type] // 8}"
    b.write(d, b.emit(value.type, f"atomicrmw {operation} {pointer}, {value}{ordering}"))


@form(_pattern("red", _UPDATE, r"[bsuf](?:32|64)"))
def _reduce(b: Builder, op: Opcode, address: Operand, x: Operand) -> None:
    _update(b, op, SINK, address, x)


@form(_pattern("atom", "cas", "b32|b64"))
def _compare_and_swap(
    b: Builder, op: Opcode, d: Operand, address: Operand, expected: Operand, new: Operand
) -> None:
    ir_type, order = IR_TYPES[op["type"]], op["order"] or "relaxed"
    values = f"{b.read(expected, ir_type)}, {b.read(new, ir_type)}"
    on_failure = "acquire" if order.startswith("acq") else "monotonic"
    ordering = f"{SYNC_SCOPES[op['scope'] or 'gpu']} {ORDERINGS[order]} {on_failure}"
    pointer = pointer_for(b, address, op["space"])
    pair = b.emit(f"{{{ir_type}, i1}}", f"cmpxchg {pointer}, {values}{ordering}")
    b.write(d, b.emit(ir_type, f"extractvalue {pair}, 0"))


@form(rf"fence(?:\.(?P<order>sc|acq_rel))?\.{SCOPE}")
def _fence(b: Builder, op: Opcode) -> None:
    b.do(f"fence{SYNC_SCOPES[op['scope']]} {ORDERINGS[op['order'] or 'acq_rel']}")


@form(r"membar\.(?:cta|gl|sys)")
def _memory_barrier(b: Builder, op: Opcode) -> None:
    b.intrinsic("void", f"nvvm.{op[0]}")

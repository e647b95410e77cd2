"""Comparisons and selection."""

from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import FTZ, Opcode, form, read
from nvshim.frontend.lifter.native.floats import has_ambient_flush
from nvshim.frontend.lifter.operands import Bundle, Operand
from nvshim.frontend.lifter.values import IR_TYPES, Malformed, NotNative, Value

_COMBINED = r"(?:\.(?P<logic>and|or|xor))?"
_UNSIGNED = {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
_FLOAT_TESTS = {
    **{test: f"o{test}" for test in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"{test}u": f"u{test}" for test in ("eq", "ne", "lt", "le", "gt", "ge")},
    "num": "ord",
    "nan": "uno",
}


def _set_predicates(b: Builder, op: Opcode, d: Operand, test: Value, other: Operand | None) -> None:
    """`p|q` gets the test and its opposite, each combined with a third predicate if any."""
    if (other is None) != (op["logic"] is None):
        raise Malformed("setp takes a fourth operand exactly when it has .and, .or or .xor")
    results = [(d, test)]
    if isinstance(d, Bundle) and d.kind == "|":
        results = [(d.items[0], test), (d.items[1], b.binary("xor", test, 1))]
    condition = other and b.read(other, "i1")
    for predicate, value in results:
        b.write(predicate, b.binary(op["logic"], value, condition) if condition else value)


@form(rf"setp\.(?P<test>eq|ne){_COMBINED}\.(?P<type>[bsu](?:16|32|64))")
@form(rf"setp\.(?P<test>[lg][te]){_COMBINED}\.(?P<type>[su](?:16|32|64))")
@form(rf"setp\.(?P<test>lo|ls|hi|hs){_COMBINED}\.(?P<type>u(?:16|32|64))")
def _compare_integers(
    b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand, other: Operand | None = None
) -> None:
    test = op["test"]
    if test not in ("eq", "ne"):
        test = _UNSIGNED.get(test, op["type"][0] + test)
    _set_predicates(b, op, d, b.compare(f"icmp {test}", *read(b, op, x, y)), other)


@form(rf"setp\.(?P<test>{'|'.join(_FLOAT_TESTS)}){_COMBINED}{FTZ}\.(?P<type>f16|f32|f64)")
def _compare_floats(
    b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand, other: Operand | None = None
) -> None:
    if not has_ambient_flush(b, op):
        raise NotNative
    result = b.compare(f"fcmp {_FLOAT_TESTS[op['test']]}", *read(b, op, x, y))
    _set_predicates(b, op, d, result, other)


@form(r"selp\.(?P<type>[bsu]16|[bsuf](?:32|64))")
def _select(b: Builder, op: Opcode, d: Operand, x: Operand, y: Operand, by: Operand) -> None:
    ir_type = IR_TYPES[op["type"]]
    chosen, other = b.read_bits(x, ir_type), b.read_bits(y, ir_type)
    if chosen.type != other.type:
        chosen, other = b.cast("bitcast", chosen, ir_type), b.cast("bitcast", other, ir_type)
    b.write(d, b.select(b.read(by, "i1"), chosen, other))

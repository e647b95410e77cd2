"""cvt."""

from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import FTZ, Opcode, form
from nvshim.frontend.lifter.native.floats import FLOAT, has_ambient_flush
from nvshim.frontend.lifter.native.moves import read_source
from nvshim.frontend.lifter.operands import Operand
from nvshim.frontend.lifter.values import BITS, IR_TYPES, NotNative

_INTEGER = r"[su](?:8|16|32|64)"
_LETTERS = {"s32": "i", "u32": "ui", "s64": "ll", "u64": "ull", "f32": "f", "f64": "d"}
_TO_WHOLE = {"rn": "roundeven", "rz": "trunc", "rm": "floor", "rp": "ceil"}


@form(rf"cvt\.(?P<to>{_INTEGER})\.(?P<type>{_INTEGER})")
def _between_integers(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    value = read_source(b, x, IR_TYPES[op["type"]], cut=True)
    b.write(d, b.resize(value, BITS[IR_TYPES[op["to"]]], op["type"][0] == "s"), extend=op["to"])


@form(rf"cvt\.rn\.(?P<to>f32|f64)\.(?P<type>{_INTEGER})")
def _to_nearest_float(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    value = b.read(x, IR_TYPES[op["type"]], cut=True)
    b.write(d, b.cast(f"{op['type'][0]}itofp", value, IR_TYPES[op["to"]]), extend=op["to"])


@form(r"cvt\.(?P<rounding>r[zmp])(?P<ftz>)\.(?P<to>f32|f64)\.(?P<type>[su](?:32|64))")
@form(rf"cvt\.(?P<rounding>r[nzmp])i{FTZ}\.(?P<to>[su](?:32|64))\.(?P<type>f32)")
@form(r"cvt\.(?P<rounding>r[nmp])i(?P<ftz>)\.(?P<to>[su](?:32|64))\.(?P<type>f64)")
@form(rf"cvt\.(?P<rounding>r[nzmp]){FTZ}\.(?P<to>f32)\.(?P<type>f64)")
def _rounded(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    """Not fptosi, which does not saturate, nor fptrunc, through which LLVM narrows and fuses."""
    # LLVM replaces f2i.rz by fptosi. It keeps f2i.rz.ftz, and a subnormal gives 0 either way.
    ftz = ".ftz" if op["type"] == "f32" and op["rounding"] == "rz" else op["ftz"]
    name = f"nvvm.{_LETTERS[op['type']]}2{_LETTERS[op['to']]}.{op['rounding']}{ftz}"
    value = b.read(x, IR_TYPES[op["type"]], cut=True)
    b.write(d, b.intrinsic(IR_TYPES[op["to"]], name, value), extend=op["to"])


@form(rf"cvt{FTZ}\.(?P<to>f64)\.(?P<type>f32)")
@form(r"cvt(?P<ftz>)\.(?P<to>f32)\.(?P<type>f16)")
def _widen(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    if not has_ambient_flush(b, op):
        raise NotNative
    value = b.read(x, IR_TYPES[op["type"]], cut=True)
    b.write(d, b.cast("fpext", value, IR_TYPES[op["to"]]), extend=op["to"])


@form(r"cvt\.rn\.f16\.f32")
def _to_half(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    value = b.intrinsic("half", "nvvm.f2f16.rn", b.read(x, "float", cut=True))
    b.write(d, value, extend="f16")


@form(rf"cvt\.(?P<rounding>r[nzmp])i{FTZ}{FLOAT}\.(?P=type)")
def _to_whole_number(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    if not has_ambient_flush(b, op):
        raise NotNative
    value = b.read(x, IR_TYPES[op["type"]], cut=True)
    name = f"{_TO_WHOLE[op['rounding']]}.{op['type']}"
    b.write(d, b.intrinsic(value.type, name, value), extend=op["type"])


@form(rf"cvt{FTZ}\.sat\.f32\.f32")
def _saturate(b: Builder, op: Opcode, d: Operand, x: Operand) -> None:
    value = b.read(x, "float", cut=True)
    b.write(d, b.intrinsic("float", f"nvvm.saturate{op['ftz']}.f", value), extend="f32")

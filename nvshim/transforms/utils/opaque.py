"""Values that LLVM's optimiser cannot see through, and so draws no conclusion from.

The front end uses them where C is undefined and the GPU is not. Each is the high half of 0 * 0,
so IR that holds one is right as it stands. Code generation puts the plain constant in its place.
"""

from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Type, Value
from nvshim.ir.types import I32

UNSET = "llvm.nvvm.mulhi.ui"
PURE = "nounwind willreturn memory(none)"
CONSTRAINTS = {"i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}  # of inline PTX
_ZEROS = {"i32": "llvm.nvvm.mulhi.i", "i64": "llvm.nvvm.mulhi.ll"}


def zero(function: Function, type_: Type) -> str:
    """A zero of 32 or 64 bits, made at the start of the function."""
    return _at_start(function, "opaque.zero", _ZEROS[type_.text], type_)


def unset(function: Function) -> str:
    """The i32 whose low byte fills a local that the program has not set yet."""
    return _at_start(function, "unset", UNSET, I32)


def _at_start(function: Function, hint: str, intrinsic: str, kind: Type) -> str:
    return Builder(function.start, hint).call(intrinsic, kind, *[Value(kind, "0")] * 2).text


def is_opaque(call: Instruction) -> bool:
    is_product = call.callee in (UNSET, *_ZEROS.values())
    return is_product and all(each.integer == 0 for each in call.operands)


def find(function: Function) -> list[Instruction]:
    return list(filter(is_opaque, function.calls("llvm.nvvm.mulhi.")))


def fenced(value: Value, place: Instruction) -> Value:
    """A float that LLVM cannot trace to the arithmetic that made it."""
    fence = f"llvm.arithmetic.fence.f{value.type.bits}"
    return Builder(place, "fenced").call(fence, value.type, value)

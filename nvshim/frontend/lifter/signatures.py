"""IR signatures from which LLVM writes the same parameter sizes and alignments again."""

from dataclasses import dataclass

from nvshim.formats.ptx import Function, Prototype, Variable
from nvshim.formats.ptx.variables import OPAQUE_TYPES
from nvshim.frontend.lifter.values import IR_TYPES
from nvshim.support.errors import Unsupported

MAX_PARAMETER_BYTES = 2**16

# Hooks and units from source declare these with pointers, and LLVM calls a function whose type
# differs through its address, which a system call does not have.
_SYSTEM_CALLS = {
    "vprintf": ("i32", "ptr", "ptr"),
    "malloc": ("ptr", "i64"),
    "free": ("void", "ptr"),
    "__assertfail": ("void", "ptr", "ptr", "i32", "ptr", "i64"),
}


@dataclass(frozen=True)
class Passed:
    """How one parameter or result travels."""

    type: str
    attribute: str = ""

    @property
    def as_parameter(self) -> str:
        return f"{self.type} {self.attribute}".rstrip()

    @property
    def as_result(self) -> str:
        return f"{self.attribute} {self.type}".lstrip()


@dataclass(frozen=True)
class Signature:
    result: Passed
    parameters: tuple[Passed, ...]


def is_scalar(variable: Variable) -> bool:
    plain = not variable.dimensions and variable.lanes == 1
    return plain and variable.align == variable.size <= 8


def is_variadic(variable: Variable) -> bool:
    return variable.space == "param" and variable.dimensions == (0,)


def storage_type(variable: Variable) -> str:
    if is_scalar(variable):
        return IR_TYPES[variable.type]
    word = next(size for size in (4, 2, 1) if variable.align % size == variable.size % size == 0)
    return f"[{variable.size // word} x i{8 * word}]"


def _check(variable: Variable) -> None:
    if variable.type in OPAQUE_TYPES or variable.pointee_space in ("shared", "const", "local"):
        raise Unsupported(f"LLVM cannot declare a parameter like {variable.name}")
    if variable.space == "reg" and (not is_scalar(variable) or variable.count is not None):
        raise Unsupported(f"the parameter {variable.name} is several registers")
    if not 0 < variable.size <= MAX_PARAMETER_BYTES:
        raise Unsupported(f"the parameter {variable.name} has a size of {variable.size} bytes")


def passed_by_value(variable: Variable) -> Passed:
    if is_variadic(variable):
        return Passed("ptr")  # LLVM cannot write an unsized parameter, so its address travels.
    _check(variable)
    attribute = "" if is_scalar(variable) else f"alignstack({variable.align})"
    return Passed(storage_type(variable), attribute)


def kernel_parameter_in_memory(variable: Variable) -> Passed:
    """PTX cannot write to a kernel's parameters, so each is a grid constant."""
    _check(variable)
    layout = f"[{variable.size} x i8]"
    return Passed("ptr", f'byval({layout}) align {variable.align} "nvvm.grid_constant"')


def signature(function: Function | Prototype) -> Signature:
    if len(function.results) > 1 or any(map(is_variadic, function.results)):
        raise Unsupported(f"{function.name} has several results")
    result = passed_by_value(function.results[0]) if function.results else Passed("void")
    parameters = tuple(map(passed_by_value, function.parameters))
    if isinstance(function, Function) and not function.is_defined:
        system = _SYSTEM_CALLS.get(function.name, ())
        as_integers = [each.replace("ptr", "i64") for each in system]
        if as_integers == [each.type for each in (result, *parameters)]:
            return Signature(Passed(system[0]), tuple(map(Passed, system[1:])))
    return Signature(result, parameters)

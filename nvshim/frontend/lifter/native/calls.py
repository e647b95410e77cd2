"""Direct and indirect calls."""

from nvshim.formats.ptx import Function, Prototype, Variable
from nvshim.formats.ptx.operands import Integer
from nvshim.frontend.lifter.addresses import integer_pointer
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.forms import Opcode, form
from nvshim.frontend.lifter.operands import Bundle, Operand, Symbol, Table
from nvshim.frontend.lifter.signatures import Passed, is_variadic, signature
from nvshim.frontend.lifter.values import BITS, Malformed, NotNative, Value, global_name


@form(r"call(?:\.uni)?")
def _call(b: Builder, op: Opcode, *operands: Operand) -> None:
    remaining = list(operands)
    results = _take_list(remaining)
    if not remaining:
        raise Malformed("call needs a function")
    target = remaining.pop(0)
    arguments = _take_list(remaining)
    callee, declared = _callee(b, target, remaining)
    if len(arguments) + 1 == len(declared.parameters) and is_variadic(declared.parameters[-1]):
        arguments += (Integer(0),)
    if (len(results), len(arguments)) != (len(declared.results), len(declared.parameters)):
        raise Malformed(f"this call does not match the declaration of {declared.name}")
    passing = signature(declared)
    values = [
        Value(passed.as_parameter, _argument(b, argument, variable, passed).text)
        for argument, variable, passed in zip(
            arguments, declared.parameters, passing.parameters, strict=True
        )
    ]
    returned = b.call(passing.result.as_result, callee, *values, attributes=" convergent")
    if results:
        _keep_result(b, results[0], declared.results[0], Value(passing.result.type, returned.text))


def _take_list(operands: list[Operand]) -> tuple[Operand, ...]:
    first = operands[0] if operands else None
    if isinstance(first, Bundle) and first.kind == "()":
        del operands[0]
        return first.items
    return ()


def _callee(b: Builder, target: Operand, rest: list[Operand]) -> tuple[str, Function | Prototype]:
    match rest:
        case [] if isinstance(target, Function) and not target.is_kernel:
            return global_name(target.name), target
        case [Prototype() as declared] | [Table((Function() as declared, *_))]:
            return integer_pointer(b, target, "generic").text, declared
    raise Malformed("call needs a device function, or a register and a prototype")


def _parameter_space(operand: Symbol, declared: Variable) -> Value:
    variable = operand.storage.variable
    if variable.space != "param" or variable.size != declared.size:
        raise Malformed(f"{variable.name} is not a parameter of {declared.size} bytes")
    return operand.storage.pointer


def _argument(b: Builder, operand: Operand, declared: Variable, passed: Passed) -> Value:
    if isinstance(operand, Symbol):
        if is_variadic(declared):
            return operand.storage.pointer
        pointer = _parameter_space(operand, declared)
        return b.emit(passed.type, f"load {passed.type}, {pointer}, align 1")
    if passed.type == "ptr":
        return integer_pointer(b, operand, "generic")
    try:
        if passed.type in BITS:
            return b.read(operand, passed.type, cut=True)
    except NotNative:
        pass
    raise Malformed(f"this argument does not suit the parameter {declared.name}")


def _keep_result(b: Builder, operand: Operand, declared: Variable, value: Value) -> None:
    if isinstance(operand, Symbol):
        b.do(f"store {value}, {_parameter_space(operand, declared)}, align 1")
    elif value.type == "ptr":
        b.write(operand, b.cast("ptrtoint", value, "i64"))
    elif value.type in BITS:
        b.write(operand, value, extend=declared.type)
    else:
        raise Malformed(f"a result of {declared.size} bytes needs a .param variable")

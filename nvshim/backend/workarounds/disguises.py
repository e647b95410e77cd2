"""Other spellings of a value, which one of LLVM's passes cannot see through, and their removal."""

from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import GLOBAL, PTR
from nvshim.ir.values import parse_cast

_IDENTITY = "llvm.expect."  # returns its first argument, which no analysis knows


def as_global(function: Function) -> dict[str, str]:
    """Null, and each number that it uses as a pointer. A global address is also the generic one."""
    pointers = {"null": Value(GLOBAL, "null")}
    for number, _ in map(parse_cast, function.constants("inttoptr")):
        if number.integer is not None:
            pointers[number.cast("inttoptr", PTR).text] = number.cast("inttoptr", GLOBAL)
    return {plain: each.cast("addrspacecast", PTR).text for plain, each in pointers.items()}


def hide_operand(user: Instruction, index: int) -> None:
    value, emit = user.operands[index], Builder(user, "hidden")
    user.set_operand(index, value.named(emit(_identity(emit, value))))


def hide_result(instruction: Instruction) -> None:
    """From all its users, so that what they have in common stays known."""
    emit = Builder(instruction, "plain")
    instruction.body = _identity(emit, instruction.value.named(emit(instruction.expression({}))))


def _identity(emit: Builder, value: Value) -> str:
    return emit.calling(f"{_IDENTITY}{value.type}", value.type, value, value.named("0"))


def remove(function: Function) -> bool:
    numbers = [function.replace_expression(old, new) for new, old in as_global(function).items()]
    calls = function.calls(_IDENTITY)
    plain = {each.name: each.operands[0].text for each in calls}
    for each in calls:
        each.erase()
        while plain[each.name] in plain:
            plain[each.name] = plain[plain[each.name]]
    if calls:
        function.substitute(plain)
    return any(numbers) or bool(calls)

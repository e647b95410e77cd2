"""Other spellings of a value, which one of LLVM's passes cannot see through, and their removal."""

import re

from nvshim.ir.model import Function, Instruction, Value

_GLOBAL = "ptr addrspace(1)"
_GLOBAL_NUMBER = re.compile(
    r"addrspacecast \(ptr addrspace\(1\) "
    r"(null|inttoptr \(i64 -?\d+ to ptr addrspace\(1\)\)) to ptr\)"
)
_IDENTITY = "llvm.expect."  # returns its first argument, which no analysis knows


def as_global(number: Value) -> Value:
    """Null or another number used as a pointer. A global address is also the generic one."""
    pointer = number.text.replace("to ptr)", f"to {_GLOBAL})")
    return number.named(f"addrspacecast ({_GLOBAL} {pointer} to ptr)")


def hide_operand(user: Instruction, index: int) -> None:
    value, function = user.operands[index], user.block.function
    hidden = function.fresh_name("hidden")
    user.insert_before(f"{hidden} = {_identity(function, value)}")
    user.set_operand(index, value.named(hidden))


def hide_result(instruction: Instruction) -> None:
    """From all its users, so that what they have in common stays known."""
    function = instruction.block.function
    plain = instruction.value.named(function.fresh_name("plain"))
    copy = instruction.insert_before(f"{plain.text} = {instruction.body}")
    copy.attach("dbg", instruction.debug_location)
    instruction.body = _identity(function, plain)


def _identity(function: Function, value: Value) -> str:
    callee = function.module.declare(f"{_IDENTITY}{value.type}", value.type, [value.type] * 2)
    return f"call {value.type} {callee.reference}({value}, {value.type} 0)"


def remove(function: Function) -> bool:
    body, numbers = _GLOBAL_NUMBER.subn(
        lambda cast: cast[1].replace(_GLOBAL, "ptr"), function.body or ""
    )
    if numbers:
        function.body = body
    if f"@{_IDENTITY}" not in body:
        return bool(numbers)
    plain = {}
    for each in list(function.instructions()):
        if (each.callee or "").startswith(_IDENTITY):
            plain[each.value.text] = each.operands[0].text
            each.erase()
    for name in plain:
        while plain[name] in plain:
            plain[name] = plain[plain[name]]
    function.body = function.body  # as one text, which is quicker to substitute in
    function.substitute(plain)
    return True

"""Values that LLVM's optimiser cannot see through, and so draws no conclusion from.

The front end uses them where C is undefined and the GPU is not. Each is the high half of 0 * 0,
so IR that holds one is right as it stands. Code generation puts the plain constant in its place.
"""

import re
from collections.abc import Iterator

from nvshim.ir.model import Block, Function, Instruction, Module, Type, Value

_ZEROS = {"i32": "llvm.nvvm.mulhi.i", "i64": "llvm.nvvm.mulhi.ll"}
_UNSET = "llvm.nvvm.mulhi.ui"
_CALL = re.compile(r"@(llvm\.nvvm\.mulhi\.(?:i|ll|ui))\(i\d+ 0, i\d+ 0\)")
_CONSTRAINTS = {"i16": "h", "i32": "r", "i64": "l"}
_PURE = "nounwind willreturn memory(none)"
_CLAMP = re.compile(r"@llvm\.umin\.i(?:32|64)\(.*, i\d+ (?:31|63)\)")
DIVISIONS = ("udiv", "urem", "sdiv", "srem")


def zero(function: Function, type_: Type) -> str:
    """A zero of 32 or 64 bits, made at the start of the function."""
    return _at_start(function, "opaque.zero", _ZEROS[type_.text], type_.text)


def unset(function: Function) -> str:
    """The i32 whose low byte fills a local that the program has not set yet."""
    return _at_start(function, "unset", _UNSET, "i32")


def _at_start(function: Function, hint: str, intrinsic: str, kind: str) -> str:
    callee, name = function.module.declare(intrinsic, kind, [kind, kind]), function.fresh_name(hint)
    first = next(each for each in function.blocks[0] if each.opcode != "alloca")
    first.insert_before(f"{name} = call {kind} {callee.reference}({kind} 0, {kind} 0)")
    return name


def is_opaque(instruction: Instruction) -> bool:
    return instruction.opcode == "call" and bool(_CALL.search(instruction.text))


def _calls(module: Module, prefix: str = "llvm.") -> Iterator[tuple[Function, list[Instruction]]]:
    for function in module.definitions:
        if any(name.startswith(prefix) for name in _CALL.findall(function.body or "")):
            found = filter(is_opaque, function.instructions())
            yield function, [each for each in found if (each.callee or "").startswith(prefix)]


def drop_fills(module: Module) -> bool:
    """A local that stays in memory holds some value anyway. Returns whether there was any."""
    fills = [
        user
        for function, calls in _calls(module, _UNSET)
        for call in calls
        for byte in function.users(call.value.text)
        if byte.opcode == "trunc"
        for user in function.users(byte.value.text)
        if (user.callee or "").startswith("llvm.memset.")
    ]
    for fill in fills:
        fill.erase()
    return bool(fills)


def fold(module: Module) -> bool:
    """The guards on shifts and divisors then fold into the PTX instructions that they describe.

    Returns whether anything changed.
    """
    found = list(_calls(module))
    for function, calls in found:
        for call in calls:
            call.erase()
        function.substitute({call.result or "": "0" for call in calls})
        _hide_divisors(function)
    return bool(found)


def _hide_divisors(function: Function) -> None:
    """The code generator's passes, too, would take a divisor for a value that is not zero."""
    hidden: dict[tuple[Block, str], str] = {}  # a quotient and its remainder share their work
    for each in [each for each in function.instructions() if each.opcode in DIVISIONS]:
        divisor = each.operands[1]
        if divisor.integer or not (register := _CONSTRAINTS.get(divisor.type.text)):
            continue
        if (key := (each.block, divisor.text)) not in hidden:
            hidden[key] = function.fresh_name("divisor")
            hide = f'call {divisor.type} asm "", "={register},0"({divisor}) {_PURE}'
            each.insert_before(f"{hidden[key]} = {hide}")
        each.set_operand(1, divisor.named(hidden[key]))


def shift_in_one_step(function: Function) -> bool:
    """PTX's `shr.s` clamps its count itself, which LLVM knows only of the other shifts."""
    if not _CLAMP.search(function.body or ""):
        return False
    definitions, changed = function.definitions(), False
    for shift in [each for each in definitions.values() if each.opcode == "ashr"]:
        value, limited = shift.operands
        if (count := _clamped(limited, definitions)) and value.type.text in ("i32", "i64"):
            register = _CONSTRAINTS[value.type.text]
            ptx = f'"shr.s{value.type.bits} $0, $1, $2;", "={register},{register},r"'
            shift.body = f"call {value.type} asm {ptx}({value}, {count}) {_PURE}"
            changed = True
    return changed


def _clamped(count: Value, definitions: dict[str, Instruction]) -> Value | None:
    """The 32 bits that `count` is the minimum of, with the last count that its width allows."""
    step = definitions.get(count.text)
    if step and step.opcode == "zext":
        step = definitions.get(step.operands[0].text)
    is_clamp = step and step.callee == "llvm.umin.i32"
    if step and is_clamp and step.operands[1].integer == count.type.bits - 1:
        return Value(step.operands[0].type, step.operands[0].text)
    return None

"""`__restrict__` on a kernel's parameter, which says nothing about other threads.

LLVM's `noalias` does: no barrier can touch such memory, so stores before one are dropped. It can
once the pointer has escaped, so the kernel starts by handing it to empty assembly. The parameter
still aliases no other, and between two synchronisation points LLVM uses that as before.

Memory that the kernel only reads is taken back after inlining, and is read with `ld.global.nc`,
unless a load may follow a wait for another block, which may have written it.
"""

import re
from collections.abc import Iterable

from nvshim.analysis import synchronisation
from nvshim.analysis.pointers import PointerSpaces
from nvshim.analysis.synchronisation import Callees
from nvshim.ir.flow import following
from nvshim.ir.model import Function, Instruction, Module

_ESCAPE = 'asm sideeffect "", "l,~{restrict}"'
_READ_ONLY_LOAD = re.compile(r"(ld\.global(?:\.c[ags])?)\.nc\b|, !invariant\.load ")
_POINTER_FLOW = ("getelementptr", "addrspacecast", "phi", "select", "freeze")


def is_escape(instruction: Instruction) -> bool:
    return _ESCAPE in instruction.text


def share_with_other_threads(module: Module) -> None:
    restricted = {
        kernel: parameters
        for kernel in module.kernels
        if (parameters := [each for each in kernel.parameters if "noalias" in each.attributes])
    }
    points = restricted and Callees(module, _has_point)
    for kernel, parameters in restricted.items():
        if points and points.reach_one(kernel.name):
            first = next(each for each in kernel.blocks[0] if each.opcode != "alloca")
            for each in parameters:
                first.insert_before(
                    f"call void {_ESCAPE}({each.value}) nounwind memory(inaccessiblemem: write)"
                )


def _has_point(function: Function) -> bool:
    return any(map(synchronisation.is_point, function.instructions()))


def take_back_read_only(module: Module) -> list[Function]:
    """Returns the kernels that changed. Every value must have a name."""
    kernels = [each for each in module.kernels if _ESCAPE in (each.body or "")]
    if not kernels:
        return []
    waits = _waiting_callees(module)
    return [kernel for kernel in kernels if _take_back(kernel, following(_waits(kernel, waits)))]


def reload_after_waits(module: Module) -> None:
    """For `__ldg` and lifted code. ptxas may move such a load up here, and not in nvcc's build."""
    functions = [each for each in module.definitions if _READ_ONLY_LOAD.search(each.body or "")]
    waits = _waiting_callees(module) if functions else None
    for function in functions:
        for each in following(_waits(function, waits)):
            if each.opcode in ("load", "call") and _READ_ONLY_LOAD.search(each.text):
                each.attach("invariant.load", None)
                each.text = _READ_ONLY_LOAD.sub(r"\1", each.text)


def _waiting_callees(module: Module) -> Callees:
    return Callees(module, lambda function: any(_waits(function, None)))


def _waits(function: Function, callees: Callees | None) -> Iterable[Instruction]:
    spaces = PointerSpaces(function)
    return (
        each
        for each in function.instructions()
        if synchronisation.may_wait(each, spaces) or (callees and callees.reach_one(each.callee))
    )


def _take_back(kernel: Function, after_wait: set[Instruction]) -> bool:
    changed = False
    for parameter in kernel.parameters:
        uses = _uses(parameter.reference, kernel) if "noalias" in parameter.attributes else []
        escapes = [each for each, _ in uses if is_escape(each)]
        others = [(each, pointer) for each, pointer in uses if not is_escape(each)]
        if escapes and all(_only_reads(*use) and use[0] not in after_wait for use in others):
            for escape in escapes:
                escape.erase()
            parameter.attributes.add("readonly captures(none)")
            changed = True
    return changed


def _uses(pointer: str, function: Function) -> list[tuple[Instruction, str]]:
    """What is done with the pointer and those derived from it, each with the one that it uses."""
    found, seen, pending = [], {pointer}, [pointer]
    while pending:
        for user in function.users(name := pending.pop()):
            if user.opcode not in _POINTER_FLOW:
                found.append((user, name))
            elif user.value.text not in seen:
                seen.add(user.value.text)
                pending.append(user.value.text)
    return found


def _only_reads(user: Instruction, pointer: str) -> bool:
    if user.opcode != "call":
        is_plain_load = user.opcode == "load" and not synchronisation.is_ordered_access(user)
        return is_plain_load or user.opcode == "icmp"
    callee = user.block.function.module.functions.get(user.callee or "")
    if callee is None or callee.variadic:
        return False
    passed = [p for p, value in zip(callee.parameters, user.operands) if value.text == pointer]  # noqa: B905
    return all(
        "readonly" in p.attributes and p.attributes.get("captures") == "none" for p in passed
    )

"""Tells which optimised instructions are copies of one front-end instruction.

The number rides in the column of the debug location, which is otherwise unused, survives
unrolling and inlining, and has no effect on optimisation.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from nvshim.ir.model import Instruction, Module

_MARK = "!nvshim.origins"
_LAST_COLUMN = 2**16 - 1
# A phi is no operation, and inlining gives a call's location to all of a callee that has none.
_UNNUMBERED = ("phi", "br", "call")


def track(module: Module) -> None:
    module.metadata[_MARK] = "!{}"
    for function in module.definitions:
        numbers: Counter[str] = Counter()
        for instruction in function.instructions():
            if instruction.opcode in _UNNUMBERED or not (node := instruction.debug_location):
                continue
            location = module.metadata[node]
            line = location.fields["line"]
            numbers[line] = numbers[line] % _LAST_COLUMN + 1
            numbered = replace(location, fields={**location.fields, "column": str(numbers[line])})
            instruction.attach("dbg", module.metadata.add(numbered))


def origin(instruction: Instruction) -> tuple[Hashable, int]:
    node = instruction.debug_location
    fields = instruction.module.metadata[node].fields if node else {}
    return fields.get("inlinedAt"), int(fields.get("column", 0))


def erase(module: Module) -> bool:
    """Take the numbers out again, if there are any, so that debuggers do not show them."""
    if _MARK not in module.metadata:
        return False
    del module.metadata[_MARK]
    for node in module.metadata.find("DILocation"):
        location = module.metadata[node]
        module.metadata[node] = replace(location, fields={**location.fields, "column": "0"})
    return True

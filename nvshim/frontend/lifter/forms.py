"""The table of instructions that have an exact IR form, by a pattern for the whole opcode.

A modifier that no pattern names therefore never gets lost: its instruction stays assembly.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.operands import Operand
from nvshim.frontend.lifter.values import IR_TYPES, Malformed, NotNative, Value

Opcode = re.Match[str]
Handler = TypeVar("Handler", bound=Callable[..., None])

INTEGER = r"(?P<type>(?P<sign>[su])(?P<bits>16|32|64))"
UNTYPED = r"(?P<type>b(?P<bits>16|32|64))"
FTZ = r"(?P<ftz>\.ftz|)"


@dataclass(frozen=True)
class Form:
    pattern: re.Pattern[str]
    handler: Callable[..., None]
    operand_counts: range

    def lift(self, builder: Builder, opcode: Opcode, operands: tuple[Operand, ...]) -> None:
        if len(operands) < self.operand_counts.start:
            raise Malformed(f"{opcode[0]} needs {self.operand_counts.start} operands")
        if len(operands) not in self.operand_counts:
            raise NotNative  # later versions of PTX add operands, as to min and max
        self.handler(builder, opcode, *operands)


_FORMS: list[Form] = []


def form(pattern: str) -> Callable[[Handler], Handler]:
    """Registers `handler(builder, opcode, *operands)`, which may still raise NotNative."""

    def register(handler: Handler) -> Handler:
        operands = list(inspect.signature(handler).parameters.values())[2:]
        named = [each for each in operands if each.kind is not each.VAR_POSITIONAL]
        least = sum(each.default is each.empty for each in named)
        most = len(named) if named == operands else 4
        _FORMS.append(Form(re.compile(pattern), handler, range(least, most + 1)))
        return handler

    return register


def read(b: Builder, op: Opcode, *operands: Operand) -> list[Value]:
    """The operands, in the type that the opcode names."""
    return [b.read(operand, IR_TYPES[op["type"]]) for operand in operands]


@cache
def find_form(opcode: str) -> tuple[Form, Opcode] | None:
    for candidate in _FORMS:
        if match := candidate.pattern.fullmatch(opcode):
            return candidate, match
    return None

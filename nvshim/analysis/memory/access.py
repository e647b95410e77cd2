"""One range of memory that an instruction reads or writes."""

from dataclasses import dataclass
from typing import NamedTuple

from nvshim.ir.values import Value


class Undecodable(Exception):
    """An instruction touches memory in a way that cannot be described. Says which and why."""


@dataclass(frozen=True)
class Condition:
    """An `icmp` that decides whether a predicated access happens."""

    predicate: str
    left: Value
    right: Value | int
    negated: bool = False


class MemoryAccess(NamedTuple):
    kind: str  # "load", "store" or "atomic"
    base: Value  # a pointer, or an integer in inline PTX
    size: int | Value
    space: int = 0  # that of an inline PTX opcode; 0 if the pointer decides
    offset: int = 0
    condition: Condition | None = None

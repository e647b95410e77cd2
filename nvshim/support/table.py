"""Findings of any tool, in the one form that a page shows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    cells: tuple[str, ...]
    kernel: str = ""  # demangled
    places: tuple[tuple[str, int], ...] = ()  # files and lines; with none, the kernel's own
    heat: float = 0.0  # to be compared within its table


@dataclass(frozen=True)
class Table:
    tool: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

"""Gives the rows of a real build the source lines of the second build that is most like it."""

import re
from collections.abc import Sequence
from typing import TypeVar

from rapidfuzz.distance import Indel

from nvshim.device.lines import Lines
from nvshim.device.listing import Row
from nvshim.view import diff

_COPY = re.compile(r"\$\d+$")  # of a callee that came along with a kernel from another build
_UNRELATED, EXACT_ENOUGH = 0.4, 0.9  # shares of the opcodes that match
_Value = TypeVar("_Value")


def place_rows(symbol: str, rows: Sequence[Row], lines: Lines) -> float:
    """Returns the share of opcodes that matched, or 1 if no row has gained a line."""
    versions = lines.functions.get(symbol) or lines.functions.get(_COPY.sub("", symbol), {})
    code = [row for row in rows if row.opcode]
    opcodes = tuple(row.opcode for row in code)
    share, places = 1.0, versions.get(opcodes)
    if places is None and versions:
        plain = list(map(diff.untyped, opcodes))
        others = [(list(map(diff.untyped, each)), own) for each, own in versions.items()]
        share, (best, own) = max((Indel.normalized_similarity(plain, e[0]), e) for e in others)
        places = carried(plain, best, own) if share > _UNRELATED else None
    for row, place in zip(code, places or [()] * len(code), strict=True):
        row.place = place
    return share if places else 1.0


def carried(opcodes: Sequence[str], twin: Sequence[str], values: Sequence[_Value]) -> list[_Value]:
    """The value of each one's twin. One that has none takes that of what stands in its place."""
    found: list[_Value] = []
    next_twin = 0
    for start, other, size in [*diff.common_runs(opcodes, twin), (len(opcodes), len(twin), 0)]:
        gap = range(next_twin, next_twin + start - len(found))
        found += (values[max(min(at, other - 1), 0)] for at in gap)
        found += values[other : other + size]
        next_twin = other + size
    return found

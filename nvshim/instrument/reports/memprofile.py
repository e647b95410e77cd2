"""memprofile's counters, as figures for each line."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nvshim.instrument.reports.wording import where
from nvshim.instrument.results import Buffer, reading, summed_shards


class Measure(NamedTuple):
    fields: tuple[str, str]
    title: str
    cure: str
    is_total: bool = False  # whether the second field includes the first

    def figures(self, amount: int, waste: int) -> dict[str, int]:
        return dict(zip(self.fields, (amount, waste + amount * self.is_total), strict=True))

    def waste(self, line: Mapping[str, Any]) -> int:
        first, second = (line[each] for each in self.fields)
        return int(second - first * self.is_total)


MEASURES = {
    "sectors": Measure(
        ("sectors_used", "sectors_fetched"),
        "Sectors of global memory",
        "Let neighbouring threads touch neighbouring addresses: index by threadIdx.x last, split"
        " arrays of structs, or go through shared memory.",
        is_total=True,
    ),
    "conflicts": Measure(
        ("shared_requests", "bank_conflicts"),
        "Bank conflicts in shared memory",
        "Pad each row by one word, or swizzle the index, so that a warp's words use all banks.",
    ),
    "branches": Measure(
        ("branches", "divergent_branches"),
        "Divergent branches",
        "Make the test the same for a whole warp, sort the work by kind, or select a result.",
    ),
}


def lines(buffers: Sequence[Buffer]) -> list[dict[str, Any]]:
    """Those that ran, the most wasteful first. Figures are sums over warps."""
    totals = defaultdict[tuple[str, str, int], Counter[str]](Counter)
    for buffer in (each for each in buffers if each.name == "memprofile"):
        with reading(buffer):
            counters = summed_shards(buffer)
            for kernel, file, line, measure, counter, weight in buffer.description["lines"]:
                figures = MEASURES[measure].figures(*counters[2 * counter : 2 * counter + 2])
                totals[kernel, file, line].update({name: n * weight for name, n in figures.items()})
    names = [name for each in MEASURES.values() for name in each.fields]
    found = [
        {"kernel": kernel, "file": file, "line": line} | {name: figures[name] for name in names}
        for (kernel, file, line), figures in sorted(totals.items())
        if figures.total()
    ]
    return sorted(found, key=lambda line: -sum(each.waste(line) for each in MEASURES.values()))


def unchecked(buffers: Sequence[Buffer]) -> Iterator[str]:
    for buffer in (each for each in buffers if each.name == "memprofile"):
        with reading(buffer):
            for file, line, why in buffer.description["skipped"]:
                yield f"memprofile: {where(file, line)}: {why}"


def cells(
    measure: Measure, found: Sequence[Mapping[str, Any]]
) -> Iterator[tuple[Mapping[str, Any], list[str]]]:
    """The lines with such waste, the worst first, each with its figures and their ratio."""
    for line in sorted(filter(measure.waste, found), key=lambda each: -measure.waste(each)):
        first, second = (line[each] for each in measure.fields)
        yield line, [f"{first:,}", f"{second:,}", f"{second / first:.2f}"]

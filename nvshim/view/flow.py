"""The basic blocks and the loops of one function's rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from nvshim.analysis.flow import ControlFlow
from nvshim.device.listing import Frame, Row
from nvshim.view.mix import KINDS, kind_of


@dataclass(frozen=True)
class Loop:
    function: str
    at: Frame | None  # the line of its branch back
    depth: int  # from 1
    mix: dict[str, int]  # its instructions by kind, without those of the loops inside it

    @property
    def instructions(self) -> int:
        return sum(self.mix.values())


class Blocks(ControlFlow):
    """A block is named by the number of its first row."""

    def __init__(self, rows: Sequence[Row]) -> None:
        starts, has_code, has_ended = [0], False, False
        labels = defaultdict[str, list[int]](list)
        for at, row in enumerate(rows):
            if (row.label and has_code) or (row.opcode and has_ended):
                starts.append(at)
                has_code = has_ended = False
            if row.label:
                labels[row.label].append(starts[-1])
            has_code |= bool(row.opcode)
            has_ended |= row.targets is not None
        spans = list(map(range, starts, [*starts[1:], len(rows)]))
        self.code = {str(s.start): [rows[at] for at in s if rows[at].opcode] for s in spans}

        def successors(span: range) -> list[str]:
            last = (self.code[str(span.start)] or [Row("")])[-1]
            # Each copy of inline PTX has its own labels, under the same names.
            copies = filter(None, map(labels.get, last.targets or ()))
            found = [min(each, key=lambda at: abs(at - span.start)) for each in copies]
            goes_on = (last.targets is None or last.falls_through) and span.stop < len(rows)
            return list(map(str, [span.stop] * goes_on + found))

        super().__init__({str(span.start): successors(span) for span in spans})


def loops_of(function: str, rows: Sequence[Row]) -> list[Loop]:
    blocks, mixes = Blocks(rows), defaultdict[str, Counter[str]](Counter)
    for name, headers in blocks.loops.items():
        # `vectorize` ends a block with a branch to itself that is never taken.
        if name in headers and any("%nsmid" in row.text for row in blocks.code[name]):
            headers = headers[:-1]
        if headers:
            mixes[headers[-1]].update(map(kind_of, blocks.code[name]))

    def loop(header: str) -> Loop:
        latch = max(blocks.latches(header), key=int)
        placed = [row for row in blocks.code[latch] if row.place]
        last = placed[-1].place[0] if placed else None
        mix = {kind: mixes[header][kind] for kind in KINDS if kind in mixes[header]}
        return Loop(function, last, len(blocks.loops[header]), mix)

    return [loop(header) for header in sorted(mixes, key=int)]

"""The tables of findings in a folder of results, or in a tool's JSON."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from nvshim.instrument import results
from nvshim.instrument.results import SPACES, Counts, Finding, Place
from nvshim.support.errors import NvshimError
from nvshim.support.table import Row, Table


def tables(path: Path) -> list[Table]:
    """Of a folder's latest run."""
    if path.is_dir():
        buffers = list(results.read_buffers(results.runs_in(path)[-1]))
        return list(_tables(results.counts(buffers), results.findings(buffers)))
    try:
        report = json.loads(path.read_bytes())
        counts = {
            Place(kernel["kernel"], each["file"], each["line"]): Counts(
                each["executions"], each["flops"], Counter(each["bytes"])
            )
            for kernel in report["count"]
            for each in kernel["lines"]
        }
        findings = (
            Finding(Place(each.pop("kernel"), each.pop("file"), each.pop("line")), **each)
            for each in report["fpcheck"]
        )
        return list(_tables(counts, findings))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise NvshimError(f"{path} is not what `nvshim report --json` prints") from error


def _tables(counts: Mapping[Place, Counts], findings: Iterable[Finding]) -> Iterator[Table]:
    def row(place: Place, heat: int, *cells: object) -> Row:
        texts = (f"{each:,}" if isinstance(each, int) else str(each) for each in cells)
        return Row(tuple(texts), place.kernel, ((place.file, place.line),), heat)

    if counts:
        spaces = [space for space in SPACES if any(e.bytes[space] for e in counts.values())]
        rows = (
            row(place, e.executions, e.executions, e.flops, *(e.bytes[s] for s in spaces))
            for place, e in counts.items()
        )
        yield Table("count", ("executions", "flops", *(f"{s} bytes" for s in spaces)), (*rows,))
    if made := [
        row(e.place, e.events, e.kind, e.events, e.device, tuple(e.block), tuple(e.thread))
        for e in findings
    ]:
        yield Table("fpcheck", ("made", "times", "device", "block", "thread"), (*made,))

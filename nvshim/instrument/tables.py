"""The built-in tools' findings as tables, for the page that `nvshim view` writes."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nvshim.instrument import reports, results
from nvshim.instrument.reports import memcheck, memprofile, racecheck
from nvshim.instrument.reports.wording import thread_of
from nvshim.support.table import Row, Table


def of_path(path: Path) -> list[Table]:
    """A folder of results, or the output of `nvshim report --json`."""
    if path.is_dir():
        return of_report(reports.of_runs(results.runs_in(path)[-1:])[0])
    with results.damage_in(path):
        found = json.loads(path.read_bytes())
        results.check_version(found, path)
        return of_report(found)


def of_report(report: Mapping[str, Any]) -> list[Table]:
    return [each for each in _tables(report) if each.rows]


def _row(item: Mapping[str, Any], heat: float, *cells: str) -> Row:
    return Row(cells, item["kernel"], ((item["file"], item["line"]),), heat)


def _tables(report: Mapping[str, Any]) -> Iterator[Table]:
    lines = [
        {**line, "kernel": each["kernel"]} for each in report["count"] for line in each["lines"]
    ]
    figures = [(e, (e["executions"], e["flops"], sum(e["bytes"].values()))) for e in lines]
    rows = (_row(line, some[0], *map("{:,}".format, some)) for line, some in figures)
    yield Table("count", ("executions", "flops", "bytes"), tuple(rows))
    rows = (
        _row(e, e["events"], e["kind"], f"{e['events']:,}", thread_of(e)) for e in report["fpcheck"]
    )
    yield Table("fpcheck", ("made", "times", "first by"), tuple(rows))
    rows = (
        _row(
            e,
            e["events"],
            memcheck.heading(e),
            memcheck.distance(e),
            f"{e['events']:,}",
            thread_of(e),
        )
        for e in report.get("memcheck", ())
    )
    yield Table("memcheck", ("error", "where", "times", "first by"), tuple(rows))
    rows = (
        Row(
            (racecheck.heading(race), f"{race['events']:,}", *map(thread_of, race["accesses"])),
            race["accesses"][1]["kernel"],
            tuple((each["file"], each["line"]) for each in race["accesses"]),
            race["events"],
        )
        for race in report.get("racecheck", ())
    )
    yield Table("racecheck", ("race", "times", "first", "second"), tuple(rows))
    for name, measure in memprofile.MEASURES.items():
        found = memprofile.cells(measure, report.get("memprofile", ()))
        rows = (_row(line, measure.waste(line), *cells) for line, cells in found)
        columns = (*(each.replace("_", " ") for each in measure.fields), "ratio")
        yield Table(f"memprofile {name}", columns, tuple(rows))

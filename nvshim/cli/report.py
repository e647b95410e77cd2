"""`nvshim report`: what the built-in tools found."""

import json
import os
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import click

from nvshim.cli.options import json_option
from nvshim.cli.table import aligned
from nvshim.instrument import reports, results
from nvshim.instrument.reports import memcheck, memprofile, racecheck
from nvshim.instrument.reports.counts import by_kernel, total
from nvshim.instrument.reports.wording import plural, where
from nvshim.instrument.results import SPACES, Counts, Finding, Place

_CONTEXT_LINES = 1


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(path_type=Path))
@click.option("--all", "every_run", is_flag=True, help="Add up every run, not only the latest.")
@json_option
@click.option("--source/--no-source", default=True, help="Follow the tables with annotated source.")
def report(folders: Sequence[Path], every_run: bool, as_json: bool, source: bool) -> None:
    """Show what memcheck, racecheck, memprofile, count or fpcheck found in a run.

    FOLDERS hold one run, or a folder for each. The default is $NVSHIM_RESULTS, or nvshim-results.

    \b
    Examples:
      nvshim --pass=count saxpy.cu -o saxpy && ./saxpy && nvshim report
      nvshim report --all --json /scratch/results
    """
    default = Path(os.environ.get("NVSHIM_RESULTS") or "nvshim-results")
    found = map(results.runs_in, folders or [default])
    runs = list(dict.fromkeys(run for some in found for run in (some if every_run else some[-1:])))
    findings, buffers = reports.of_runs(runs)
    if as_json:
        click.echo(json.dumps(findings, indent=2))
        return
    counts, special = results.counts(buffers), results.findings(buffers)
    names = {buffer.name for buffer in buffers}
    lines = [f"Results of {', '.join(map(str, runs))}"]
    lines += [
        f"A kernel faulted with {each}; these are the results so far."
        for each in findings["faults"]
    ]
    if "count" in names:
        lines += _count_tables(counts) if counts else ["", "count: no kernel ran."]
    if "fpcheck" in names:
        lines += ["", *_finding_table(special)]
    if "memcheck" in names:
        lines += _listed("memcheck", "error", map(memcheck.text, findings["memcheck"]))
    if "racecheck" in names:
        lines += _listed("racecheck", "race", map(racecheck.text, findings["racecheck"]))
    if "memprofile" in names:
        lines += _profile_tables(findings["memprofile"])
    if findings["unchecked"]:
        lines += [
            "",
            "Not checked",
            *(f"  {each}" for each in dict.fromkeys(findings["unchecked"])),
        ]
    if source:
        lines += _annotated_source(counts, special)
    lines += [f"{b.name}: {b.path}" for b in buffers if b.name not in reports.OWN_BUFFERS]
    click.echo("\n".join(lines).encode(errors="surrogateescape"))


def _listed(tool: str, noun: str, texts: Iterable[Iterable[str]]) -> list[str]:
    paragraphs = [["", *each] for each in texts]
    summary = f"{tool}: {plural(len(paragraphs), noun) if paragraphs else f'no {noun}s'}"
    return [*chain.from_iterable(paragraphs), "", summary]


def _profile_tables(lines: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for measure in memprofile.MEASURES.values():
        rows = [["line", *(each.replace("_", " ") for each in measure.fields), "ratio", "kernel"]]
        for line, cells in memprofile.cells(measure, lines):
            rows.append([where(line["file"], line["line"]), *cells, line["kernel"]])
        if rows[1:]:
            yield from ("", f"{measure.title}, the worst first", *aligned(rows, left=(0, 4)))
            yield from textwrap.wrap(measure.cure, 100, initial_indent="  ", subsequent_indent="  ")
        else:
            yield from ("", f"{measure.title}: nothing is wasted.")


def _count_tables(counts: Mapping[Place, Counts]) -> Iterator[str]:
    for kernel, lines in by_kernel(counts).items():
        summed = total(lines)
        spaces = [space for space in SPACES if summed.bytes[space] or space == "global"]
        rows = [["line", "executions", "flops", *(f"{s} bytes" for s in spaces), "flops/byte"]]
        for place, line in lines.items():
            rows.append(
                [where(place.file, place.line), f"{line.executions:,}", *_cells(line, spaces)]
            )
        rows.append(["total", "", *_cells(summed, spaces)])
        yield from ("", kernel, *aligned(rows, left=(0,)))


def _cells(line: Counts, spaces: Sequence[str]) -> list[str]:
    numbers = [line.flops, *(line.bytes[space] for space in spaces)]
    intensity = "" if line.intensity is None else f"{line.intensity:.3f}"
    return [*(f"{number:,}" if number else "" for number in numbers), intensity]


def _finding_table(findings: Sequence[Finding]) -> list[str]:
    if not findings:
        return ["fpcheck: no line turned finite values into NaN or Inf."]
    rows = [["line", "made", "times", "device", "block", "thread", "kernel"]]
    for item in findings:
        indices = (",".join(map(str, index)) for index in (item.block, item.thread))
        cells = [item.kind, f"{item.events:,}", str(item.device), *indices, item.place.kernel]
        rows.append([where(item.place.file, item.place.line), *cells])
    heading = "Lines that turned finite values into NaN or Inf, the earliest first"
    return [heading, *aligned(rows, left=(0, 6))]


def _annotated_source(counts: Mapping[Place, Counts], findings: Sequence[Finding]) -> Iterator[str]:
    files: defaultdict[str, defaultdict[int, Counts]] = defaultdict(lambda: defaultdict(Counts))
    made: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
    for place, line in counts.items():
        files[place.file][place.line].add(line)
    for finding in findings:
        files[finding.place.file].setdefault(finding.place.line, Counts())
        made[finding.place.file, finding.place.line].add(finding.kind)
    for file, lines in files.items():
        if not Path(file).is_file():
            continue
        text = Path(file).read_text("utf-8-sig", "replace").split("\n")
        near = {at + step for at in lines for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
        rows = [[*(["executions", "flops", "bytes"] if counts else []), "", "line", ""]]
        for number in sorted(at for at in near if 0 < at <= len(text)):
            line = lines.get(number, Counts())
            figures = (line.executions, line.flops, line.bytes.total()) if counts else ()
            cells = [f"{figure:,}" if figure else "" for figure in figures]
            kinds = " ".join(sorted(made[file, number]))
            rows.append([*cells, kinds, str(number), text[number - 1].expandtabs()])
        yield from ("", file, *aligned(rows, left=(len(rows[0]) - 1,)))

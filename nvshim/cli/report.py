"""`nvshim report`: what the count and fpcheck passes found."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import click

from nvshim.cli.table import aligned
from nvshim.instrument import results
from nvshim.instrument.results import SPACES, Counts, Finding, Place

_CONTEXT_LINES = 1


@click.command()
@click.argument("folders", nargs=-1, type=click.Path(path_type=Path))
@click.option("--all", "every_run", is_flag=True, help="Add up every run, not only the latest.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--source/--no-source", default=True, help="Follow the tables with annotated source.")
def report(folders: Sequence[Path], every_run: bool, as_json: bool, source: bool) -> None:
    """Show the results of a program built with --pass=count or --pass=fpcheck.

    FOLDERS hold one run, or a folder for each. The default is $NVSHIM_RESULTS, or nvshim-results.

    \b
    Examples:
      nvshim --pass=count saxpy.cu -o saxpy && ./saxpy && nvshim report
      nvshim report --all --json /scratch/results
    """
    default = Path(os.environ.get("NVSHIM_RESULTS") or "nvshim-results")
    found = map(results.runs_in, folders or [default])
    runs = list(dict.fromkeys(run for some in found for run in (some if every_run else some[-1:])))
    buffers = [buffer for run in runs for buffer in results.read_buffers(run)]
    counts, findings = results.counts(buffers), results.findings(buffers)
    if as_json:
        click.echo(json.dumps(_as_json(runs, buffers, counts, findings), indent=2))
        return
    names = {buffer.name for buffer in buffers}
    lines = [f"Results of {', '.join(map(str, runs))}"]
    if "count" in names:
        lines += _count_tables(counts) if counts else ["", "count: no kernel ran."]
    if "fpcheck" in names:
        lines += ["", *_finding_table(findings)]
    if source:
        lines += _annotated_source(counts, findings)
    lines += [f"{b.name}: {b.path}" for b in buffers if b.name not in ("count", "fpcheck")]
    click.echo("\n".join(lines).encode(errors="surrogateescape"))


def _by_kernel(counts: Mapping[Place, Counts]) -> dict[str, dict[Place, Counts]]:
    kernels: dict[str, dict[Place, Counts]] = {}
    for place, line in counts.items():
        kernels.setdefault(place.kernel, {})[place] = line
    return kernels


def _total(lines: Mapping[Place, Counts]) -> Counts:
    total = Counts()
    for line in lines.values():
        total.add(line)
    return total


def _as_json(
    runs: Sequence[Path],
    buffers: Sequence[results.Buffer],
    counts: Mapping[Place, Counts],
    findings: Sequence[Finding],
) -> dict[str, object]:
    def figures(line: Counts) -> dict[str, object]:
        moved = {space: line.bytes[space] for space in SPACES}
        return {"flops": line.flops, "bytes": moved, "intensity": line.intensity}

    def row(place: Place, line: Counts) -> dict[str, object]:
        where = {"file": place.file, "line": place.line}
        return {**where, "executions": line.executions, **figures(line)}

    return {
        "version": results.VERSION,
        "runs": list(map(str, runs)),
        "count": [
            {"kernel": kernel, **figures(_total(lines)), "lines": [row(*i) for i in lines.items()]}
            for kernel, lines in _by_kernel(counts).items()
        ],
        "fpcheck": [
            asdict(finding.place) | {k: v for k, v in vars(finding).items() if k != "place"}
            for finding in findings
        ],
        "buffers": [{"name": b.name, "device": b.device, "path": str(b.path)} for b in buffers],
    }


def _count_tables(counts: Mapping[Place, Counts]) -> Iterator[str]:
    for kernel, lines in _by_kernel(counts).items():
        total = _total(lines)
        spaces = [space for space in SPACES if total.bytes[space] or space == "global"]
        rows = [["line", "executions", "flops", *(f"{s} bytes" for s in spaces), "flops/byte"]]
        for place, line in lines.items():
            rows.append([_where(place), f"{line.executions:,}", *_cells(line, spaces)])
        rows.append(["total", "", *_cells(total, spaces)])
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
        where = (",".join(map(str, index)) for index in (item.block, item.thread))
        cells = [item.kind, f"{item.events:,}", str(item.device), *where, item.place.kernel]
        rows.append([_where(item.place), *cells])
    heading = "Lines that turned finite values into NaN or Inf, the earliest first"
    return [heading, *aligned(rows, left=(0, 6))]


def _where(place: Place) -> str:
    return f"{place.file.removeprefix(f'{Path.cwd()}/')}:{place.line}" if place.line else "unknown"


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

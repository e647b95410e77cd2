"""`nvshim replay`: a saved launch, alone."""

import json
import statistics
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from nvshim.analysis.selection import Patterns, matches, short_name
from nvshim.cli import watching
from nvshim.cli.check import difference_lines
from nvshim.cli.options import json_option, kernel_option
from nvshim.cli.table import aligned
from nvshim.device.isolation import isolated
from nvshim.ir import files
from nvshim.replay import saved
from nvshim.replay.builds import Way, build
from nvshim.replay.driver import Fatal
from nvshim.replay.trial import Ratio
from nvshim.replay.verdicts import Kind, judge
from nvshim.support.demangle import demangle
from nvshim.support.errors import NvshimError


@click.command(
    epilog="\b\nExample:\n  nvshim check --save saved --kernel blur -- ./app\n"
    "  cp saved/*/kernel.ll edited.ll && $EDITOR edited.ll && nvshim replay saved --ir=edited.ll"
)
@kernel_option
@json_option
@click.option(
    "--ir",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="An edited copy of the launch's kernel.ll, to run as well.",
)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def replay(patterns: Patterns, as_json: bool, ir: Path | None, folder: Path) -> None:
    """Run the launches that `check --save` kept, and compare results and times with nvcc's."""
    edited = files.read(ir.read_bytes(), ir) if ir else None
    every = [
        each
        for each in map(saved.Saved, saved.folders(folder))
        if matches(patterns, each.launch.kernel)
    ]
    if not (chosen := [each for each in every if edited is None or each.launch.kernel in edited]):
        raise NvshimError(
            f"{folder} has no launch of a kernel that {f'{ir} defines' if every else 'matches'}"
        )
    found = []
    with watching.tools() as tools:
        for each in chosen:
            isolated(partial(_replay, each, edited, tools))
            found.append(json.loads((tools.scratch / "replayed.json").read_bytes()))
    if as_json:
        click.echo(json.dumps({"version": saved.VERSION, "launches": found}, indent=2))
    for each in () if as_json else found:
        rows = [
            ("build", "time", "over nvcc", "registers", "verdict"),
            *map(_cells, each["builds"]),
        ]
        click.echo("\n".join([f"{each['kernel']}, {each['launch']}", *aligned(rows, left=(0, 4))]))
        for one in (one for one in each["builds"] if one.get("difference")):
            click.echo(
                "\n".join(
                    difference_lines(
                        f"The {one['build']} build of {short_name(each['symbol'])}",
                        one["difference"],
                    )
                )
            )
    sys.exit(any(each["builds"][-1].get("difference") for each in found))


def _cells(one: dict[str, Any]) -> tuple[str, ...]:
    if "seconds" not in one:
        return one["build"], "", "", "", one["verdict"]
    ratio = f"{one['ratio']:.2f} ±{one['spread']:.2f}" * (one["build"] != "nvcc")
    return (
        one["build"],
        f"{one['seconds'] * 1e6:,.1f} µs",
        ratio,
        str(one["registers"]),
        one["verdict"],
    )


def _replay(launch: saved.Saved, edited: str | None, tools: watching.Tools) -> None:
    rows: dict[str, dict[str, Any]] = {"nvcc": {"verdict": ""}}
    with launch.trial(tools.toolchain, tools.scratch) as trial:
        stage, where = trial.stage, {"launch": str(trial.launch)}
        bodies = {"nvcc": stage.nvccs, "nvshim": stage.embedded}
        bodies |= {"edited": stage.load(build(stage, Way(edited=edited)).image)} if edited else {}
        try:
            for name in list(bodies)[1:]:
                rows[name] = {"verdict": str(Kind.DIFFERENT)}
                verdict = judge(trial, bodies[name])
                rows[name] = {"verdict": str(verdict.kind), "largest_error": verdict.error}
                if verdict.kind is Kind.DIFFERENT and verdict.mismatch:
                    rows[name]["difference"] = where | asdict(verdict.mismatch)
            times = trial.times(list(bodies.values()), 0.1)
            for (name, body), own in zip(bodies.items(), times, strict=True):
                ratio = Ratio.of(own, times[0])
                rows[name] |= {
                    "seconds": statistics.median(own),
                    "ratio": ratio.value,
                    "spread": ratio.spread,
                }
                rows[name]["registers"] = trial.registers(body)
        except Fatal as error:
            rows[name]["difference"] = where | {"fatal": str(error)}
    symbol, builds = launch.launch.kernel, [{"build": name, **row} for name, row in rows.items()]
    found = {"kernel": demangle(symbol), "symbol": symbol, **where, "builds": builds}
    (tools.scratch / "replayed.json").write_text(json.dumps(found))

"""`nvshim check`: is the program still right, and is it faster?"""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from nvshim.analysis.selection import Patterns, short_name
from nvshim.cli import watching
from nvshim.cli.options import json_option, kernel_option
from nvshim.replay import tables
from nvshim.replay.check import Check, summary
from nvshim.support.errors import report


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="\b\nExample:\n  nvshim run --embed-ir -- make && nvshim check -- ./app its arguments",
)
@kernel_option
@json_option
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Keep a launch of each kernel, for `nvshim replay`.",
)
@click.argument("command", nargs=-1, required=True)
def check(patterns: Patterns, as_json: bool, save: Path | None, command: tuple[str, ...]) -> None:
    """Run a program, and compare each kernel's results and time with nvcc's.

    The program must be built with --embed-ir. The exit status is 1 if a kernel differs or none was
    checked, and otherwise the program's.
    """
    if save:
        save.mkdir(parents=True, exist_ok=True)
    work = Check(patterns, save, watching.progress)
    with watching.tools() as tools:
        status, shapes = tools.watch(command, work.at_launch, 2 if as_json else 1)
    found = summary(work, shapes, status)
    rows = found["kernels"]
    watching.refuse_if_unmatched(command[0], patterns, shapes)
    if not any(each["samples"] for each in rows):
        watching.refuse_if_empty(
            command[0], status, {why for each in rows for why in each["not_replayed"]}
        )
    click.echo(
        json.dumps(found, indent=2)
        if as_json
        else "\n".join(_text(found)).encode(errors="surrogateescape")
    )
    if any("fatal" in each.get("difference", ()) for each in rows):
        report("warning", f"{command[0]} was stopped, as a kernel faults or does not end")
    elif status:
        report("warning", f"{command[0]} ended with status {status}")
    is_bad = any("difference" in each for each in rows) or not any(each["samples"] for each in rows)
    sys.exit(1 if is_bad else status if status >= 0 else 128 - status)


def _text(found: Mapping[str, Any]) -> Iterator[str]:
    rows = found["kernels"]
    yield from ("", *watching.lines_of(tables.of_check(found), [each["symbol"] for each in rows]))
    for each in rows:
        if "difference" in each:
            yield from ("", *difference_lines(short_name(each["symbol"]), each["difference"]))
    reasons: dict[str, list[str]] = {}
    for each in rows:
        for why in each["not_replayed"]:
            reasons.setdefault(why, []).append(short_name(each["symbol"])[:60])
    yield from [""] * bool(reasons)
    for why, names in reasons.items():
        more = f" and {len(names) - 3} more" * bool(names[3:])
        yield f"Not replayed: {', '.join(names[:3])}{more}: {why}."
    yield from ("", _conclusion(found))


def _conclusion(found: Mapping[str, Any]) -> str:
    rows = found["kernels"]
    if not (checked := sum(bool(each["samples"]) for each in rows)):
        return "Nothing was checked."
    differing = sum("difference" in each for each in rows)
    outcome = f"{differing} different" if differing else "no difference"
    time = f", at {found['ratio']:.2f} of nvcc's time" if found["ratio"] else ""
    share = f", {found['checked_share']:.0%} of the time" * any(each["share"] for each in rows)
    return f"Checked {checked} of {len(rows)} kernels{share}: {outcome}{time}."


def difference_lines(name: str, found: Mapping[str, Any]) -> Iterator[str]:
    yield f"{name} differs in {found['launch']}"
    if "fatal" in found:
        yield f"  it {found['fatal']}, and nvcc's does not"
    else:
        count = f"{found['bytes']:,} byte{'s differ' if found['bytes'] > 1 else ' differs'}"
        values = f"{found['value']} instead of {found['expected']}"
        yield f"  {found['where']}, offset {found['offset']:,}: {values}; {count}"
    if found.get("culprit"):
        yield f"  cause: {found['culprit']}"
    if found.get("remedy"):
        yield f"  {found['remedy']}"

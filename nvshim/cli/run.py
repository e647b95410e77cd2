"""`nvshim run`: a whole build through nvshim, then a summary."""

import json
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from nvshim.analysis import selection
from nvshim.cli.env import build_variables, listing
from nvshim.cli.options import SettingsCommand, given_settings
from nvshim.config.setting_table import LOG_VARIABLE
from nvshim.config.settings import Settings, resolve
from nvshim.device import override
from nvshim.driver import ledger
from nvshim.support import process
from nvshim.support.errors import report

_FRONT_ENDS = {
    "source": "from source",
    "ptx": "lifted from PTX",
    "nvcc": "left to nvcc",
    "link": "merged at a -dlto link",
}
_OTHER_BUILDS = {"ptx": "lifted from nvcc's PTX", "nvcc": "taken from nvcc's PTX"}
_NAMES_SHOWN = 3
_NOTHING_COMPILED = (
    "the build compiled nothing through nvshim. It may be cached, or name nvcc by a path of its "
    "own: for CMake or Meson, configure a new folder under `nvshim run`"
)


@click.command(
    cls=SettingsCommand,
    context_settings={"allow_interspersed_args": False},
    epilog="\b\nExamples:\n  nvshim run --dump-ir=ir -- make -j8\n"
    "  nvshim run --pass=trace.py --link-ir=hooks.cu -- pip install .",
)
@click.argument("command", nargs=-1, required=True)
def run(command: tuple[str, ...]) -> None:
    """Run a build with nvshim as its nvcc, then sum up its units."""
    variables, settings = build_variables(given_settings()), resolve(given_settings())
    if settings.caveat:
        report("warning", settings.caveat)
    with TemporaryDirectory(prefix="nvshim-") as log:
        os.environ.update(variables, **{LOG_VARIABLE: log})
        ledger.announce(Path(log))
        entries = ledger.of_build(command)
        dates = ledger.date_back(each for each in entries if each.is_outdated(os.environ))
        try:
            status = process.supervise(command)
        finally:
            left = ledger.restore(dates)
        ledger.adopt(again := dates.keys() - left)
        units = [json.loads(path.read_bytes()) for path in Path(log).glob("*.json")]
    if again:
        report("note", f"made again, since settings or passes have changed: {listing(again)}")
    if left and status == 0:
        report("warning", f"made with other settings or passes, and not again: {listing(left)}")
    if units:
        click.echo("\n".join(_summary(units)), err=True)
        if status == 0:
            _check_patterns(settings, {k["symbol"] for unit in units for k in unit["kernels"]})
    elif status == 0 and entries and not dates:
        report("note", "the build compiled nothing through nvshim; its objects are up to date")
    elif status == 0:
        report("warning", _NOTHING_COMPILED)
    if settings.override_ir and status == 0:
        read = {name for each in ledger.of_build(command) for name in each.reads}
        override.warn_of_other_sources(settings.override_ir, read)
    sys.exit(status if status >= 0 else process.die_by(-status))


def _check_patterns(settings: Settings, kernels: set[str]) -> None:
    """Only a whole build shows that a pattern is wrong: most files lack any one kernel."""
    uses = {
        **{f"kernel={each}": each for each in settings.kernel or ()},
        **{f"no-{name}={each}": each for name, each in settings.disabled if each != "*"},
        **{f"opt={level}@{each}": each for level, each in settings.levels},
    }
    for use, pattern in uses.items():
        if not any(selection.matches((pattern,), each) for each in kernels):
            names = ", ".join(selection.nearest(pattern, kernels, _NAMES_SHOWN))
            hint = names and f"; the nearest: {names}"
            report("warning", f"{use} matches no kernel that this build compiled{hint}")


def _summary(units: Sequence[dict[str, Any]]) -> Iterator[str]:
    counts = Counter(unit["frontend"] for unit in units)
    parts = (f"{counts[name]} {label}" for name, label in _FRONT_ENDS.items() if counts[name])
    yield f"nvshim: {len(units)} unit{'s' * (len(units) != 1)}: {', '.join(parts)}"
    sources = defaultdict(set)
    for unit in units:
        if unit["reason"]:
            sources[unit["reason"]].add(Path(unit["source"]).name)
    for reason, names in sorted(sources.items(), key=lambda item: (-len(item[1]), item[0])):
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        yield f"  {', '.join(sorted(names)[:_NAMES_SHOWN])}{more}: {reason}"
    for candidate, label in _OTHER_BUILDS.items():
        taken = [
            each for unit in units for each in unit["replaced"] if each["candidate"] == candidate
        ]
        if taken:
            count = f"{len(taken)} function{'s' * (len(taken) != 1)}"
            first = min(taken, key=lambda each: each["name"])
            yield f"  {count} {label}, such as {first['name'][:80]}: {first['reason']}"
    for folder in sorted({Path(unit["dump"]).parent.parent for unit in units if unit["dump"]}):
        yield f"nvshim: the IR is in {folder}"

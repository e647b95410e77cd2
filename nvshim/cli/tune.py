"""`nvshim tune`: the fastest way to build each kernel that matters."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from nvshim.analysis.selection import Patterns
from nvshim.cli import watching
from nvshim.cli.options import json_option, kernel_option
from nvshim.config import tuning_file
from nvshim.replay import tables
from nvshim.replay.tune import Tune
from nvshim.support.errors import NvshimError, report


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="\b\nExample:\n  nvshim run --embed-ir -- make && nvshim tune -- ./app its arguments\n"
    "  nvshim run --tuning=nvshim-tuning.json -- make",
)
@kernel_option
@json_option
@click.option(
    "--budget",
    type=click.FloatRange(0, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="For the search.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="nvshim-tuning.json",
    show_default=True,
    help="Its entries for other kernels are kept.",
)
@click.argument("command", nargs=-1, required=True)
def tune(
    patterns: Patterns, as_json: bool, budget: float, output: Path, command: tuple[str, ...]
) -> None:
    """Run a program twice, and find the fastest right build of each kernel that matters.

    The program must be built with --embed-ir. Its output is shown for the first run.
    """
    old = tuning_file.read(output) if output.exists() else []
    if not os.access(output.absolute().parent, os.W_OK):
        raise NvshimError(f"cannot write {output}: its folder is missing or read-only")
    work, rewind = Tune(patterns, budget, watching.progress), _rewinder()
    with watching.tools() as tools, Path(os.devnull).open("wb") as nowhere:
        status, shapes = tools.watch(command, work.survey, 2 if as_json else 1)
        watching.refuse_if_unmatched(command[0], patterns, shapes)
        if not work.choose(shapes) or status:
            watching.refuse_if_empty(
                command[0], status, {work.skipped.get(each.kernel, "") for each in shapes}
            )
            if status:
                raise NvshimError(f"{command[0]} ended with status {status}, so nothing was tuned")
        else:
            rewind()
            if status := tools.watch(command, work.at_launch, nowhere.fileno())[0]:
                report("warning", f"the second run of {command[0]} ended with status {status}")
    new = [each.entry for symbol, each in work.done.items() if work.is_worthwhile(symbol)]
    if work.done:
        tried = [each.entry for each in work.done.values()]
        others = (each for each in old if not any(one.replaces(each) for one in tried))
        tuning_file.write(output, [*others, *new])
    found = work.summary()
    if as_json:
        click.echo(json.dumps(found, indent=2))
    else:
        table = watching.lines_of(
            tables.of_tune(found), [each["symbol"] for each in found["kernels"]]
        )
        advice = f"Build with --tuning={output}" if new else "No build beat the default."
        ending = f"Times are over nvcc's. {advice}" if work.done else "Nothing was tuned."
        click.echo("\n".join(["", *table, "", ending]).encode(errors="surrogateescape"))
    sys.exit(not work.done)


def _rewinder() -> Callable[[], object]:
    """Gives the second run the same standard input, if that is a file."""
    try:
        return partial(os.lseek, 0, os.lseek(0, 0, os.SEEK_CUR), os.SEEK_SET)
    except OSError:
        return lambda: None

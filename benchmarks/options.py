"""The command line that compare.py and worth.py share."""

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click
from programs import Program, find_programs

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PARAMETERS = (
    click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path)),
    click.option(
        "--list",
        "listing",
        type=_FILE,
        help="A TOML file of programs, with their sources, flags and arguments.",
    ),
    click.option("--only", default="*", help="Only the programs whose names match this pattern."),
    click.option("--flags", default="-O3 -arch=native", show_default=True, help="For every build."),
    click.option("--stage", type=click.Choice(["all", "build", "run"]), default="all"),
    click.option("--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Builds at once."),
    click.option(
        "--rounds", type=click.IntRange(1), default=1, help="Runs, of which the best counts."
    ),
    click.option(
        "--together",
        type=click.IntRange(1),
        default=1,
        help="Programs run at once. They take turns on the GPU, and overlap their other work.",
    ),
    click.option("--timeout", default=60.0, show_default=True, help="Seconds for each run."),
    click.option("--title", help="Names the programs in saved results. The default is the folder."),
    click.option("--json", "output", type=click.Path(path_type=Path), help="Save the results."),
)


@dataclass(frozen=True)
class Options:
    folder: Path
    listing: Path | None
    only: str
    flags: str
    stage: str
    jobs: int
    rounds: int
    together: int
    timeout: float
    title: str | None
    output: Path | None

    @property
    def heading(self) -> str:
        return self.title or self.folder.resolve().name

    def programs(self) -> list[Program]:
        try:
            found = find_programs(self.folder, self.listing)
        except tomllib.TOMLDecodeError as error:
            raise click.ClickException(f"{self.listing}: {error}") from error
        if programs := [each for each in found if Path(each.name).match(self.only)]:
            return programs
        raise click.ClickException(f"{self.folder} has no such programs")


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds a parameter for each field of Options."""
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return command

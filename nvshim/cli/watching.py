"""What `check`, `tune` and `replay` share."""

import ctypes
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from nvshim.analysis.selection import Patterns, matches, short_name
from nvshim.cli.table import aligned
from nvshim.config.setting_table import from_environment
from nvshim.config.settings import resolve
from nvshim.driver.context import find_toolchain
from nvshim.replay import connection
from nvshim.replay.check import Watching
from nvshim.replay.driver import NO_GPU, LocalDriver
from nvshim.replay.launch import Launch, Shape
from nvshim.replay.session import Session
from nvshim.replay.units import NO_IR, OLD_IR
from nvshim.support.errors import NvshimError
from nvshim.support.table import Table
from nvshim.toolkit.locate import find_nvcc
from nvshim.toolkit.toolchain import Toolchain

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Tools:
    toolchain: Toolchain
    scratch: Path

    def watch(
        self, command: Sequence[str], at_launch: Callable[[Session, Launch], int], output: int
    ) -> tuple[int, list[Shape]]:
        def watcher(agent: connection.Agent) -> Watching:
            return Watching(Session(agent, self.toolchain, self.scratch), at_launch)

        return connection.watch(command, watcher, self.toolchain, self.scratch, output)


@contextmanager
def tools() -> Iterator[Tools]:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise NvshimError(NO_GPU) from None
    settings = resolve(from_environment(os.environ))
    toolchain = find_toolchain(find_nvcc(settings.nvcc))._replace(clang_override=settings.clang)
    with TemporaryDirectory(prefix="nvshim-") as scratch:
        yield Tools(toolchain, Path(scratch))


def progress(news: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r\033[K{news[: shutil.get_terminal_size().columns - 1]}", err=True, nl=False)


def refuse_if_unmatched(program: str, patterns: Patterns, shapes: Sequence[Shape]) -> None:
    if patterns and shapes and not any(matches(patterns, each.kernel) for each in shapes):
        raise NvshimError(f"{program} launched no kernel that matches {', '.join(patterns)}")


def refuse_if_empty(program: str, status: int, reasons: set[str]) -> None:
    """For a run in which nothing could be replayed. `reasons` are those of all its kernels."""
    if not reasons:
        LocalDriver()
        raise NvshimError(
            f"{program} launched no kernel" + f", and ended with status {status}" * bool(status)
        )
    if OLD_IR in reasons and reasons <= {OLD_IR, NO_IR}:
        raise NvshimError(
            f"{program} has IR from an earlier nvshim or from -dlto; rebuild it with --embed-ir"
        )
    if reasons == {NO_IR}:
        raise NvshimError(f"{program} has no embedded IR; build it with --embed-ir")


def lines_of(table: Table, symbols: Sequence[str]) -> Iterator[str]:
    """A kernel's parameters are shown only where they tell it from another."""
    brief = list(map(short_name, symbols))
    names = (
        name if brief.count(name) == 1 else row.kernel
        for name, row in zip(brief, table.rows, strict=True)
    )
    names = (
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 21]}…{name[-20:]}"
        for name in names
    )
    rows = [
        ("kernel", *table.columns),
        *((name, *row.cells) for name, row in zip(names, table.rows, strict=True)),
    ]
    return aligned(rows, left=(0, len(table.columns)))

"""`nvshim env`: the variables that send a build through nvshim."""

import os
import shlex
from collections.abc import Collection, Sequence

import click

from nvshim.cli.options import SettingsCommand, given_settings
from nvshim.config.setting_table import TABLE, Assignment, to_environment
from nvshim.config.settings import resolve
from nvshim.driver import ledger
from nvshim.driver.context import find_toolchain
from nvshim.support.errors import report
from nvshim.toolkit import homes
from nvshim.toolkit.locate import find_nvcc
from nvshim.toolkit.toolchain import NVSHIM

_FILES_SHOWN = 10


@click.command(
    cls=SettingsCommand,
    epilog='\b\nExample:\n  eval "$(nvshim env --dump-ir=ir)" && cmake -B build && make -C build',
)
def env() -> None:
    """Print shell commands that make nvshim this shell's nvcc."""
    variables = build_variables(given_settings())
    for name, value in variables.items():
        click.echo(os.fsencode(f"export {name}={shlex.quote(value)}"))
    outdated = (each for each in ledger.of_build(()) if each.is_outdated(os.environ | variables))
    if dates := ledger.date_back(outdated):
        report("note", f"made with other settings or passes, and now out of date: {listing(dates)}")


def listing(files: Collection[str]) -> str:
    names = sorted(map(os.path.relpath, files))
    more = len(names) - _FILES_SHOWN
    return ", ".join(names[:_FILES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def build_variables(given: Sequence[Assignment]) -> dict[str, str]:
    """The settings, and every way in which builds find nvcc, pointing at a CUDA_HOME of ours."""
    nvcc = find_nvcc(resolve(given).nvcc)
    # A build that has recorded this script keeps its toolkit in any later shell.
    variable = TABLE["nvcc"].variable
    script = (
        f'#!/bin/sh\n[ -n "${variable}" ] || export {variable}={shlex.quote(str(nvcc))}\n'
        f'exec {shlex.join(NVSHIM)} nvcc "$@"\n'
    )
    home = homes.with_nvcc(find_toolchain(nvcc).home, script)
    folders = (
        name for name in os.environ.get("PATH", os.defpath).split(":") if name != f"{home}/bin"
    )
    return {
        "PATH": ":".join((f"{home}/bin", *folders)),
        "CUDA_HOME": str(home),
        "CUDA_PATH": str(home),
        "CUDACXX": f"{home}/bin/nvcc",
        **to_environment(given),
    }

"""`nvshim dist`: builds on many machines, through sccache-dist."""

import os
import shlex
from pathlib import Path

import click

from nvshim.cli.options import SettingsCommand, given_settings
from nvshim.config.settings import resolve
from nvshim.driver.context import empty_plan, toolchain_of
from nvshim.driver.dist import archive, configuration, programs
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError, report
from nvshim.toolkit.locate import find_nvcc

_EXAMPLE = """\b
Example:
  nvshim dist pack --scheduler=https://build.example.org --token-file=token dist
  export SCCACHE_CONF=$PWD/dist/sccache.toml; sccache --stop-server; nvshim doctor
"""


@click.group(epilog=_EXAMPLE)
def dist() -> None:
    """Spread a build over many machines, with sccache-dist."""


@dist.command(cls=SettingsCommand, epilog=_EXAMPLE)
@click.option("--scheduler", metavar="URL", help="The scheduler. Needed only the first time.")
@click.option(
    "--token-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Holds the token that the scheduler wants of clients.",
)
@click.option(
    "--add",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A program or folder that passes need, with its libraries. Repeatable.",
)
@click.option("--level", type=click.IntRange(0, 9), default=1, help="Of gzip. The default is 1.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def pack(
    scheduler: str | None, token_file: Path | None, add: tuple[Path, ...], level: int, folder: Path
) -> None:
    """Write the workers' toolchain archive, and the client's sccache.toml, to FOLDER."""
    if scheduler and not scheduler.startswith(("http://", "https://")):
        raise NvshimError(f"--scheduler takes an http:// or https:// URL, not '{scheduler}'")
    token = token_file.read_text("utf-8-sig", "replace").strip() if token_file else None
    if token_file and not (token and token.isascii() and token.isprintable()):
        raise NvshimError(f"{token_file} must hold a token: one line of ASCII")
    settings, folder = resolve(given_settings()), folder.absolute()
    plan = empty_plan(nvcc := find_nvcc(settings.nvcc))
    toolchain = toolchain_of(plan, nvcc, settings.clang)
    job = (programs.folder(toolchain) / programs.JOB).resolve()  # as sccache looks it up
    packed, file = folder / f"toolchain-{job.parent.name[-8:]}.tar.gz", folder / "sccache.toml"
    entry = {
        "compiler_executable": str(job),
        "archive": str(packed),
        "archive_compiler_executable": archive.PROGRAM,
    }
    text = configuration.updated(file, scheduler, token, entry)

    folder.mkdir(parents=True, exist_ok=True)
    archive.write_archive(packed, plan, toolchain, add, level)
    if not file.exists():
        file.touch(mode=0o600)  # for the token
    write_atomically(file, os.fsencode(text))
    size = f"{packed.stat().st_size >> 20} MiB"
    report("note", f"{packed} ({size}) holds NVIDIA's tools, so keep it to your own machines")
    click.echo(os.fsencode(f"export SCCACHE_CONF={shlex.quote(str(file))}"))

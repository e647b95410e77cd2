"""`nvshim doctor`: what nvshim found, whether it works, and how to mend it."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from nvshim.cli import VERSION
from nvshim.cli.env import build_variables
from nvshim.cli.options import SettingsCommand, given_settings
from nvshim.config.setting_table import PASS_KINDS, Assignment, clean_environment, to_environment
from nvshim.config.settings import Settings, resolve
from nvshim.driver.context import find_toolchain
from nvshim.driver.dist import trial
from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.toolkit.locate import find_nvcc
from nvshim.toolkit.toolchain import NVSHIM, clang_command, version_of
from nvshim.view import sass

_PACKAGES = ("llvmlite", "lz4", "pyelftools", "zstandard")
_TRIED = (*PASS_KINDS, "link-ir", "link-host", "tuning", "llvm-option")
_TRIAL = Path(__file__).with_name("trial.cu")


@click.command(
    cls=SettingsCommand, epilog="\b\nExample:\n  nvshim doctor --nvcc=/opt/cuda/bin/nvcc"
)
def doctor() -> None:
    """Show the tools that nvshim uses, and try a compile with them."""
    settings = resolve(given_settings())
    click.echo(f"ok      nvshim: {VERSION}, Python {sys.version.split()[0]} at {sys.executable}")
    found = [_check(name, check, settings) for name, check in _TOOLS.items()]
    if not (all(found) and all(_check(name, check, settings) for name, check in _TRIALS.items())):
        sys.exit(1)


def _check(name: str, check: Callable[[Settings], str], settings: Settings) -> bool:
    try:
        click.echo(f"ok      {name}: {check(settings)}")
    except NvshimError as error:
        click.echo(f"FAILED  {name}: {error}")
        return False
    return True


def _packages(_: Settings) -> str:
    try:
        return ", ".join(f"{name} {metadata.version(name)}" for name in _PACKAGES)
    except metadata.PackageNotFoundError as error:
        raise NvshimError(f"{error.name} is missing: pip install {error.name}") from error


def _nvcc(settings: Settings) -> str:
    nvcc = find_nvcc(settings.nvcc)
    if not (version := version_of(nvcc)):
        raise NvshimError(f"{nvcc} does not answer --version as nvcc does; set NVSHIM_NVCC")
    return f"{version} at {nvcc}"


def _toolkit(settings: Settings) -> str:
    try:
        toolchain = find_toolchain(find_nvcc(settings.nvcc))
    except NvshimError as error:
        raise NvshimError(f"{error}\n  nvcc also needs g++, or another in NVCC_CCBIN") from error
    for file in (toolchain.include / "cuda_runtime.h", toolchain.libdevice, toolchain.ptxas):
        if not file.exists():
            raise NvshimError(f"{file} is missing: install the whole toolkit")
    return str(toolchain.top)


def _clang(settings: Settings) -> str:
    clang = clang_command(settings.clang)
    banner = os.fsdecode(process.capture([*clang, "--version"]).stdout)
    version = re.search(r"clang version (\S+)", banner)
    if not version or b"nvptx64" not in process.capture([*clang, "--print-targets"]).stdout:
        raise NvshimError(f"{clang[0]} is no clang with the NVPTX target; unset NVSHIM_CLANG")
    return f"{version[1]} at {clang[0]}"


def _extras(settings: Settings) -> str:
    """A compile needs neither."""
    toolchain = find_toolchain(find_nvcc(settings.nvcc))
    cupti = "CUPTI" if toolchain.has_cupti else "no CUPTI, which check, tune and memcheck need"
    disassembler = "nvdisasm" if sass.Tools.of(toolchain).nvdisasm else "no nvdisasm, so no SASS"
    return f"{cupti}; {disassembler}"


def _build(settings: Settings, words: Sequence[str], given: Sequence[Assignment] = ()) -> None:
    tools = [f"--nvcc={settings.nvcc or ''}", f"--clang={settings.clang or ''}"]
    command = [*NVSHIM, "--frontend=source", *tools, str(_TRIAL), *words]
    build = process.capture(command, env=clean_environment() | to_environment(given))
    if build.returncode:
        raise NvshimError("a small program does not build:\n" + os.fsdecode(build.stderr))


def _trial(settings: Settings) -> str:
    with TemporaryDirectory(prefix="nvshim-") as folder:
        _build(settings, ["-o", program := f"{folder}/trial"])
        run = process.capture([program])
    outcome = f"built from source and linked; {os.fsdecode(run.stdout).strip()}"
    if run.returncode:
        raise NvshimError(f"{outcome}; check that the driver is as new as the toolkit")
    return outcome


def _own_settings(settings: Settings) -> str:
    if not (given := [(name, value) for name, value in given_settings() if name in _TRIED]):
        return "no pass, hook or tuning file to try"
    with TemporaryDirectory(prefix="nvshim-") as folder:
        _build(settings, ["-c", "-o", f"{folder}/trial.o"], given)
    return f"it also compiles with your {', '.join(dict(given))}"


def _distribution(_: Settings) -> str:
    given = given_settings()
    return trial.check(_TRIAL, given, lambda: build_variables(given)["CUDACXX"])


_TOOLS = {"packages": _packages, "nvcc": _nvcc, "toolkit": _toolkit, "clang": _clang}
_TRIALS = {
    "optional": _extras,
    "trial compile": _trial,
    "settings": _own_settings,
    "distribution": _distribution,
}

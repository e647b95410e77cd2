"""Keeps ccache and sccache from returning objects made with other settings or passes.

Neither knows of nvshim's variables or files. Both hash the output of `nvcc -E`, so under them
that output ends with a digest of everything else that shapes the device code.
"""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from nvshim.driver.context import Context
from nvshim.plan.command import Command
from nvshim.plan.step import Kind, Plan, Step
from nvshim.support import process
from nvshim.support.errors import NvshimError

NO_DIRECT_MODE = Path(__file__).with_name("no_direct_mode.h")
_GENERATIONS = 4  # enough for a few wrapper scripts between the launcher and nvshim


def find_launcher() -> Path | None:
    """The ccache or sccache program that started this compile."""
    parent = os.getppid()
    for _ in range(_GENERATIONS):
        try:
            program = Path(f"/proc/{parent}/exe").readlink()
            parent = int(Path(f"/proc/{parent}/stat").read_bytes().rpartition(b")")[2].split()[1])
        except OSError:
            return None
        if program.name.startswith(("ccache", "sccache")):
            return program
    return None


def check_launcher(launcher: Path) -> None:
    if not launcher.name.startswith("ccache"):
        return
    if b"time_macros" not in process.capture([launcher, "-k", "sloppiness"]).stdout:
        return
    if process.capture([launcher, "-k", "direct_mode"]).stdout.strip() != b"false":
        raise NvshimError(
            "with the sloppiness time_macros, ccache would reuse objects after a change of "
            "nvshim's settings or passes. Remove that sloppiness, or set CCACHE_NODIRECT=1"
        )


def code_digest(context: Context) -> str:
    """Differs whenever the same nvcc command could give other device code."""
    from nvshim.config import cache

    settings, tools = context.settings, context.toolchain
    edits = sorted(settings.override_ir.glob("*/*/*")) if settings.override_ir else []
    files = (file for file in (*context.extra_dependencies, *edits) if file.is_file())
    programs = (tools.nvcc, tools.ptxas, *process.which(tools.clang[0])[:1])
    return cache.digest(
        [
            cache.own_identity(),
            repr(replace(settings, cache=None)),
            os.urandom(16) if settings.dump_ir else b"",  # a hit would write no dump
            *map(cache.identity, programs),
            *(file.read_bytes() for file in files),
        ]
    )


def with_stamp(plan: Plan, context: Context) -> Plan:
    """The plan of an `nvcc -E`, with the digest added to its output."""
    output = plan.steps[-1].outputs[:1]
    task = partial(_append_stamp, output[0] if output else "-", context)
    stamp = Step(Kind.OTHER, Command((), "-- nvshim: digest of the settings --"), task=task)
    return replace(plan, steps=(*plan.steps, stamp))


def _append_stamp(output: str, context: Context) -> None:
    stamp = os.fsencode(f'\n# 1 "{NO_DIRECT_MODE}" 1\n#pragma nvshim {code_digest(context)}\n')
    if output == "-":
        sys.stdout.buffer.write(stamp)
    else:
        with Path(output).open("ab") as file:
            file.write(stamp)

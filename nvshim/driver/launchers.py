"""Keeps ccache and sccache from returning objects made with other settings or passes.

Neither knows of nvshim's variables or files. Both hash the output of `nvcc -E`, so under them
that output ends with a digest of everything else that shapes the device code. From 0.9 sccache
caches the steps of the printed plan instead, which driver/dist keeps up to date.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from nvshim.config import checkout, digests
from nvshim.driver.context import Context
from nvshim.plan.arguments import Arguments, scan, take_settings
from nvshim.plan.command import Command
from nvshim.plan.step import Kind, Plan, Step
from nvshim.support import process, reads
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import Toolchain

NO_DIRECT_MODE = Path(__file__).with_name("no_direct_mode.h")
_NAMES = ("ccache", "sccache")
_FIRST_TO_REPLAY = (0, 9)
_NO_COMPILE = ("preprocess", "generate-dependencies", "generate-nonsystem-dependencies")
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
        if program.name.startswith(_NAMES):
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


def is_replaying(launcher: Path) -> bool:
    if not launcher.name.startswith("sccache"):
        return False
    found = re.search(rb"(\d+)\.(\d+)", process.capture([launcher, "--version"]).stdout)
    return found is not None and (int(found[1]), int(found[2])) >= _FIRST_TO_REPLAY


def replays(context: Context) -> bool:
    """Whether this call comes from an sccache that goes on to run the printed plan."""
    if not context.launcher or not is_replaying(context.launcher):
        return False
    # What is no compile, it hands on as it is.
    asked = list(requests(context))
    return bool(asked) and not any(each.has(*_NO_COMPILE) for each in asked)


def is_unused_preprocessing(context: Context) -> bool:
    """Such an sccache hashes the whole command's source, for an entry that it never stores."""
    return context.arguments.words[-1] == "-Xcompiler=-P" and replays(context)


def requests(context: Context) -> Iterator[Arguments]:
    """The compiles of this source that the launcher has been asked for, and that still wait.

    It gives `nvcc -E` only a part of the command, and sccache does so from its server.
    """
    assert context.launcher
    sources = _sources(context.arguments)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, NvshimError):
            if (folder / "exe").readlink().name != context.launcher.name:
                continue
            first, *words = map(os.fsdecode, (folder / "cmdline").read_bytes().split(b"\0")[:-1])
            words = words[Path(first).name.startswith(_NAMES) :]  # or else it is a link named nvcc
            arguments = scan(take_settings(words, short=False)[1], os.environ)
            is_here = (folder / "cwd").readlink() == context.folder
            if is_here and _sources(arguments) & sources:
                yield arguments


def _sources(arguments: Arguments) -> set[Path]:
    return {Path(name).resolve() for name in arguments.inputs}


def products(context: Context) -> list[tuple[Path, Path]]:
    """What the launcher will write, with its source."""
    return [
        (Path(each.value("output-file") or f"{source.stem}.o"), source)
        for each in requests(context)
        for source in _sources(each)
    ]


def tool_digests(tools: Toolchain) -> list[str]:
    programs = (tools.nvcc, tools.ptxas, *process.which(tools.clang[0])[:1])
    return [digests.of_nvshim(), *map(digests.of_file, programs)]


def code_digest(context: Context, is_complete: bool) -> str:
    """Differs whenever the same nvcc command could give other device code.

    `is_complete` says that the log has all that the compile will read.
    """
    settings = context.settings
    return digests.digest(
        [
            checkout.relative(replace(settings, cache=None, nvcc=None, clang=None)),
            # A hit would write no dump.
            os.urandom(16) if settings.dump_ir or not is_complete else b"",
            *tool_digests(context.toolchain),
            *sorted(
                f"{Path(name).name} {digests.of_read(name, os.environ)}"
                for name in reads.recorded()
            ),
        ]
    )


def discover(preprocessed: Sequence[bytes], context: Context) -> bool:
    """Logs what passes and hooks would read in the compile that this call prepares."""
    if not context.settings.instruments or replays(context):
        return True
    from nvshim.driver import probe

    asked = next(requests(context), None) if context.launcher else None
    return probe.discover((asked or context.arguments).words, preprocessed, context)


def with_stamp(plan: Plan, context: Context) -> Plan:
    """The plan of an `nvcc -E`, with the digest added to its output."""
    *steps, last = plan.steps
    output, text = next(iter(last.outputs), "-"), str(context.scratch / "preprocessed")
    if output == "-":  # what passes read may depend on the text
        last = replace(last, command=last.command.adding("-o", text), outputs=(text,))
    task = partial(_append_stamp, Path(last.outputs[0]), output, context)
    stamp = Step(Kind.OTHER, Command((), "-- nvshim: digest of the settings --"), task=task)
    return replace(plan, steps=(*steps, last, stamp))


def _append_stamp(file: Path, output: str, context: Context) -> None:
    text = file.read_bytes()
    digest = code_digest(context, discover([text], context))
    stamp = os.fsencode(f'\n# 1 "{NO_DIRECT_MODE}" 1\n#pragma nvshim {digest}\n')
    if output == "-":
        sys.stdout.buffer.write(text + stamp)
    else:
        file.write_bytes(text + stamp)

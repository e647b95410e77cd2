"""The scripts that a printed plan names. sccache tells from a program's name how to treat it."""

import shlex
from pathlib import Path

from nvshim.config import digests
from nvshim.driver.launchers import tool_digests
from nvshim.toolkit import homes
from nvshim.toolkit.toolchain import NVSHIM, Toolchain

ENTRY = "--printed-step"
ON_WORKER = "--on-worker"
JOB = "cicc"  # cached, and sent to a worker
RECEIVE = "fatbinary"  # run on the client, after every job
SEND = "preprocess"  # with -E among its arguments, run on the client before a job


def script(*arguments: str) -> str:
    return f'exec {shlex.join([*NVSHIM, ENTRY, *arguments])} "$@"\n'


def folder(toolchain: Toolchain) -> Path:
    """Another for each nvshim and toolkit, so that no job meets a worker with an older archive."""
    tools = (toolchain.top, toolchain.ptxas.resolve(), toolchain.clang[0])
    # The wheel with cicc and libdevice can be upgraded alone.
    nvvm = map(digests.of_file, (toolchain.libdevice, toolchain.libdevice.parents[1] / "bin/cicc"))
    identity = digests.digest([*tool_digests(toolchain), *nvvm, *map(str, tools)])
    text = f"#!/bin/sh\n# {identity}\n{script()}"
    return homes.with_scripts("printed", dict.fromkeys((JOB, RECEIVE, SEND), text))

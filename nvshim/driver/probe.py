"""Learns what a compile would read, for a call that compiles nothing: `-M`, or a launcher's `-E`.

Only running a pass shows what it reads. So the compile is run aside, and its list is kept for as
long as the source and all that is listed stay the same.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nvshim.config import digests
from nvshim.config.setting_table import (
    READS_VARIABLE,
    clean_environment,
    to_environment,
    user_cache,
)
from nvshim.driver.context import Context
from nvshim.plan.arguments import scan
from nvshim.support import process, reads
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import NVSHIM

_LISTING = ("-M", "-MM", "--generate-dependencies", "--generate-nonsystem-dependencies")
_UNCOMPILED = (*_LISTING, "-E", "--preprocess")
_ASIDE = ("dump-ir", "dump-after", "remarks")


def discover(words: Sequence[str], preprocessed: Sequence[bytes], context: Context) -> bool:
    """Adds to the log of reads. False if that may lack something, as the compile fails."""
    words = ["-c" if word in _UNCOMPILED else word for word in words]
    state = digests.digest([digests.of_nvshim(), *words, *preprocessed])
    if _recall(context, state):
        return True
    log, output = context.scratch / "probed", context.scratch / "probe.o"
    words += ["-o", str(output)]
    if scan(words, os.environ).has("dependency-output"):
        words += ["-MF", f"{output}.d"]
    settings = to_environment([each for each in context.given if each[0] not in _ASIDE])
    environment = {**clean_environment(), **settings, READS_VARIABLE: str(log)}
    is_whole = not process.capture([*NVSHIM, "nvcc", *words], env=environment).returncode
    reads.record(*reads.listed_in(log))
    found = {name: digests.of_read(name, os.environ) for name in reads.recorded()}
    with suppress(OSError, NvshimError):  # which costs only time
        (place := _place(context)).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(place, json.dumps([state, found] if is_whole else None).encode())
    return is_whole


def _recall(context: Context, state: str) -> bool:
    """Adds the last list for this source and these settings to the log, if it still holds."""
    try:
        listed_for, found = json.loads(_place(context).read_bytes())
    except (OSError, ValueError, TypeError):
        return False
    holds = state == listed_for and all(
        digests.of_read(name, os.environ) == old for name, old in found.items()
    )
    if holds:
        reads.record(*found)
    return holds


def _place(context: Context) -> Path:
    sources = (str(context.folder / each) for each in context.arguments.inputs)
    return user_cache() / "reads" / digests.digest([*sources, repr(context.given)])

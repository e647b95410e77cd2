"""Whether jobs really run on workers. When they cannot, sccache compiles locally without a word."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nvshim.config.setting_table import LOG_VARIABLE, Assignment, clean_environment, to_environment
from nvshim.config.settings import resolve
from nvshim.driver.context import find_toolchain
from nvshim.driver.dist import configuration, programs
from nvshim.driver.launchers import is_replaying
from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.toolkit.locate import find_nvcc

_RESTART = "run `sccache --stop-server`"


def check(source: Path, given: Sequence[Assignment], nvcc: Callable[[], str]) -> str:
    """Compiles the source through sccache with these settings. `nvcc` makes the drop-in."""
    file = configuration.in_use()
    table = configuration.distribution(configuration.read(file), file) if file.exists() else {}
    if not (scheduler := table.get("scheduler_url")):
        return "not set up; `nvshim dist pack` does that"
    sccache = next(iter(process.which("sccache")), None)
    if sccache is None or not is_replaying(sccache):
        raise NvshimError("the PATH has no sccache 0.9 or later in front: pip install sccache")
    settings = resolve(given)
    toolchain = find_toolchain(find_nvcc(settings.nvcc))._replace(clang_override=settings.clang)
    job = str((programs.folder(toolchain) / programs.JOB).resolve())
    entries = (
        each for each in table.get("toolchains", ()) if each.get("compiler_executable") == job
    )
    if not any(Path(each.get("archive", "")).is_file() for each in entries):
        raise NvshimError(
            f"{file} names no archive of this nvshim and toolkit, so its jobs run here: "
            f"run `nvshim dist pack`, then {_RESTART}"
        )
    status = _ask(sccache, "--dist-status")
    if "Disabled" in status:
        raise NvshimError(f"sccache's server has not read {file}: {_RESTART}")
    if "SchedulerStatus" not in status:
        raise NvshimError(f"sccache does not reach the scheduler at {scheduler}: {status}")
    if not (cores := status["SchedulerStatus"][1]["num_cpus"]):
        raise NvshimError(f"the scheduler at {scheduler} has no worker")
    _compile(sccache, nvcc(), source, given)
    return f"a job ran on a worker; {scheduler} has {cores} core{'s' * (cores != 1)}"


def _ask(sccache: Path, *question: str) -> Any:
    run = process.capture([sccache, *question])
    try:
        return json.loads(run.stdout)
    except ValueError as error:
        raise NvshimError(f"sccache {question[0]}: {os.fsdecode(run.stderr).strip()}") from error


def _compile(sccache: Path, nvcc: str, source: Path, given: Sequence[Assignment]) -> None:
    def fallbacks() -> int:
        return int(_ask(sccache, "--show-stats", "--stats-format=json")["stats"]["dist_errors"])

    settings = to_environment([each for each in given if not each[0].startswith("dump-")])
    with TemporaryDirectory(prefix="nvshim-") as folder:
        before = fallbacks()
        environment = (
            clean_environment() | settings | {LOG_VARIABLE: folder, "SCCACHE_RECACHE": "1"}
        )
        run = process.capture(
            [sccache, nvcc, "-c", source, "-o", f"{folder}/trial.o"], env=environment
        )
        units = [json.loads(each.read_bytes()) for each in Path(folder).glob("*.json")]
    messages = os.fsdecode(run.stderr).strip()
    if run.returncode:
        raise NvshimError(f"a small program does not compile through sccache:\n{messages}")
    hint = "to see why, start sccache's server with SCCACHE_LOG=warn and SCCACHE_ERROR_LOG=FILE"
    if not any(unit.get("on_worker") for unit in units):
        why = messages or f"If the archive is new, {_RESTART}; {hint}"
        raise NvshimError(f"the job ran on this machine. {why}")
    if fallbacks() > before:
        raise NvshimError(f"nvshim's job ran on a worker, but another fell back; {hint}")

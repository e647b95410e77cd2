"""Asks nvcc for its plan."""

import os
import re
from dataclasses import replace
from pathlib import Path

from nvshim.plan.arguments import Arguments
from nvshim.plan.jobs import Jobs
from nvshim.plan.parse import operand, parse_plan
from nvshim.plan.step import Plan

PLAIN_PREFIX = "tmpxft_00000000_"  # of temporary files, where nvcc puts its process id
_APPEND = "NVCC_APPEND_FLAGS"
# With several threads the plan comes out shuffled, and a dry run would fill the time table.
_OVERRIDES = {"threads": "1", "time": os.devnull}
# With over 100 inputs nvlink gets an options file. A dry run deletes it, but shows it if verbose.
_OPTIONS_FILE = re.compile(r'#\$ resource file (.*?): \[(.*)\]\n#\$ (\S+) -optf "\1"')


def start_dry_run(nvcc: Path, arguments: Arguments, jobs: Jobs, *extra: str) -> None:
    environment = {**os.environ, "TMPDIR": str(jobs.scratch)}
    for name in filter(arguments.has, _OVERRIDES):
        environment[_APPEND] = f"{environment.get(_APPEND, '')} --{name} {_OVERRIDES[name]}"
    jobs.start(0, [nvcc, "--dryrun", *arguments.words, *extra], environment)


def await_plan(nvcc: Path, arguments: Arguments, jobs: Jobs) -> tuple[Plan, int]:
    """The plan, with its temporary files in the scratch folder, and the dry run's exit status."""
    text, status = _await_text(jobs)
    if " -optf " in text and not arguments.has("verbose"):
        start_dry_run(nvcc, arguments, jobs, "--verbose")
        text, status = _await_text(jobs)
    text = _without_process_id(_OPTIONS_FILE.sub(r"#$ \3 \2", text), jobs.scratch)
    for name in filter(arguments.has, _OVERRIDES):
        text = re.sub(
            rf"nvcc warning : incompatible redefinition for option '{name}'.*\n", "", text
        )
    plan = parse_plan(text, os.environ, arguments.has("run"))
    # nvcc echoes its two flag variables among those that it sets.
    own = tuple(pair for pair in plan.variables if pair[0] not in (_APPEND, "NVCC_PREPEND_FLAGS"))
    return replace(plan, variables=own), status


def _await_text(jobs: Jobs) -> tuple[str, int]:
    result = jobs.wait_for_one()
    return os.fsdecode(result.stderr), result.status


def stdin_file(plan: Plan, scratch: Path) -> Path:
    """nvcc copies its standard input to a temporary file, which the dry run does not keep."""
    names = (operand(step.command) for step in plan.steps)
    return Path(next((name for name in names if name.endswith("_stdin")), scratch / "stdin"))


def _without_process_id(text: str, scratch: Path) -> str:
    """Names of temporary files reach the object. In a private folder they need not be unique."""
    found = re.search(re.escape(f"{scratch}/") + r"(tmpxft_[0-9a-f]+_)", text)
    return text.replace(found[1], PLAIN_PREFIX) if found else text

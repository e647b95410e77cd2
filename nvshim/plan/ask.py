"""Asks nvcc for its plan."""

import os
import re
from pathlib import Path

from nvshim.arguments import Arguments
from nvshim.plan.jobs import Jobs
from nvshim.plan.parse import operand, parse_plan
from nvshim.plan.step import Plan


def ask_for_plan(nvcc: Path, arguments: Arguments, jobs: Jobs) -> tuple[Plan, int]:
    """The plan, with its temporary files in the scratch folder, and the dry run's exit status."""
    # With several threads the plan comes out shuffled, and a dry run would fill the time table.
    overrides = {"threads": "1", "time": os.devnull}
    overrides = {name: value for name, value in overrides.items() if arguments.has(name)}
    appended = [os.environ.get("NVCC_APPEND_FLAGS", "")]
    appended += [f"--{name} {value}" for name, value in overrides.items()]
    environment = {**os.environ, "TMPDIR": str(jobs.scratch)}
    if overrides:
        environment["NVCC_APPEND_FLAGS"] = " ".join(appended)
    jobs.start(0, [nvcc, "--dryrun", *arguments.words], environment)
    while not (results := jobs.wait()):
        pass
    text = _without_process_id(os.fsdecode(results[0].stderr), jobs.scratch)
    for name in overrides:
        text = re.sub(
            rf"(?m)^nvcc warning : incompatible redefinition for option '{name}'.*\n", "", text
        )
    return parse_plan(text, os.environ, arguments.has("run")), results[0].status


def stdin_file(plan: Plan, scratch: Path) -> Path:
    """nvcc copies its standard input to a temporary file, which the dry run does not keep."""
    names = (operand(step.command) for step in plan.steps)
    return Path(next((name for name in names if name.endswith("_stdin")), scratch / "stdin"))


def _without_process_id(text: str, scratch: Path) -> str:
    """Names of temporary files reach the object. In a private folder they need not be unique."""
    found = re.search(re.escape(f"{scratch}/") + r"(tmpxft_[0-9a-f]+_)", text)
    return text.replace(found[1], "tmpxft_00000000_") if found else text

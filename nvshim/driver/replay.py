"""`--dryrun`: nvcc's own plan, with an interposer in the place of cicc.

Tools such as sccache run the printed lines themselves. They know only nvcc's programs, so the
interposer is named cicc, and all that it needs travels in one argument, which they also hash.
"""

import json
import os
import shlex
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from nvshim.config.setting_table import from_environment, to_environment
from nvshim.config.settings import resolve
from nvshim.driver import probe
from nvshim.driver.context import Context
from nvshim.driver.execute import execute
from nvshim.driver.launchers import code_digest
from nvshim.driver.rewrite.units import check_bypass, wants_ir, with_interposed_unit
from nvshim.plan.arguments import Arguments
from nvshim.plan.ask import PLAIN_PREFIX
from nvshim.plan.cicc import lto_output, makes_real_ptx
from nvshim.plan.command import Command
from nvshim.plan.jobs import Jobs
from nvshim.plan.parse import PREFIX, parse_plan
from nvshim.plan.step import Kind, Plan, Step, assembler_of, final_output, readers
from nvshim.support.errors import NvshimError
from nvshim.toolkit import homes
from nvshim.toolkit.toolchain import NVSHIM, Toolchain

_ARGUMENT = "--nvshim-step="


@dataclass(frozen=True)
class _Request:
    """What the interposer cannot read from cicc's arguments."""

    cicc: str
    folder: str
    output: str
    ptxas: str | None
    settings: dict[str, str]
    toolchain: dict[str, str]
    digest: str
    include_folders: Sequence[str]
    host_options: Sequence[str]
    link_time: bool

    def encode(self) -> str:
        return _ARGUMENT + urlsafe_b64encode(json.dumps(asdict(self)).encode()).decode()

    @staticmethod
    def decode(word: str) -> "_Request":
        try:
            return _Request(**json.loads(urlsafe_b64decode(word.removeprefix(_ARGUMENT))))
        except (ValueError, TypeError) as error:
            raise NvshimError("this cicc runs only lines that nvshim's --dryrun printed") from error


def printed_plan(plan: Plan, context: Context) -> str:
    if wants_ir(context.settings) and any(f.endswith(".ptx") for f in context.arguments.inputs):
        raise NvshimError("a printed plan cannot apply passes or dumps to a .ptx input")
    script = f'#!/bin/sh\nexec {shlex.join(NVSHIM)} cicc "$@"\n'
    interposer = homes.with_script("cicc", script)
    variables = [pair for pair in plan.variables if pair[0] != "CICC_PATH"]
    lines = [f"{name}={value}" for name, value in (*variables, ("CICC_PATH", interposer))]
    for index, step in enumerate(plan.steps):
        is_cicc = step.kind is Kind.CICC
        lines.append(_cicc_line(index, plan, context) if is_cicc else step.command.text)
    text = "".join(f"{PREFIX}{line}\n" for line in lines)
    # The scratch folder ends with this process. Like nvcc, name files in the folder around it.
    text = text.replace(f"{context.scratch}/", f"{context.scratch.parent}/")
    return text.replace(PLAIN_PREFIX, f"tmpxft_{os.getpid():08x}_")


def _cicc_line(index: int, plan: Plan, context: Context) -> str:
    step, later = plan.steps[index], plan.steps[index + 1 :]
    program, *words = step.command.words
    link_time = bool(readers(lto_output(step.command), later))
    if not makes_real_ptx(step.command) and not link_time:
        check_bypass(step, context.settings)
        return Command.of(program.value, *words).text
    ptxas = assembler_of(step.outputs[0], later)
    request = _Request(
        cicc=program.value,
        folder=str(context.folder),
        output=final_output(step.source, plan.steps),
        ptxas=_without_files(ptxas) if ptxas else None,
        settings=to_environment(context.given),
        toolchain={name: str(path) for name, path in context.toolchain._asdict().items() if path},
        digest=code_digest(context, not context.settings.instruments or probe.recall(context)),
        include_folders=list(map(str, context.settings.include_folders)),
        host_options=context.settings.host_options,
        link_time=link_time,
    )
    return f'"$CICC_PATH/cicc" {request.encode()} {Command.of(*words).text}'


def _without_files(ptxas: Step) -> str:
    """Temporary names would make every request, and so every key of sccache, unique."""
    return ptxas.command.replacing(ptxas.inputs[0], "in.ptx").setting("-o", "out.cubin").text


def interpose(words: Sequence[str]) -> int:
    """Stand in for cicc in a plan that `--dryrun` printed."""
    with Jobs() as jobs:
        return execute(*_interposed_plan(words, jobs.scratch), jobs)


def _interposed_plan(words: Sequence[str], scratch: Path) -> tuple[Plan, Context]:
    """The steps that stand for one printed cicc line."""
    request = _Request.decode(words[0] if words else "")
    settings = replace(
        resolve(from_environment(request.settings)),
        include_folders=tuple(map(Path, request.include_folders)),
        host_options=tuple(request.host_options),
    )
    if request.link_time or settings.embed_ir or settings.link_host:
        raise _refusal("-dlto, embed-ir and link-host")
    toolchain = Toolchain(**{name: Path(path) for name, path in request.toolchain.items()})
    context = Context(
        Arguments(tuple(words), (), ()), settings, toolchain, Path(request.folder), scratch, 0
    )
    lines = filter(None, (Command.of(request.cicc, *words[1:]).text, request.ptxas))
    cicc, *ptxas = parse_plan("".join(f"{PREFIX}{line}\n" for line in lines), {}).steps
    steps, unit = with_interposed_unit(cicc, next(iter(ptxas), None), request.output, context)
    check = Step(
        Kind.OTHER,
        Command((), "-- nvshim: check for result buffers --"),
        outputs=cicc.outputs[:1],
        task=lambda: _check_buffers(unit.scratch),
    )
    return Plan((), (*steps, check), folders=(unit.scratch,)), context


def _check_buffers(scratch: Path) -> None:
    from nvshim.instrument.host import BUFFERS_MARK

    if (scratch / BUFFERS_MARK).exists():
        raise _refusal("passes with result buffers")


def _refusal(features: str) -> NvshimError:
    return NvshimError(
        f"{features} add to the host object, which a replayed plan cannot do. "
        "Build without sccache; ccache works, and so does nvshim's own cache=DIR"
    )

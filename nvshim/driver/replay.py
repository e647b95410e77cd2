"""`--dryrun`: nvcc's own plan, with nvshim's steps in the place of cicc, ptxas and fatbinary.

Tools such as sccache run the printed lines themselves. They know only nvcc's programs, so the
steps of driver/dist take those names, and the order of arguments that sccache looks for.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nvshim.config import digests
from nvshim.config.setting_table import to_environment
from nvshim.driver.context import Context, named_files
from nvshim.driver.dist import listing, programs
from nvshim.driver.dist.request import Request
from nvshim.driver.rewrite.lto import with_ptx_for_lto
from nvshim.driver.rewrite.units import check_bypass, wants_ir
from nvshim.plan.ask import PLAIN_PREFIX
from nvshim.plan.cicc import makes_real_ptx
from nvshim.plan.command import Command
from nvshim.plan.parse import PREFIX
from nvshim.plan.step import Kind, Plan, Step, final_output
from nvshim.support.errors import NvshimError

_DEVICE_SIDE = (Kind.CICC, Kind.PTXAS, Kind.FATBINARY)


def printed_plan(plan: Plan, context: Context) -> str:
    if wants_ir(context.settings) and any(f.endswith(".ptx") for f in context.arguments.inputs):
        raise NvshimError("a printed plan cannot apply passes or dumps to a .ptx input")
    changes: dict[Step, list[Command]] = {}
    for source in dict.fromkeys(step.source for step in plan.steps if step.kind is Kind.CICC):
        steps = [step for step in plan.steps if step.source == source]
        ciccs = [step for step in with_ptx_for_lto(steps) if step.kind is Kind.CICC]
        if all(makes_real_ptx(step.command) for step in ciccs):
            changes.update(_changes(steps, final_output(source, plan.steps), context))
        else:
            check_bypass(ciccs[0], context.settings)
    lines = [f"{name}={value}" for name, value in plan.variables]
    lines += (each.text for step in plan.steps for each in changes.get(step, [step.command]))
    texts = [step.outputs[0] for step in plan.steps if step.kind is Kind.PREPROCESS]
    if words := listing.arguments_for(texts, _may_read(context), context):
        program = programs.folder(context.toolchain) / programs.RECEIVE
        lines.append(Command.of(str(program), "--list", *words).text)
    return _outside_scratch("".join(f"{PREFIX}{line}\n" for line in lines), context)


def _may_read(context: Context) -> bool:
    settings = context.settings
    return bool(settings.instruments or settings.override_ir or named_files(context.given))


def _outside_scratch(text: str, context: Context) -> str:
    """The scratch folder ends with this process. Like nvcc, name files in the folder around it."""
    text = text.replace(f"{context.scratch}/", f"{context.scratch.parent}/")
    return text.replace(PLAIN_PREFIX, f"tmpxft_{os.getpid():08x}_")


def _changes(
    steps: Sequence[Step], output: str, context: Context
) -> Iterator[tuple[Step, list[Command]]]:
    """What is printed in the place of one source's steps."""
    settings, folder = context.settings, programs.folder(context.toolchain)
    device = [step for step in steps if step.kind in _DEVICE_SIDE]
    whole = _request(steps, output, context)
    # The host compiler's options stay out of a job's cache key.
    alone = replace(whole, lines=whole.lines[: -1 if steps[-1].kind is Kind.HOST else None])
    lines, results = {step: list[Command]() for step in device}, []
    for number, cicc in enumerate(step for step in device if step.kind is Kind.CICC):
        request, source = replace(alone, job=number).encode(), cicc.inputs[0]
        results.append(source.removesuffix(".cpp1.ii") + f".{cicc.arch}.job")
        words = ["--gen_module_id_file"] * cicc.command.has("--gen_module_id_file")
        words += ["--module_id_file_name", cicc.command.value("--module_id_file_name") or ""]
        words += [source, "-o", results[-1]]
        lines[cicc] = [Command.of(str(folder / programs.JOB), "--job", request, *words)]
        for step in (each for each in steps if _may_read(context) and source in each.outputs):
            send = str(folder / programs.SEND), "--send", request
            lines[step] = [Command.of(*send, *step.command.words)]

    program, words = str(folder / programs.RECEIVE), [whole.encode(), *whole.files, *results]
    lines[device[-1]].append(Command.of(program, "--receive", *words))
    if settings.instruments and steps[-1].kind is Kind.HOST:
        lines[steps[-1]] = [steps[-1].command, Command.of(program, "--attach", *words)]
    yield from lines.items()


def _request(steps: Sequence[Step], output: str, context: Context) -> Request:
    settings, source = context.settings, steps[0].source
    files = (file for s in steps if s.kind in _DEVICE_SIDE for file in (*s.inputs, *s.outputs))
    preprocessing = (
        s.command.without_option("-o").text for s in steps if s.kind is Kind.PREPROCESS
    )
    identity = digests.digest([context.source_digests.get(source, ""), *preprocessing])
    kinds = (Kind.CUDAFE, *_DEVICE_SIDE, Kind.HOST)
    return Request(
        lines=[Command.of(*step.command.values).text for step in steps if step.kind in kinds],
        files=list(dict.fromkeys(files)),
        source=source,
        output=_outside_scratch(output, context),
        folder=str(context.folder),
        settings=to_environment(context.given),
        toolchain={name: str(path) for name, path in context.toolchain._asdict().items() if path},
        cuda_major=context.cuda_major,
        include_folders=list(map(str, settings.include_folders)),
        host_options=settings.host_options,
        identity=identity if settings.instruments else "",
    )

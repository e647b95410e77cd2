"""On the client: checks and unpacks the jobs' results, then gets them into the host object."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from nvshim.config import digests
from nvshim.config.setting_table import LOG_VARIABLE
from nvshim.config.unit import Unit
from nvshim.driver import ledger, tasks
from nvshim.driver.context import Context, named_files
from nvshim.driver.dist.manifest import Manifest
from nvshim.driver.dist.packets import Inputs, Result, files_in, write_files
from nvshim.driver.dist.request import Compile, Job, Request
from nvshim.driver.dist.running import lasting_reads, show
from nvshim.driver.execute import execute
from nvshim.plan.jobs import Jobs
from nvshim.plan.step import Kind, Plan, Step
from nvshim.support import reads
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import report


def receive(request: Request, words: Sequence[str], jobs: Jobs) -> int:
    """Stands for fatbinary. `words` name the request's files, then the results."""
    compile_, results = _opened(request, words, jobs)
    context, environment = compile_.context, dict(os.environ)
    reads.record(*named_files(context.given))
    # If a later step fails, the old object must not pass for one that has these settings.
    tasks.remove(request.output)
    again: list[tuple[Job, Result, Path]] = []
    for job, file in zip(compile_.jobs, results, strict=True):
        Inputs.remove_from(job.input)
        result = Result.read(file)
        if why := _objection(job.unit, result, context):
            title = f"{job.unit.source.name} ({job.unit.options.arch})"
            report("note", f"{title} is compiled again on this machine: {why}")
            write_files(job.unit.scratch, Manifest(request, job.unit).hooks)
            again.append((job, result, file))
        else:
            _accept(job, result, context)
    steps = [step for job, _, _ in again for step in job.steps]
    status = execute(Plan((), (*steps, *_own_steps(compile_)[0])), context, jobs)
    for job, result, file in again if not status else ():
        Result(on_worker=False, unit_files=files_in(job.unit.scratch)).write(file)
        with (manifest := Manifest(request, job.unit)).locked():
            manifest.add([*lasting_reads(context), *_changed(result)], bool(result.failure))
    if not status and (root := context.settings.override_ir):
        from nvshim.device.override import warn_of_other_architectures

        source, units = context.folder / request.source, [job.unit for job in compile_.jobs]
        tasks.record_editable_files(source, context)
        warn_of_other_architectures(root, source, {unit.options.arch for unit in units})
    if not status:
        ledger.record([(Path(request.output), Path(request.source))], reads.recorded(), environment)
    return status


def attach(request: Request, words: Sequence[str], jobs: Jobs) -> int:
    """After the host compile, with the same arguments."""
    compile_, results = _opened(request, words, jobs)
    environment = dict(os.environ)
    for job, file in zip(compile_.jobs, results, strict=True):
        write_files(job.unit.scratch, Result.read(file).unit_files)
    if status := execute(Plan((), _own_steps(compile_)[1]), compile_.context, jobs):
        tasks.remove(request.output)
    else:
        reads.record(*ledger.reads_of(output := Path(request.output)))
        ledger.record([(output, Path(request.source))], reads.recorded(), environment)
    return status


def _opened(request: Request, words: Sequence[str], jobs: Jobs) -> tuple[Compile, list[Path]]:
    files = [Path(word) if word == "-" else Path(word).absolute() for word in words]
    count = len(request.files)
    os.chdir(request.folder)
    return Compile(request, request.context(jobs.scratch), files[:count]), files[count:]


def _own_steps(compile_: Compile) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
    """Those between the jobs and the host compile, and those after it."""
    kinds = [step.kind for step in compile_.steps]
    start = kinds.index(Kind.FATBINARY) if Kind.FATBINARY in kinds else len(kinds)
    host = kinds.index(Kind.HOST) if Kind.HOST in kinds else len(kinds)
    return tuple(compile_.steps[start:host]), tuple(compile_.steps[host + 1 :])


def _changed(result: Result) -> list[str]:
    return [name for name, old in result.reads.items() if digests.of_read(name, os.environ) != old]


def _objection(unit: Unit, result: Result, context: Context) -> str:
    """Why a result is not what a compile on this machine would give."""
    if changed := _changed(result):
        return f"its job did not have this machine's {changed[0]}"
    if result.failure or not context.settings.dump_ir:
        return result.failure
    from nvshim.driver.dist import dumps

    return dumps.conflict(unit, result, context.settings.dump_ir)


def _accept(job: Job, result: Result, context: Context) -> None:
    show(result.stdout, result.stderr)
    reads.record(*result.reads)
    for file, data in zip(job.outputs, result.outputs, strict=True):
        tasks.publish(str(file), data)
    write_files(job.unit.scratch, result.unit_files)
    if context.settings.dump_ir:
        from nvshim.driver.dist import dumps

        dumps.write(job.unit, result, context.settings.dump_ir)
    _log(job.unit, result)


def _log(unit: Unit, result: Result) -> None:
    if log := os.environ.get(LOG_VARIABLE):
        record = json.loads(unit.record.read_bytes()) | {"on_worker": result.on_worker}
        write_atomically(Path(log, f"{os.urandom(8).hex()}.json"), json.dumps(record).encode())

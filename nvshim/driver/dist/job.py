"""One unit from preprocessed source to cubins, on a worker or on the client.

It changes nothing but its result, since sccache may take that from its cache instead.
"""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nvshim.config import digests
from nvshim.driver.dist.packets import Inputs, Result, files_in, write_files
from nvshim.driver.dist.request import Compile, Request
from nvshim.driver.dist.running import lasting_reads, run_aside, show
from nvshim.plan.command import Command
from nvshim.plan.jobs import Jobs
from nvshim.support.errors import describe, one_line


def run_job(request: Request, words: Sequence[str], jobs: Jobs, on_worker: bool) -> int:
    """`words` have the form of cicc's: its module id options, then `INPUT -o RESULT`."""
    command, source, output = Command.of("", *words), Path(words[-3]), Path(words[-1]).absolute()
    module_id = Path(command.value("--module_id_file_name") or "").absolute()
    context = request.context(jobs.scratch)
    settings, dumps = context.settings, jobs.scratch / "dumps"
    cache = None if on_worker else settings.cache
    settings = replace(settings, dump_ir=settings.dump_ir and dumps, cache=cache)
    compile_ = Compile(request, context := replace(context, settings=settings))
    job = compile_.jobs[request.job]

    text, inputs = Inputs.split(source.read_bytes())
    job.input.write_bytes(text)
    write_files(job.unit.scratch, inputs.hooks)
    if command.has("--gen_module_id_file"):
        module_id.write_text(job.unit.module_id)
    shutil.copyfile(module_id, job.module_id_file)
    if on_worker:
        from nvshim.driver.dist import worker

        try:
            worker.unpack(inputs, context.folder)
        except OSError as error:
            Result(on_worker, f"the worker cannot hold {describe(error)}").write(output)
            return 0
        watch = worker.Watch(jobs.scratch)
        if settings.passes:
            watch.start()
    os.chdir(context.folder)

    run = run_aside(job.steps, context, jobs)
    if run.returncode and not on_worker:
        show(run.stdout, run.stderr)
        return run.returncode
    found = {name: digests.of_read(name, os.environ) for name in lasting_reads(context)}
    result = Result(on_worker, reads=found, stdout=run.stdout, stderr=run.stderr)
    # sccache would take a failure for the source's fault, where it may be the worker's.
    if run.returncode:
        result.failure = f"the worker says: {_cause(run.stderr)}"
    elif on_worker and (written := watch.written()):
        result.failure = f"a pass writes {min(written)}"
    else:
        result.outputs = [file.read_bytes() for file in job.outputs]
        is_plain = not (settings.instruments or job.unit.bitcode)
        result.unit_files = files_in(job.unit.scratch, job.unit.record.name if is_plain else "*")
        result.dump = files_in(dumps, "*/*/*")
    result.write(output)
    return 0


def _cause(messages: bytes) -> str:
    lines = os.fsdecode(messages).strip().splitlines() or ["nothing"]
    last = lines[-1] if "Traceback (most recent call last):" in lines else None
    line = last or next((each for each in lines if "error" in each), lines[-1])
    return one_line(line.removeprefix("nvshim: error: "))

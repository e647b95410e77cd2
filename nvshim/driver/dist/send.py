"""On the client: preprocesses the source of a job, and adds all else that the job will read."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from nvshim.config import digests
from nvshim.config.settings import Settings
from nvshim.driver.context import named_files
from nvshim.driver.dist.links import follow
from nvshim.driver.dist.manifest import Manifest
from nvshim.driver.dist.packets import Inputs, write_files
from nvshim.driver.dist.request import Compile, Request
from nvshim.driver.dist.running import lasting_reads, run_aside, show
from nvshim.plan.command import Command
from nvshim.plan.jobs import Jobs

_LARGEST_FILE = 64 << 20  # bytes. A larger one has to be in the toolchain archive.


def send(request: Request, words: Sequence[str], jobs: Jobs) -> int:
    """`words` are the preprocessor's command."""
    jobs.start(0, words)
    preprocessed = jobs.wait_for_one()
    show(preprocessed.stdout, preprocessed.stderr)
    if preprocessed.status:
        return abs(preprocessed.status)
    source, context = Path(Command.of(*words).value("-o") or ""), request.context(jobs.scratch)
    context = replace(context, settings=replace(context.settings, dump_ir=None))
    compile_ = Compile(request, context)
    job = compile_.jobs[request.job]
    manifest = Manifest(request, job.unit)
    # Only running a pass shows what it reads. One compile finds out, and the others wait for it.
    if context.settings.instruments and not manifest.is_current:
        with manifest.locked():
            if not manifest.is_current:
                shutil.copyfile(source, job.input)
                write_files(job.unit.scratch, manifest.hooks)
                steps = [*compile_.module_id_writer(job), *job.steps]
                if not run_aside(steps, context, jobs).returncode:  # or else the job will say why
                    manifest.add(lasting_reads(context))
    names = {*manifest.names, *map(str, named_files(context.given))}
    inputs = _gathered(names.union(_dumps(job.unit.source, context.settings)))
    if root := context.settings.override_ir:
        inputs.folders += [str(root)] * root.is_dir()
    inputs.hooks, inputs.attempt = dict(sorted(manifest.hooks.items())), manifest.attempt
    inputs.append_to(source)
    return 0


def _dumps(source: Path, settings: Settings) -> Iterator[str]:
    if root := settings.override_ir:
        from nvshim.device.override import editable_files

        for folder in {each.parent for each in editable_files(root, source) if each != root}:
            yield from map(str, folder.iterdir())


def _gathered(names: Iterable[str]) -> Inputs:
    inputs, folders = Inputs(), set[str]()
    for name in sorted(names):
        path = follow(Path(name), inputs.links, folders) if name.startswith("/") else None
        if path and path.is_dir():
            folders.add(str(path))
            # A listing needs only the names. Reading such an empty file fails the client's check.
            for each in sorted(path.iterdir()):
                if each.is_dir():
                    folders.add(str(each))
                else:
                    inputs.files.setdefault(str(each), (0o644, b""))
        elif path and _can_travel(path):
            inputs.files[str(path)] = (
                0o755 if os.access(path, os.X_OK) else 0o644,
                path.read_bytes(),
            )
        else:
            inputs.digests[name] = digests.of_read(name, os.environ)
    inputs.folders = sorted(folders)
    return inputs


def _can_travel(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file() and path.stat().st_size <= _LARGEST_FILE

"""With `cache=DIR`, the slow steps that no setting affects run only when their inputs change."""

import marshal
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from nvshim.config import cache, checkout, digests
from nvshim.driver.context import Context
from nvshim.driver.rewrite.objects import has_side_effects
from nvshim.plan import cicc
from nvshim.plan.dependencies import prerequisites
from nvshim.plan.step import Kind, Step
from nvshim.support import process

_VARIABLES = re.compile(
    r"LANG|LANGUAGE|LC_\w+|CPATH|CPLUS_INCLUDE_PATH|COMPILER_PATH|GCC_\w+|CCC_\w+|LD_\w+"
    r"|SOURCE_DATE_EPOCH"
)
_PARTS_OF_THE_HOST_COMPILER = ("cc1plus", "as")


def reusing(step: Step, context: Context) -> Step:
    if context.settings.cache and _is_repeatable(step):
        return replace(step, task=partial(_run, step, context.settings.cache, context))
    return step


def _is_repeatable(step: Step) -> bool:
    """Whether the step reads and writes only what its key and its entry cover."""
    command = step.command
    if step.kind is Kind.HOST:
        depends_on_machine = any(word.endswith("=native") for word in command.values)
        return not has_side_effects(command) and not depends_on_machine
    if step.kind is Kind.CICC:
        unknown = cicc.unknown_option(command) or cicc.unknown_front_end_option(command)
        return not command.has("-show-src") and not unknown
    return step.kind is Kind.CUDAFE


def _run(step: Step, folder: Path, context: Context) -> int:
    inputs = [Path(file).read_bytes() for file in step.inputs]
    name = digests.digest([*_key(step, context), *map(_portable_input, inputs)])
    names = name, digests.digest([name, checkout.place()])  # the second for what holds only here
    if any((entry := cache.load(folder, each)) and _restore(step, entry) for each in names):
        return 0
    listing = context.scratch / f"{name}.d"
    lists_headers = step.kind is Kind.HOST
    command = step.command.adding("-MD", "-MF", str(listing)) if lists_headers else step.command
    run = process.capture(command.for_shell())
    _show(run.stdout, run.stderr)
    if run.returncode < 0:
        process.die_by(-run.returncode)
    is_whole = run.returncode == 0 and all(Path(file).is_file() for file in step.outputs)
    # The assembler's own ways to read a file show in no dependency list.
    if is_whole and not (lists_headers and re.search(rb"\.incbin\b|\.include\s", inputs[0])):
        headers = _headers(listing, step) if lists_headers else {}
        outputs = [Path(file).read_bytes() for file in step.outputs]
        if not lists_headers:  # an object's names have fixed lengths
            outputs = list(map(checkout.portable, outputs))
        is_local = any(map(checkout.is_named, (run.stdout, run.stderr, *outputs)))
        entry = marshal.dumps((headers, run.stdout, run.stderr, outputs))
        cache.store(folder, names[is_local], entry)
    return run.returncode


def _portable_input(text: bytes) -> bytes:
    """These builtins turn a line marker's name into data."""
    is_data = b"__builtin_FILE" in text or b"__builtin_source_location" in text
    return text if is_data else checkout.portable(text)


def _key(step: Step, context: Context) -> Iterator[str]:
    yield f"step entry 2, marshal {marshal.version}"
    yield checkout.relative(step.command.text.replace(str(context.scratch), ""))
    is_debug = step.kind is Kind.HOST and any(word.startswith("-g") for word in step.command.values)
    yield str(context.folder) if is_debug else checkout.relative(f"{context.folder}/")
    yield from sorted(f"{k}={v}" for k, v in os.environ.items() if _VARIABLES.fullmatch(k))
    yield from map(digests.of_file, _tools(step, context))
    for word in step.command.values[1:]:  # such as a plugin or an ignore list
        if word.startswith("-") and (file := word.partition("=")[2]):
            yield digests.of_file(Path(file)) if os.path.isfile(file) else ""  # noqa: PTH113


def _tools(step: Step, context: Context) -> Iterator[Path]:
    program = step.command.values[0]
    yield from (*process.which(program)[:1], context.toolchain.nvcc, context.toolchain.libdevice)
    for part in _PARTS_OF_THE_HOST_COMPILER if step.kind is Kind.HOST else ():
        found = process.capture([program, f"-print-prog-name={part}"]).stdout
        yield from process.which(os.fsdecode(found.strip()))[:1]


def _headers(listing: Path, step: Step) -> dict[str, str]:
    """The digest of each further file that the host compiler read, from its make rule."""
    hashed = set(map(os.path.normpath, step.inputs))
    files = (file for file in prerequisites(listing) if os.path.normpath(file) not in hashed)
    return {checkout.relative(file): digests.of_file(Path(file)) for file in files}


def _restore(step: Step, entry: bytes) -> bool:
    headers, stdout, stderr, outputs = marshal.loads(entry)
    if any(digests.of_file(checkout.absolute(file)) != old for file, old in headers.items()):
        return False
    for file, data in zip(step.outputs, outputs, strict=True):
        Path(file).write_bytes(data if step.kind is Kind.HOST else checkout.local(data))
    _show(stdout, stderr)
    return True


def _show(stdout: bytes, stderr: bytes) -> None:
    sys.stdout.buffer.write(stdout)
    sys.stderr.buffer.write(stderr)
    sys.stderr.flush()

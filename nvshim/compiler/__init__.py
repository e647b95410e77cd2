"""`nvshim.compile`. The compile is nvshim's own command in a process of its own, so that an abort
in LLVM ends only that."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from nvshim.compiler import inputs, names, store
from nvshim.compiler.inputs import Pass
from nvshim.compiler.result import CUBIN, MESSAGES, OUTPUT, CompileError, Result, as_compile_error
from nvshim.config.setting_table import LOG_VARIABLE, READS_VARIABLE
from nvshim.support import process, reads
from nvshim.toolkit.toolchain import NVSHIM

__all__ = ["NVCC", "CompileError", "Result", "compile", "pass_options"]

NVCC = shlex.join((*NVSHIM, "nvcc"))
"""A shell's words for nvshim as nvcc, for a build that Python starts."""


def compile(
    source: str | os.PathLike[str],
    arch: str = "native",
    options: Iterable[str] = (),
    passes: Iterable[Pass] = (),
    kernels: Iterable[str] = (),
    name: str = "kernel.cu",
    cache: bool = True,
) -> Result:
    """Compile CUDA text, or the file at a `Path`, to a cubin for one architecture.

    `options` are nvcc's, and nvshim's settings. `passes` are functions of a `Module`, or values of
    the `pass` setting such as "count". `kernels` are instances of templates, such as "sum<float>".
    `name` is the file that text gets. Raises CompileError, with the compiler's diagnostics.
    """
    for title, given in (("options", options), ("passes", passes), ("kernels", kernels)):
        if isinstance(given, str) or callable(given):
            raise TypeError(f"{title} is a list; write {title}=[...]")
    wanted, words = list(dict.fromkeys(kernels)), list(map(os.fspath, options))
    with as_compile_error():
        inputs.check_options(words)
        file = inputs.source_file(source, name)
        folders = [Path.cwd()] * isinstance(source, str)  # which stands in for the file's own
        words += [*(f"-I{each}" for each in folders), *_pass_words(passes, "--pass")]
        words += [f"-arch={arch}", "-x", "cu", str(names.instantiating(file, wanted))]
        key = store.key(words, arch) if cache else None
        files = (key and store.load(key)) or _run(file, words, key)
        result = Result(files, wanted, file.parent)
    print(files[OUTPUT].decode(errors="replace"), end="")
    print(result.messages, end="", file=sys.stderr)
    return result


def pass_options(passes: Iterable[Pass]) -> list[str]:
    """Shell words that run these passes under `NVCC`. They change when a function does."""
    with as_compile_error():
        return list(map(shlex.quote, _pass_words(passes, "--nvshim-pass")))


def _pass_words(passes: Iterable[Pass], flag: str) -> list[str]:
    return [f"{flag}={inputs.pass_setting(each)}" for each in passes]


def _run(source: Path, words: Sequence[str], key: str | None) -> dict[str, bytes]:
    with TemporaryDirectory(prefix="nvshim-") as folder:
        cubin, rule, log, root = (Path(folder, each) for each in (CUBIN, "rule", "reads", "ir"))
        outputs = ["-o", str(cubin), "-MD", "-MF", str(rule), f"--dump-ir={root}"]
        environment = {**os.environ, READS_VARIABLE: str(log)}
        environment.pop(LOG_VARIABLE, None)
        started = time.time_ns()
        done = process.capture([*NVSHIM, "-cubin", *words, *outputs], env=environment)
        if done.returncode:
            raise CompileError(_diagnostics(done))
        dumps = list(root.glob("*/*"))
        if len(dumps) != 1 or not cubin.exists() or not cubin.read_bytes().startswith(b"\x7fELF"):
            raise CompileError("these options do not make one cubin for one architecture")
        files = {each.name: each.read_bytes() for each in (*dumps[0].iterdir(), cubin)}
        files |= {OUTPUT: done.stdout, MESSAGES: done.stderr}
        if key:
            read = [each for each in reads.listed_in(log) if not each.startswith(folder)]
            store.save(key, files, store.dependencies(source, words, rule, read), started)
        return files


def _diagnostics(done: process.Finished) -> str:
    text = inputs.with_short_paths((done.stdout + done.stderr).decode(errors="replace")).strip()
    if done.returncode < 0:
        text += f"\nthe compiler ended with {signal.Signals(-done.returncode).name}"
    return text.strip() or f"the compiler ended with status {done.returncode}"

"""Runs bin/nvcc or bin/nvshim in a copy of a process that has already imported all of nvshim.

Imports are a third of a small compile, and the suite makes over a thousand.
"""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import nvshim


@cache
def _server():
    modules = (each.name for each in pkgutil.walk_packages(nvshim.__path__, "nvshim."))
    wanted = [name for name in modules if not name.endswith("__main__")]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "elftools.elf.elffile", *wanted])
    return context


def _main(words, folder, environment, outputs):
    from nvshim.cli.main import main

    for number, name in enumerate((os.devnull, *outputs)):
        os.dup2(os.open(name, os.O_RDWR | os.O_APPEND), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update({name: str(value) for name, value in environment.items()})
    program, *arguments = words
    sys.argv = [program, *["nvcc"] * program.endswith("nvcc"), *arguments]
    main()


def run(words, cwd, env, timeout):
    """Like subprocess.run, with text captured."""
    with (
        NamedTemporaryFile("r", errors="replace") as stdout,
        NamedTemporaryFile("r", errors="replace") as stderr,
    ):
        arguments = words, cwd or Path.cwd(), env, (stdout.name, stderr.name)
        child = _server().Process(target=_main, args=arguments)
        child.start()
        child.join(timeout)
        if child.exitcode is None:
            child.kill()
            raise subprocess.TimeoutExpired(words, timeout)
        return subprocess.CompletedProcess(words, child.exitcode, stdout.read(), stderr.read())

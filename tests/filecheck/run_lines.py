"""Obeys the `; RUN:` lines of each file named on standard input, and answers with a line of JSON.

It is a process of its own, which loads nvshim once and forks for each command. So every command
finds LLVM's options untouched. A line is a pipeline of `nvshim` and `filecheck`, where `%s` is the
file, `%S` its folder, `2>&1` adds the messages to the output, and `>/dev/null` drops that.
"""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import filecheck.main

import nvshim.cli.group
import nvshim.cli.main
import nvshim.cli.opt
import nvshim.pipeline.by_hand
import nvshim.pipeline.catalogue

PROGRAMS = {"nvshim": nvshim.cli.main.main, "filecheck": filecheck.main.main}
RUN = "; RUN:"


def execute(words, given):
    """The exit status, the output and the messages."""
    streams = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
    streams[0].write(given)
    streams[0].seek(0)
    if not (pid := os.fork()):
        status = 1
        try:
            for number, stream in enumerate(streams):
                os.dup2(stream.fileno(), number)
            sys.argv, sys.stdin = words, os.fdopen(0)
            PROGRAMS[words[0]]()
        except SystemExit as end:
            status = end.code or 0
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)
    status = os.waitpid(pid, 0)[1]
    for stream in streams:
        stream.seek(0)
    return status, streams[1].read(), streams[2].read()


def failures(path):
    for line in path.read_text().splitlines():
        given = b""
        for command in line.removeprefix(RUN).split("|") if line.startswith(RUN) else ():
            words = [
                word.replace("%s", str(path)).replace("%S", str(path.parent))
                for word in shlex.split(command)
            ]
            arguments = [word for word in words if word not in ("2>&1", ">/dev/null")]
            status, output, messages = execute(arguments, given)
            if status:
                yield f"{line}\n{messages.decode()}"
                break
            given = messages * ("2>&1" in words) + output * (">/dev/null" not in words)


if __name__ == "__main__":
    for name in sys.stdin:
        print(json.dumps(list(failures(Path(name.rstrip("\n"))))), flush=True)

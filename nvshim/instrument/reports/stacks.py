"""The line of a program at which it called CUDA, from the addresses on its stack."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from nvshim.support import process

_LIBRARIES = re.compile(r"lib(?:cuda|cupti|cudart|c10|c10_cuda|c|pthread)\.so")
_FUNCTIONS = re.compile(r"(?:\S+ )?(?:_*cuda|libcudart|_*nvshim|c10::|thrust::|\?\?)")
_TOOLKIT = re.compile(r"/cuda_runtime\.h$|/include/(?:cccl|c\+\+)/|/nvshim_pool\.h$")


def read(data: bytes) -> list[list[tuple[str, int]]]:
    """The stacks that allocations.c wrote, each as files with addresses in them."""
    stacks: list[list[tuple[str, int]]] = [[]]
    words = iter(data.split(b"\0")[:-1])
    for word in words:
        if word:
            stacks[-1].append((os.fsdecode(word), int(next(words, b""))))
        else:
            stacks.append([])
    return stacks[:-1]


@cache
def _frames(file: str, address: int) -> list[tuple[str, str, int]]:
    """With those that were inlined there."""
    command = ["addr2line", "-Cfi", "-e", file, hex(address)]
    lines = os.fsdecode(process.capture(command).stdout).splitlines()
    places = (re.fullmatch(r"(.*):(\d+)(?: .*)?", each) for each in lines[1::2])
    pairs = zip(lines[::2], places, strict=False)
    return [(name, at[1], int(at[2])) if at else (name, "", 0) for name, at in pairs]


def _callers(stack: list[tuple[str, int]], written: float) -> Iterator[dict[str, object]]:
    inside = [at for at, (file, _) in enumerate(stack) if "libcup" in file or "libcuda." in file]
    for binary, address in stack[max(inside, default=-1) + 1 :]:
        path = Path(binary)
        if not path.is_file() or path.stat().st_mtime > written:  # so its addresses are others
            return
        frames = () if _LIBRARIES.match(path.name) else _frames(binary, address)
        for function, file, line in frames:
            if not (_FUNCTIONS.match(function) or _TOOLKIT.search(file)):
                yield {"function": function, "file": file if line else binary, "line": line}


def caller(stack: list[tuple[str, int]], written: float) -> dict[str, object] | None:
    """The first with a line, or else the first with a name. `written` is the stack's time."""
    found = list(_callers(stack, written))
    return next((each for each in found if each["line"]), next(iter(found), None))

"""Places and threads, as reports write them."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from nvshim.support.demangle import demangle

VERBS = {"load": "read", "store": "write", "atomic": "atomic update"}


def where(file: str, line: int) -> str:
    return f"{file.removeprefix(f'{Path.cwd()}/')}:{line}" if line else "unknown"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def thread_of(access: Mapping[str, Any]) -> str:
    block, thread = (",".join(map(str, access[part])) for part in ("block", "thread"))
    return f"thread {thread} of block {block}"


def callers(access: Mapping[str, Any]) -> Iterator[str]:
    for (_, _, callee), (file, line, _) in pairwise(access["inlining"]):
        yield f"in {demangle(callee)}, called at {where(file, line)}"

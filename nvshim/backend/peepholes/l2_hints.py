"""Has a miss in L2 fetch 256 bytes, where a warp asks for less and the rest is needed soon.

This works on PTX, since LLVM IR cannot say it. It is a hint, which changes no result.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from nvshim.config.unit import CodeOptions
from nvshim.toolkit.architectures import architecture

_KERNEL = re.compile(r"^(?:\.\w+ )?\.entry .*?^}$", re.MULTILINE | re.DOTALL)
_LOAD = re.compile(
    r"^(?P<head>\tld\.global(?:\.nc)?)(?:\.v(?P<lanes>\d))?\.[bfsu](?P<bits>\d+)\s[^[]*"
    r"\[(?P<base>%\w+)(?:\+(?P<offset>-?\d+))?\];",
    re.MULTILINE,
)
_STEP = re.compile(r"^\t([a-z][\w.:]*)\s+(\{[^}]*\}|%\w+),([^;]*);", re.MULTILINE)
_REGISTER = re.compile(r"%(?:tid\.[xyz]|[a-z]+\d+)")
_JUMP = re.compile(r"^(?P<label>\$\w+):|\bbra(?:\.uni)?\s+(?P<target>\$\w+);", re.MULTILINE)
_READS_DATA = ("ld.global", "ld.shared", "ld.local", "ld.b", "ld.v", "atom", "tex", "shfl")
_DATA = "data"


def fetch_whole_lines(text: str, options: CodeOptions) -> str:
    if not architecture(options.sm).gains_from_prefetch:
        return text
    return _KERNEL.sub(lambda kernel: _with_hints(kernel[0]), text)


def _with_hints(kernel: str) -> str:
    loads = list(_LOAD.finditer(kernel))
    chosen = _walking(kernel, loads)
    if not chosen and not (loads and "%tid.z" in kernel):
        return kernel
    users = _users(kernel)
    # A block of three dimensions has short rows, which the next block continues.
    bases = (_reached("%tid.z", users) | chosen) & _reached("%tid.x", users)
    bases -= _reached(_DATA, users)

    def hinted(load: re.Match[str]) -> str:
        return load[0].replace(load["head"], load["head"] + ".L2::256B" * (load["base"] in bases))

    return _LOAD.sub(hinted, kernel)


def _walking(kernel: str, loads: Iterable[re.Match[str]]) -> set[str]:
    """The addresses from which a round of a loop reads neighbouring elements."""
    labels: dict[str, int] = {}
    loops = []
    for jump in _JUMP.finditer(kernel):
        if jump["label"]:
            labels[jump["label"]] = jump.start()
        elif jump["target"] in labels:
            loops.append(range(labels[jump["target"]], jump.start()))
    starts, ends = set(), set()
    for load in loads:
        if any(load.start() in loop for loop in loops):
            offset, size = (
                int(load["offset"] or 0),
                int(load["lanes"] or 1) * int(load["bits"]) // 8,
            )
            starts.add((load["base"], offset))
            ends.add((load["base"], offset + size))
    return {base for base, _ in starts & ends}


def _users(kernel: str) -> dict[str, list[str]]:
    """For each register, those that are computed from it."""
    users = defaultdict[str, list[str]](list)
    for opcode, results, operands in _STEP.findall(kernel):
        for source in [_DATA] if opcode.startswith(_READS_DATA) else _REGISTER.findall(operands):
            users[source] += _REGISTER.findall(results)
    return users


def _reached(source: str, users: dict[str, list[str]]) -> set[str]:
    found, pending = set[str](), [source]
    while pending:
        fresh = set(users.get(pending.pop(), ())) - found
        found |= fresh
        pending += fresh
    return found

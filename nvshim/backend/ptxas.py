"""Trial runs of ptxas, and the resources that it gives each function."""

import json
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cache
from pathlib import Path

from nvshim.config.unit import CodeOptions
from nvshim.formats.cubin import Cubin
from nvshim.support import process
from nvshim.support.graph import reachable

_INFORMATION = re.compile(r"ptxas info *:.*\n|    \d+ bytes stack frame.*\n")
_ENTRY = re.compile(r"Compiling entry function '([^']+)'")
_FRAME = re.compile(r"properties for (\S+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores")
_USED = re.compile(r"Used (\d+) registers.*")


@dataclass(frozen=True)
class Usage:
    """Of a function with its callees, as far as they are in its unit."""

    registers: int
    stack: int = 0  # bytes, spills included
    spills: int = 0  # bytes stored
    shared: int = 0  # bytes
    barriers: int = 0
    frames: Mapping[str, int] = field(default_factory=dict)  # its own and each callee's


@dataclass(frozen=True)
class Trial:
    succeeded: bool
    usage: dict[str, Usage]  # of kernels, and in relocatable code of device functions too
    messages: str  # warnings and errors
    frames: dict[str, int] = field(default_factory=dict)  # the largest that each function has

    @property
    def figures(self) -> dict[str, Usage]:
        """With all frames: unoptimised, ptxas compiles a callee once and lists it anywhere."""
        return {
            name: replace(each, frames=ChainMap(dict(each.frames), self.frames))
            for name, each in self.usage.items()
        }

    def as_json(self) -> str:
        return json.dumps(astuple(self))

    @staticmethod
    def from_json(text: str) -> "Trial":
        succeeded, usage, messages, frames = json.loads(text)
        return Trial(
            succeeded, {name: Usage(*each) for name, each in usage.items()}, messages, frames
        )


def real_architecture(options: CodeOptions) -> str | None:
    """What the plan assembles for. For a virtual architecture, ptxas only checks the text."""
    return options.ptxas_arch if (options.ptxas_arch or "").startswith("sm_") else None


def flags(options: CodeOptions) -> tuple[str, ...]:
    """The plan's, or what they would be if it assembled this PTX."""
    if options.ptxas_arch is not None:
        return options.ptxas_options
    limit = (f"-maxrregcount={options.max_registers}",) * bool(options.max_registers)
    return ("--compile-only",) * options.relocatable + ("-g",) * options.debug + limit


def assemble(
    ptxas: Path, ptx: Path, cubin: Path, options: CodeOptions, only: Iterable[str] = ()
) -> Trial:
    """Assemble as the plan would. `only` limits the work to some kernels."""
    entries = ",".join(only)
    # One argument may not exceed 128 KB, and relocatable code has no entry list.
    selection = ["-e", entries] if 0 < len(entries) < 100_000 and not options.relocatable else []
    arch = f"-arch={real_architecture(options) or options.arch}"
    result = process.capture([ptxas, arch, *flags(options), "-v", *selection, ptx, "-o", cubin])
    log = (result.stdout + result.stderr).decode(errors="replace")
    usage = read_usage(log) if result.returncode == 0 else {}
    if options.relocatable and result.returncode == 0:
        usage = _as_linked(Cubin(cubin.read_bytes()), usage, log)
    frames = dict(sorted((name, int(frame)) for name, frame, _ in _FRAME.findall(log)))
    return Trial(result.returncode == 0, usage, _INFORMATION.sub("", log).strip(), frames)


def read_usage(log: str) -> dict[str, Usage]:
    """Each kernel's figures, from the output of `ptxas -v`. Its callees' follow its own."""
    _, *parts = _ENTRY.split(log)
    kernels = {}
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        functions = _FRAME.findall(text)
        frames = {function: int(frame) for function, frame, _ in functions}
        if name in frames and (used := _USED.search(text)):
            kernels[name] = Usage(
                registers=int(used[1]),
                stack=_figure(used[0], "bytes cumulative stack") or frames[name],
                spills=sum(int(spills) for _, _, spills in functions),
                shared=_figure(used[0], "bytes smem"),
                barriers=_figure(used[0], "barriers"),
                frames=frames,
            )
    return kernels


def _figure(line: str, unit: str) -> int:
    found = re.search(rf"(\d+) {unit}", line)
    return int(found[1]) if found else 0


def _as_linked(cubin: Cubin, kernels: dict[str, Usage], log: str) -> dict[str, Usage]:
    """nvlink gives a function the most registers of any callee, ptxas's own routines included."""
    functions = cubin.functions
    spills = {name: int(stored) for name, _, stored in _FRAME.findall(log)}
    closure = cache(lambda name: reachable([name], lambda each: functions[each].callees))
    stacks: dict[str, int] = {}
    for name in sorted(functions, key=lambda each: len(closure(each))):  # callees come first
        deepest = max((stacks.get(each, 0) for each in functions[name].callees), default=0)
        stacks[name] = functions[name].frame + deepest
    return {
        name: replace(
            kernels.get(name, Usage(0)),
            registers=max(functions[each].registers for each in closure(name)),
            stack=stacks[name],
            spills=sum(spills.get(each, 0) for each in closure(name)),
            frames={each: functions[each].frame for each in closure(name)},
        )
        for name in functions
    }

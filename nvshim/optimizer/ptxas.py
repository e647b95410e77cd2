"""Trial runs of ptxas, and what a kernel's registers mean for the threads that fit."""

import json
import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

from nvshim import process
from nvshim.unit import CodeOptions

_INFORMATION = re.compile(r"ptxas info *:.*\n|    \d+ bytes stack frame.*\n")
_ENTRY = re.compile(r"Compiling entry function '([^']+)'")
_FRAME = re.compile(r"(\d+) bytes stack frame, (\d+) bytes spill stores")
_REGISTERS = re.compile(r"Used (\d+) registers")
_STACK = re.compile(r"(\d+) bytes cumulative stack size")

# Each of a multiprocessor's four partitions has 512 registers for a lane, handed out in eights.
_PARTITIONS, _LANE_REGISTERS, _GRANULE = 4, 512, 8
MOST_REGISTERS = 255
WARPS_IN_BLOCK = 32


@dataclass(frozen=True)
class Usage:
    registers: int
    stack: int = 0  # bytes, spills included
    spills: int = 0  # bytes stored

    @property
    def warps(self) -> int:
        """How many warps the registers of one multiprocessor can hold."""
        rounded = -(-max(self.registers, 32) // _GRANULE) * _GRANULE
        return _PARTITIONS * (_LANE_REGISTERS // rounded)


def registers_for(warps: int) -> int:
    """The most registers with which so many warps fit."""
    return min(_LANE_REGISTERS // (warps // _PARTITIONS) // _GRANULE * _GRANULE, MOST_REGISTERS)


@dataclass(frozen=True)
class Trial:
    succeeded: bool
    kernels: dict[str, Usage]
    messages: str  # warnings and errors

    def as_json(self) -> str:
        return json.dumps(astuple(self))

    @staticmethod
    def from_json(text: str) -> "Trial":
        succeeded, kernels, messages = json.loads(text)
        return Trial(succeeded, {name: Usage(*each) for name, each in kernels.items()}, messages)


def real_architecture(options: CodeOptions) -> str | None:
    """What the plan assembles for. For a virtual architecture, ptxas only checks the text."""
    return options.ptxas_arch if (options.ptxas_arch or "").startswith("sm_") else None


def assemble(
    ptxas: Path, ptx: Path, cubin: Path, options: CodeOptions, only: Iterable[str] = ()
) -> Trial:
    """Assemble as the plan would. `only` limits the work to some kernels."""
    entries = ",".join(only)
    # One argument may not exceed 128 KB, and relocatable code has no entry list.
    selection = ["-e", entries] if 0 < len(entries) < 100_000 and not options.relocatable else []
    flags = options.ptxas_options
    if options.ptxas_arch is None:
        flags = ("--compile-only",) * options.relocatable + ("-g",) * options.debug
        flags += (f"-maxrregcount={options.max_registers}",) * bool(options.max_registers)
    arch = f"-arch={real_architecture(options) or options.arch}"
    result = process.capture([ptxas, arch, *flags, "-v", *selection, ptx, "-o", cubin])
    log = (result.stdout + result.stderr).decode(errors="replace")
    return Trial(result.returncode == 0, read_usage(log), _INFORMATION.sub("", log).strip())


def read_usage(log: str) -> dict[str, Usage]:
    """Each kernel's figures, from the output of `ptxas -v`."""
    _, *parts = _ENTRY.split(log)
    kernels = {}
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        frame = _FRAME.search(text)
        registers, whole_stack = _REGISTERS.search(text), _STACK.search(text)
        if frame and registers:
            stack = int((whole_stack or frame)[1])
            kernels[name] = Usage(int(registers[1]), stack, int(frame[2]))
    return kernels

"""`pass=count`: executions, floating-point operations and bytes, for each kernel and line.

The device only counts blocks. The buffer's description says what each line's figures are in terms
of those counters, and `nvshim report` does the sums.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from math import gcd
from pathlib import Path

import nvshim
from nvshim import Access, AddressSpace, Block, Instruction, Value
from nvshim.instrument.tools.arithmetic import flops
from nvshim.instrument.tools.counters import Counters, Sum

_LINE_BYTES = 128  # shards do not share cache lines
_RUN_TIME_SPACES = ("shared", "local", "constant")


@dataclass
class _Line:
    figures: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    # For each inlined call, how often each of the line's operations ran, over all its copies.
    runs: defaultdict[Hashable, defaultdict[Hashable, Counter[int]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Counter))
    )
    blocks: list[Sum] = field(default_factory=list)

    def describe(self) -> dict[str, object]:
        runs = [[_terms(run) for run in call.values()] for call in self.runs.values()]
        return {
            "executions": [sorted(set(call)) for call in runs or [list(map(_terms, self.blocks))]],
            "figures": {name: _terms(total) for name, total in self.figures.items()},
        }


_Lines = defaultdict[tuple[str, int], _Line]


@nvshim.device_pass(at="frontend")
def count_origins(module: nvshim.Module) -> None:
    module.track_origins()


@nvshim.device_pass(at="optimized")
def count(module: nvshim.Module) -> None:
    module.link(Path(__file__).with_suffix(".ll"))
    plans: list[Counters] = []
    rows = []
    size = 0
    for function, kernel in module.separate_kernels().items():
        plans.append(counters := Counters(function, size))
        lines: _Lines = defaultdict(_Line)
        for label, runs in counters.count_blocks().items():
            _read_block(counters.blocks[label], runs, lines, module.frontend == "source")
            for access in counters.blocks[label].accesses():
                _read_access(access, label, runs, lines[access.file, access.line], counters)
        size += len(counters.probes)
        name = (kernel or function).name
        rows += [
            {"kernel": name, "file": file, "line": number, **line.describe()}
            for (file, number), line in lines.items()
        ]
    if not plans:
        return
    stride = -(-8 * size // _LINE_BYTES) * _LINE_BYTES
    shards = 128 if size <= 512 else 16
    description = {"version": 1, "stride": stride, "lines": rows}
    buffer = module.result_buffer("count", stride * shards, description)
    summing = "redux" if int(module.arch[3:].rstrip("af")) >= 80 else "vote"

    def add(position: Instruction, counter: int, amount: Value | None) -> None:
        slot = position.call_before("__nvshim_count_slot", buffer, counter, stride, shards - 1)
        if amount is None:
            position.call_before("__nvshim_count_threads", slot)
        else:
            position.call_before(f"__nvshim_count_{summing}", slot, amount)

    for counters in plans:
        counters.insert(add)


def _read_block(block: Block, runs: Sum, lines: _Lines, numbered: bool) -> None:
    copies: defaultdict[tuple[str, int, Hashable, int], Counter[str]] = defaultdict(Counter)
    places: dict[tuple[str, int], None] = {}
    for instruction in block:
        location = instruction.location
        place = (location.file, location.line) if location else ("", 0)
        if operations := flops(instruction):
            _add(lines[place].figures["flops"], runs, operations)
        frames = instruction.inlining
        if frames or operations or instruction.opcode in ("load", "store"):
            places[place] = None
        if not frames or frames[0] != location:
            continue
        call, number = instruction.origin
        if not numbered and (operations or instruction.opcode in ("load", "store")):
            copies[*place, call, number][instruction.callee or instruction.opcode] += 1
        elif numbered and number and instruction.opcode != "phi":
            copies[*place, call, number][instruction.opcode] += 1
    for place in places:
        lines[place].blocks.append(runs)
    for (file, line, call, number), kinds in copies.items():
        # One operation may have become several. Each copy has the same ones.
        counts = [count for kind, count in kinds.items() if kind != "load"] or kinds.values()
        _add(lines[file, line].runs[call][number], runs, gcd(*counts))


def _read_access(access: Access, label: str, runs: Sum, line: _Line, counters: Counters) -> None:
    size = access.size
    if isinstance(size, int) and not access.is_predicated:
        total, scale = runs, size
    else:
        total, scale = counters.add(label, access.instruction, partial(_bytes, access, None)), 1
    if access.address_space != AddressSpace.GENERIC:
        _add(line.figures[access.address_space.name.lower().partition("_")[0]], total, scale)
        return
    _add(line.figures["global"], total, scale)
    for space in _RUN_TIME_SPACES:
        part = counters.add(label, access.instruction, partial(_bytes, access, space))
        _add(line.figures[space], part, 1)
        _add(line.figures["global"], part, -1)


def _bytes(access: Access, space: str | None) -> Value:
    """What the access moves when it runs, in one address space or in any."""
    counted: Value | bool = access.condition() or True
    plain = access.instruction  # whose calls do not depend on the access's condition
    size = plain.call_before("__nvshim_count_if", counted, access.size)
    if space is None:
        return size
    inside = plain.call_before(f"__nvshim_count_is_{space}", access.address)
    return plain.call_before("__nvshim_count_if", inside, size)


def _add(total: Counter[int], runs: Sum, times: int) -> None:
    for counter, weight in runs.items():
        total[counter] += weight * times


def _terms(total: Sum) -> tuple[tuple[int, int], ...]:
    return tuple(sorted(term for term in total.items() if term[1]))

"""`pass=fpcheck`: the source lines that turn finite values into NaN or Inf.

NaN and Inf spread through arithmetic, so a stretch of code needs only its last results tested.
If one is not finite, a cold path looks at each line of the stretch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import nvshim
from nvshim import Block, Instruction, Value
from nvshim.passes.tools.arithmetic import intrinsic
from nvshim.passes.tools.float_flow import LIBRARY, FloatFlow, Number, Site

RECORD_BYTES = 40  # see fpcheck.ll
MAX_SITES = 16  # two bits each in the cold path's mask
MAX_WATCHED = 24  # the values that a stretch keeps alive
_SPREADING = frozenset({"fadd", "fsub", "fmul", "fneg", "fpext", "fptrunc"})
_SPREADING_CALLS = ("fma.f", "fma.v", "fma.rn.f", "fma.rn.d", "fmuladd", "fabs", "sqrt")
_INFINITY = {"half": "0xH7C00", "bfloat": "0xR7F80"}
_SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64", "fp128": "f128"}


@dataclass(frozen=True)
class _Stretch:
    instructions: list[Instruction]
    sites: list[Site]
    end: Instruction  # the test goes before it


@nvshim.device_pass(at="optimized")
def fpcheck(module: nvshim.Module) -> None:
    module.link(Path(__file__).with_suffix(".ll"))
    stretches, rows = [], []
    for function, kernel in module.separate_kernels().items():
        if function.symbol.startswith(LIBRARY) and not function.is_kernel:
            continue
        sites = FloatFlow(function).sites()
        for stretch in (part for block in function.blocks for part in _stretches(block, sites)):
            stretches.append((len(rows), stretch))
            name = (kernel or function).name
            rows += [
                {"kernel": name, "file": s.place[0], "line": s.place[1]} for s in stretch.sites
            ]
    size = RECORD_BYTES * 2 * max(len(rows), 1)
    buffer = module.result_buffer("fpcheck", size, {"version": 1, "sites": rows})
    for first, stretch in stretches:
        tests = [_Tests(stretch.end).any_special(n) for n in _last_results(stretch)]
        cold = stretch.end.branch_before(_Tests(stretch.end).join("or", tests), rare=True)
        for start in range(0, len(stretch.sites), MAX_SITES):
            found = _Tests(cold).findings(stretch.sites[start : start + MAX_SITES])
            cold.call_before("__nvshim_fpcheck_record", buffer, 2 * (first + start), found)


def _stretches(block: Block, sites: dict[Instruction, list[Site]]) -> Iterator[_Stretch]:
    instructions: list[Instruction] = []
    pending: list[Site] = []
    watched: set[str] = set()
    for instruction in block:
        is_call = instruction.opcode == "call" and not (instruction.ptx or intrinsic(instruction))
        is_full = len(watched) >= MAX_WATCHED and instruction.opcode != "phi"
        if pending and (is_full or is_call):
            yield _Stretch(instructions, pending, instruction)
            instructions, pending, watched = [], [], set()
        instructions.append(instruction)
        for site in sites.get(instruction, ()):
            pending.append(site)
            watched.update(number.value.text for number in (site.result, *site.inputs))
    if pending:
        yield _Stretch(instructions, pending, block.terminator)


def _last_results(stretch: _Stretch) -> Iterator[Number]:
    """The results whose NaN or Inf would not show in a later one."""
    results = {n.value.text: n for n in (site.witness or site.result for site in stretch.sites)}
    covered: set[str | None] = set()
    for instruction in reversed(stretch.instructions):
        if instruction.name in results and instruction.name not in covered:
            covered.add(instruction.name)
            yield results[instruction.name]
        spreads = instruction.opcode in _SPREADING or intrinsic(instruction).startswith(
            _SPREADING_CALLS
        )
        if spreads and instruction.name in covered:
            covered.update(operand.text for operand in instruction.operands)


class _Tests:
    """Builds tests of numbers before one instruction."""

    def __init__(self, position: Instruction) -> None:
        self._position = position
        self._insert = position.insert_before
        self._special: dict[Number, Value] = {}

    def findings(self, sites: list[Site]) -> Value:
        """A mask with two bits for each site: it made Inf, it made NaN."""
        bits = []
        for index, site in enumerate(sites):
            made = [self.any_special(number) for number in (site.result, site.witness) if number]
            if site.inputs:
                inherited = self.join("or", list(map(self.any_special, site.inputs)))
                made.append(self._insert(f"xor {inherited}, true", "i1"))
            lanes = self._lanes(site.result)
            nans = [self._insert(f"fcmp uno {lane}, {lane.text}", "i1") for lane in lanes]
            inf_bit, nan_bit = 1 << 2 * index, 2 << 2 * index
            bit = self._insert(
                f"select {self.join('or', nans)}, i32 {nan_bit}, i32 {inf_bit}", "i32"
            )
            bits.append(self._insert(f"select {self.join('and', made)}, {bit}, i32 0", "i32"))
        return self.join("or", bits)

    def any_special(self, number: Number) -> Value:
        if number not in self._special:
            self._special[number] = self.join(
                "or", list(map(self._is_special, self._lanes(number)))
            )
        return self._special[number]

    def join(self, opcode: str, values: list[Value]) -> Value:
        return reduce(lambda a, b: self._insert(f"{opcode} {a}, {b.text}", a.type), values)

    def _is_special(self, lane: Value) -> Value:
        type_ = lane.type.text
        size = self._position.call_before(f"llvm.fabs.{_SUFFIXES[type_]}", lane, result=type_)
        return self._insert(f"fcmp ueq {size}, {_INFINITY.get(type_, '0x7FF0000000000000')}", "i1")

    def _lanes(self, number: Number) -> list[Value]:
        value = Value(number.value.type, number.value.text)
        if value.type.text != number.format:
            value = self._insert(f"bitcast {value} to {number.format}", number.format)
        if value.type.kind != "vector":
            return [value]
        lanes = range(value.type.count)
        return [self._insert(f"extractelement {value}, i32 {i}", value.type.scalar) for i in lanes]

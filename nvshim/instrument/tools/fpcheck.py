"""`pass=fpcheck`: the source lines that turn finite values into NaN or Inf.

NaN and Inf spread through arithmetic, so a stretch of code needs only its last results tested.
If one is not finite, a cold path looks at each line of the stretch.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import nvshim
from nvshim import Block, Instruction, Value
from nvshim.instrument.tools.arithmetic import intrinsic
from nvshim.instrument.tools.float_flow import LIBRARY, FloatFlow, Number, Pool, Site

SITE_BYTES = 80  # see fpcheck.ll
MAX_SITES = 16  # two bits each in the cold path's mask
MAX_WATCHED = 24  # the values that a stretch keeps alive
_SPREADING = frozenset({"fadd", "fsub", "fmul", "fneg", "fpext", "fptrunc"})
_SPREADING_CALLS = ("fma.f", "fma.v", "fma.rn.f", "fma.rn.d", "fmuladd", "fabs", "sqrt")


@dataclass(frozen=True)
class _Stretch:
    instructions: list[Instruction]
    sites: list[Site]
    end: Instruction  # the test goes before it


@nvshim.device_pass(at="optimized")
def fpcheck(module: nvshim.Module) -> None:
    module.link(Path(__file__).with_suffix(".ll"))
    stretches: list[tuple[int, _Stretch]] = []
    pools: list[Pool] = []
    rows: list[dict[str, object]] = []
    functions = module.separate_kernels()
    for function, kernel in functions.items():
        if function.symbol.startswith(LIBRARY) and not function.is_kernel:
            continue
        flow = FloatFlow(function)
        pools += flow.pools
        sites, name = flow.sites(), (kernel or function).name
        for stretch in (part for block in function.blocks for part in _stretches(block, sites)):
            stretches.append((len(rows), stretch))
            rows += [
                {"kernel": name, "file": s.place[0], "line": s.place[1]} for s in stretch.sites
            ]
    if not functions:
        return
    size = SITE_BYTES * max(len(rows), 1)
    buffer = module.result_buffer("fpcheck", size, {"version": 1, "sites": rows})
    pooled: dict[Pool, Value] = {}
    for pool in pools:
        pooled[pool] = _Tests(pool.before, pooled).all_finite(pool.members)
    for first, stretch in stretches:
        hot = _Tests(stretch.end, pooled)
        suspect = hot.negate(hot.all_finite(_last_results(stretch)))
        position = stretch.end.branch_before(suspect, rare=True)
        cold = _Tests(position, pooled, "cold")
        for start in range(0, len(stretch.sites), MAX_SITES):
            found = cold.findings(stretch.sites[start : start + MAX_SITES])
            position.call_before("__nvshim_fpcheck_record", buffer, 2 * (first + start), found)


def _stretches(block: Block, sites: dict[Instruction, list[Site]]) -> Iterator[_Stretch]:
    instructions: list[Instruction] = []
    pending: list[Site] = []
    watched: set[Number] = set()
    for instruction in block:
        is_call = instruction.opcode == "call" and not (instruction.ptx or intrinsic(instruction))
        is_full = len(watched) >= MAX_WATCHED and instruction.opcode != "phi"
        if pending and (is_full or is_call):
            yield _Stretch(instructions, pending, instruction)
            instructions, pending, watched = [], [], set()
        instructions.append(instruction)
        for site in sites.get(instruction, ()):
            pending.append(site)
            watched.update(item for item in (site.result, *site.inputs) if isinstance(item, Number))
    if pending:
        yield _Stretch(instructions, pending, block.terminator)


def _last_results(stretch: _Stretch) -> Iterator[Number]:
    """The results whose NaN or Inf would not show in a later one."""
    results = {n.value.text: n for n in (site.witness or site.result for site in stretch.sites)}
    covered: set[str] = set()
    for instruction in reversed(stretch.instructions):
        name = instruction.name or ""
        if name in results and name not in covered:
            covered.add(name)
            yield results[name]
        if name in covered and _spreads(instruction):
            covered.update(operand.text for operand in instruction.operands)


def _spreads(instruction: Instruction) -> bool:
    return instruction.opcode in _SPREADING or intrinsic(instruction).startswith(_SPREADING_CALLS)


class _Tests:
    """Builds tests of numbers before one instruction."""

    def __init__(self, position: Instruction, pooled: dict[Pool, Value], path: str = "hot") -> None:
        self._path = path
        self._call = position.call_before
        self._insert = position.insert_before
        self._pooled = pooled
        self._finite: dict[Number, Value] = {}

    def findings(self, sites: list[Site]) -> Value:
        """A mask with two bits for each site: it made Inf, it made NaN."""
        return self._join("or", (self._finding(site, index) for index, site in enumerate(sites)))

    def _finding(self, site: Site, index: int) -> Value:
        made = [self.negate(self._is_finite(n)) for n in (site.result, site.witness) if n]
        is_new = self._join("and", [*made, *map(self._is_finite, site.inputs)])
        lanes = self._lanes(site.result)
        is_nan = self._join("or", (self._insert(f"fcmp uno {x}, {x.text}", "i1") for x in lanes))
        bit = self._insert(f"select {is_nan}, i32 {2 << 2 * index}, i32 {1 << 2 * index}", "i32")
        return self._insert(f"select {is_new}, {bit}, i32 0", "i32")

    def all_finite(self, items: Iterable[Number | Pool]) -> Value:
        return self._join("and", map(self._is_finite, items))

    def negate(self, condition: Value) -> Value:
        return self._insert(f"xor {condition}, true", "i1")

    def _is_finite(self, item: Number | Pool) -> Value:
        if isinstance(item, Pool):
            return self._pooled[item]
        if item not in self._finite:
            hook = (
                f"__nvshim_fpcheck_{self._path}_{'double' if 'double' in item.format else 'float'}"
            )
            self._finite[item] = self._join("and", (self._call(hook, x) for x in self._lanes(item)))
        return self._finite[item]

    def _join(self, opcode: str, values: Iterable[Value]) -> Value:
        return reduce(lambda a, b: self._insert(f"{opcode} {a}, {b.text}", a.type), values)

    def _lanes(self, number: Number) -> list[Value]:
        value = number.value.bare
        if value.type.text != number.format:
            value = self._insert(f"bitcast {value} to {number.format}", number.format)
        if value.type.kind != "vector":
            return [value]
        lanes = range(value.type.count)
        return [self._insert(f"extractelement {value}, i32 {i}", value.type.scalar) for i in lanes]

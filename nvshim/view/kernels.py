"""Gathers all that a dump says of each kernel: its route, resources, loops, remarks and code."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial

from nvshim.analysis.selection import Patterns, matches
from nvshim.backend import entries
from nvshim.backend.call_graph import graph_of
from nvshim.config.step_names import CANDIDATE
from nvshim.device.dump import DEVICE, REFERENCE
from nvshim.device.lines import Lines
from nvshim.device.listing import Frame, Listing, Row
from nvshim.formats import ptx
from nvshim.formats.arch import Arch
from nvshim.support.demangle import full_name
from nvshim.support.graph import reachable
from nvshim.toolkit.architectures import architecture
from nvshim.transforms.transform import Remark
from nvshim.view import placing, sass
from nvshim.view.dumps import Dump, Stage
from nvshim.view.flow import Loop, loops_of
from nvshim.view.sass import Assembled, Tools

SASS = {DEVICE: "sass", REFERENCE: "reference.sass"}  # the names of these stages, by their PTX
_WORD = re.compile(r"[\w$.]+")
_NEAR = 3  # lines
_ROUTES = {
    "tuned": "built from its source by the tuned pipeline",
    "lean": "built again with less unrolling",
    "rolled": "built again with its loops left rolled",
    "ptx": "lifted from nvcc's PTX",
    "nvcc": "keeps nvcc's PTX",
}


@dataclass(frozen=True)
class Figures:
    """Of a kernel with its callees. Without ptxas, only the counts of instructions are known."""

    registers: int | None
    stack: int | None
    spills: int | None
    shared: int | None
    occupancy: float | None  # the share of a multiprocessor's warps, at the best size of block
    instructions: int
    counted_in: str  # "sass" or "ptx"
    loops: list[Loop]


@dataclass(frozen=True)
class Kernel:
    """Or a device function that only other units may call."""

    symbol: str
    at: Frame | None
    route: str
    reason: str
    ours: Figures
    nvccs: Figures | None
    remarks: list[Remark]
    stages: list[Stage]  # each with only this kernel's code, its own function first
    estimated: set[str]  # the stages whose lines come from a build that is not much like them

    @property
    def name(self) -> str:
        return full_name(self.symbol)

    @property
    def paired_loops(self) -> list[tuple[Loop | None, Loop | None]]:
        """Ours and nvcc's, in the source's order. A loop's line may be its first or its last."""
        others = dict(enumerate(self.nvccs.loops if self.nvccs else ()))
        twins: dict[int, Loop] = {}
        for slack in (0, _NEAR, *[math.inf] * (len(others) == len(self.ours.loops))):
            for at, ours in enumerate(self.ours.loops):
                near = (number for number, each in others.items() if _is_near(ours, each, slack))
                if at not in twins and (found := next(near, None)) is not None:
                    twins[at] = others.pop(found)
        pairs: list[tuple[Loop | None, Loop | None]]
        pairs = [(each, twins.get(at)) for at, each in enumerate(self.ours.loops)]
        pairs += ((None, each) for each in others.values())
        return sorted(pairs, key=lambda pair: next(each.at or ("", 0) for each in pair if each))


def _is_near(first: Loop, second: Loop, slack: float) -> bool:
    (file, line), (other_file, other_line) = (each.at or ("", 0) for each in (first, second))
    is_level = not slack or first.depth == second.depth
    return file == other_file and abs(line - other_line) <= slack and is_level


@dataclass(frozen=True)
class Unit:
    dump: Dump
    kernels: list[Kernel]
    sources: dict[str, str]
    notes: list[str] = field(default_factory=list)  # what is missing, and why


def study(
    dumps: Sequence[Dump], tools: Tools | None, patterns: Patterns = None, with_ir: bool = True
) -> Iterator[Unit]:
    """In order. Much of the time goes to ptxas and nvdisasm, so several units are read at once."""
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        for start in range(0, len(dumps), batch := 4 * cores):  # which bounds the memory
            work = partial(_unit, tools=tools, patterns=patterns, with_ir=with_ir)
            yield from pool.map(work, dumps[start : start + batch])


def _unit(dump: Dump, tools: Tools | None, patterns: Patterns, with_ir: bool) -> Unit:
    notes: list[str] = []
    stages = list(dump.stages(notes, only_ptx=not with_ir))
    lines = dump.lines(stages, {tools.include} if tools else set(), notes)
    texts = {each.name: each for each in stages if each.name in SASS}
    final = graph_of(texts[DEVICE].text) if DEVICE in texts else None
    if final is None or not (symbols := [s for s in _roots(final.module) if matches(patterns, s)]):
        return Unit(dump, [], {}, notes)
    assembled = _assembled(dump, texts, tools, notes) if tools else {}
    for name, each in assembled.items():
        title = texts[name].title.replace("PTX", "SASS")
        stages += [Stage(SASS[name], title, "sass", each.code)] * bool(each.code)
    reader = _Reader(dump, stages, lines, assembled)
    kernels = [reader.kernel(final.module.functions[each]) for each in symbols]
    if not lines.functions and not dump.source.endswith(".ptx"):
        remedy = "compile with -lineinfo" if dump.frontend == "link" else "dump it again"
        notes.append(f"its code has no source lines; {remedy} to get them")
    return Unit(dump, kernels, lines.sources, list(dict.fromkeys(notes)))


def _roots(module: ptx.Module) -> list[str]:
    kernels = [each.name for each in module.kernels]
    visible = (f for f in module.functions.values() if f.is_defined and f.linkage == "visible")
    return kernels + [each.name for each in visible if not each.is_kernel]


def _assembled(
    dump: Dump, texts: dict[str, Stage], tools: Tools, notes: list[str]
) -> dict[str, Assembled]:
    options = dict.fromkeys(texts, dump.options)
    if dump.options.relocatable and not dump.reference_relocatable:
        flags = tuple(each for each in dump.options.ptxas_options if each != "--compile-only")
        options[REFERENCE] = replace(dump.options, relocatable=False, ptxas_options=flags)
    jobs = {name: (stage.text, options[name]) for name, stage in texts.items()}
    with ThreadPoolExecutor() as pool:  # a unit that keeps nvcc's PTX has only one text
        runs = {job: pool.submit(sass.assemble, *job, tools, notes) for job in {*jobs.values()}}
    return {name: runs[job].result() for name, job in jobs.items()}


class _Reader:
    """Only the functions that the chosen kernels reach are given their lines."""

    def __init__(
        self, dump: Dump, stages: list[Stage], lines: Lines, assembled: dict[str, Assembled]
    ) -> None:
        self._dump, self._lines, self._assembled = dump, lines, assembled
        self._stages = {each.name: each for each in stages}
        self._mentions, self._placed = cache(self._find_mentions), cache(self._place)

    def _find_mentions(self, stage: str, symbol: str) -> list[str]:
        code = self._stages[stage].code
        words = _WORD.findall("\n".join(row.text for row in code[symbol]))
        return [each for each in dict.fromkeys(words) if each in code]

    def _place(self, stage: str, symbol: str) -> float:
        return placing.place_rows(symbol, self._stages[stage].code[symbol], self._lines)

    def kernel(self, function: ptx.Function) -> Kernel:
        symbol, dump, own, estimated = function.name, self._dump, dict[str, Stage](), set()
        is_empty = _size(self._stages[DEVICE].code[symbol]) <= 1
        for name, stage in self._stages.items():
            rows = stage.code.get(symbol)
            if not rows or ("6" <= name < "9" and _size(rows) <= 1 and not is_empty):
                continue  # another build has its code
            reached = reachable([symbol], partial(self._mentions, name))
            own[name] = replace(stage, code={each: stage.code[each] for each in reached}, text="")
            is_placed = stage.language != "sass"
            if is_placed and min(self._placed(name, e) for e in reached) < placing.EXACT_ENOUGH:
                estimated.add(name)
        for name in (name for name in SASS if name in own and SASS[name] in own):
            _inherit_lines(own[SASS[name]].code, own[name].code)
            estimated |= {SASS[name]} if name in estimated else set()
        functions = {name for stage in own.values() for name in stage.code}
        remarks = [each for each in dump.remarks if each.function in functions]
        choice = next(
            (e for e in remarks if (e.transform, e.function) == (CANDIDATE, symbol)), None
        )
        firsts = (row.place[-1] for row in own[DEVICE].code[symbol] if row.place)
        return Kernel(
            symbol,
            (choice.file, choice.line) if choice and choice.file else min(firsts, default=None),
            *_route(dump, symbol, choice),
            ours=self._figures(function, own, DEVICE),
            nvccs=self._figures(function, own, REFERENCE) if REFERENCE in own else None,
            remarks=[each for each in remarks if each.transform != CANDIDATE],
            stages=sorted(
                own.values(), key=lambda each: ("ir", "ptx", "sass").index(each.language)
            ),
            estimated=estimated,
        )

    def _figures(self, function: ptx.Function, stages: dict[str, Stage], name: str) -> Figures:
        stage = stages.get(SASS[name], stages[name])
        loops = [each for item in stage.code.items() for each in loops_of(*item)]
        counts = sum(map(_size, stage.code.values())), stage.language, loops
        usage = self._assembled[name].usage.get(function.name) if self._assembled else None
        if usage is None:
            return Figures(None, None, None, None, None, *counts)
        options = self._dump.options
        gpu = architecture(Arch.parse(options.ptxas_arch or options.arch).sm)
        warps = gpu.resident_warps(usage.registers, entries.block_bound(function), usage.shared)
        occupancy = warps / gpu.warps if function.is_kernel else None
        return Figures(usage.registers, usage.stack, usage.spills, usage.shared, occupancy, *counts)


def _size(rows: Iterable[Row]) -> int:
    return sum(1 for row in rows if row.opcode)


def _inherit_lines(machine_code: Listing, assembled_from: Listing) -> None:
    """ptxas may name any line of a statement that has several."""
    starts, start = {}, Row("")
    for row in (row for rows in assembled_from.values() for row in rows):
        start = row if row.opcode or not row.ptx_line else start
        starts[row.ptx_line] = start
    for row in (row for rows in machine_code.values() for row in rows if row.opcode):
        start = starts.get(row.ptx_line, Row(""))
        row.place, row.ptx_line = start.place, start.ptx_line


def _route(dump: Dump, symbol: str, choice: Remark | None) -> tuple[str, str]:
    """The candidate's name, and a sentence with the reason."""
    name, reason = dump.replaced.get(symbol, (dump.frontend, dump.reason or ""))
    if name in ("source", "link"):
        name = re.split("[: ]", choice.message)[0] if choice else name
    how = _ROUTES.get(name, f"built from its source{f' at {name}' if '=' in name else ''}")
    if dump.frontend == "link" and symbol not in dump.replaced:
        how = how.replace("its source", "the merged IR of a -dlto link")
    return name, f"{how}: {reason}" if reason else how

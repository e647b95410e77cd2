"""What must hold of each function's resources, so that what launches and links under nvcc does.

The subjects are kernels, and in relocatable code the functions that a pointer or another unit may
reach. A cheap test of nvshim's own figures picks those that are compared with nvcc's.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from nvshim.backend import entries, frames
from nvshim.backend.call_graph import INDIRECT, PtxCallGraph, graph_of, own_shared
from nvshim.backend.ptxas import Usage
from nvshim.backend.waiting import Waits
from nvshim.formats import ptx
from nvshim.formats.arch import Arch
from nvshim.pipeline.trials import Job, Trials, Yardstick
from nvshim.support.graph import reachable
from nvshim.toolkit import architectures
from nvshim.toolkit.architectures import LARGEST_GPU, Architecture

_FEWEST_REGISTERS = 24  # ptxas takes no lower limit, and gives no callee fewer
_FREE_REGISTERS = 32  # cost no warp on any architecture
DEFAULT_STACK = 1024
_MOST_LISTED = 1000  # kernels: the time that `ptxas -v` takes to list more grows very fast
_LATER_GPUS = (86, LARGEST_GPU, 100, 120)  # one of each size and generation
_DRIFT = 16  # registers that the same PTX may gain on another architecture


@dataclass(frozen=True)
class Fault:
    reason: str  # with both figures
    limit: int | None = None  # the registers that would put it right
    is_slight: bool = False  # matters only to a caller with an unusually low register limit


@dataclass(frozen=True)
class Verdict:
    faults: dict[str, Fault]
    excess_spills: dict[str, int]  # bytes beyond twice nvcc's


class Judge:
    def __init__(self, job: Job, yardstick: Yardstick, trials: Trials) -> None:
        self._job, self._yardstick, self._native = job, yardstick, trials
        self._others = [
            (Trials(job, yardstick, arch), only_waiting)
            for arch, only_waiting in _other_architectures(job).items()
        ]
        self._is_linked = job.options.relocatable

    def subjects(self, graph: PtxCallGraph) -> list[str]:
        kernels = [each.name for each in graph.module.kernels if each.name not in self._job.kept]
        return kernels + graph.exposed if self._is_linked else kernels

    @cached_property
    def _waits(self) -> Waits | None:
        return Waits(self._yardstick.graph) if self._yardstick.graph else None

    def must_stay_resident(self, kernel: str, graph: PtxCallGraph) -> bool:
        """Asked of nvcc's code, to which no pass has added atomics."""
        is_open = self._is_linked and graph.calls_unknown(kernel) and not self.is_whole_program
        if self._job.cooperative or is_open:
            return True
        theirs = None if self._job.is_link else self._yardstick.graph
        if theirs and self._waits and kernel in theirs.defined:
            return self._waits.may_wait(kernel)
        return Waits(graph).may_wait(kernel)

    def verdict(self, text: str, only: Collection[str] = ()) -> Verdict:
        graph = graph_of(text)
        names = list(only) or self.subjects(graph)
        is_crowded = len(self._job.kept) > _MOST_LISTED
        spares_kept = self._job.kept and (is_crowded or not self._native.may_be_final)
        trial = self._native.assemble(text, names if spares_kept else only)
        if not trial.succeeded:
            return Verdict(dict.fromkeys(names, Fault("ptxas rejects it")), {})
        usage = self._usage(graph, trial.figures, names)
        verdict = self._compare(self._native, graph, usage)
        for other, only_waiting in self._others:
            names = [
                name
                for name, ours in usage.items()
                if self._is_suspect(
                    name, graph, replace(ours, registers=ours.registers + _DRIFT), other
                )
                if not only_waiting or self._waits_itself(name, graph)
            ]
            there = self._usage(graph, other.assemble(text, names).figures, names) if names else {}
            for name, fault in self._compare(other, graph, there).faults.items():
                fault = replace(fault, reason=f"{fault.reason} on {other.arch}")
                verdict.faults[name] = _worst([fault, verdict.faults.get(name, fault)])
        return verdict

    def _waits_itself(self, name: str, graph: PtxCallGraph) -> bool:
        """And not only for all that is known of another unit."""
        is_closed = graph.defined[name].is_kernel and not graph.calls_unknown(name)
        return is_closed and self.must_stay_resident(name, graph)

    def _usage(
        self, graph: PtxCallGraph, measured: dict[str, Usage], names: Collection[str]
    ) -> dict[str, Usage]:
        usage = {name: measured[name] for name in names if name in measured}
        for name, each in usage.items() if self._is_linked else ():
            usage[name] = each = replace(each, shared=_declared_shared(graph, name))
            if INDIRECT in graph.closure(name) and self.is_whole_program:
                targets = [each, *(measured[target] for target in graph.address_taken)]
                usage[name] = replace(
                    each,
                    registers=max(target.registers for target in targets),
                    stack=each.stack + max(target.stack for target in targets),
                )
        return usage

    @property
    def is_whole_program(self) -> bool:
        """Whether nvcc's figures for a kernel cover the functions that it reaches by pointer."""
        return not (self._yardstick.reference and self._yardstick.reference.relocatable)

    def _compare(self, trials: Trials, graph: PtxCallGraph, usage: dict[str, Usage]) -> Verdict:
        suspects = [n for n, ours in usage.items() if self._is_suspect(n, graph, ours, trials)]
        verdict = Verdict({}, {})
        for name, theirs in trials.theirs(suspects).items():
            ours, their_graph = usage[name], self._yardstick.graph
            assert their_graph
            if self._is_linked:
                theirs = replace(theirs, shared=_declared_shared(their_graph, name))
            faults = [
                *self._register_faults(name, graph, ours, theirs, trials.architecture),
                *self._memory_faults(name, graph, ours, their_graph, theirs),
            ]
            if faults:
                verdict.faults[name] = _worst(faults)
            verdict.excess_spills[name] = ours.spills - 2 * theirs.spills
        return verdict

    def _is_suspect(self, name: str, graph: PtxCallGraph, ours: Usage, trials: Trials) -> bool:
        """Whether it would be at fault if nvcc's code needed the least that it could."""
        if ours.stack > DEFAULT_STACK:
            return True
        callees = reachable([name], graph.possible_callees)
        if any(map(ours.frames.get, callees)) and self._is_deep(name, graph):
            return True
        if ours.shared and self._job.is_link:
            if any(each.linkage == "extern" for each in _shared_variables(graph, name)):
                return True
        elif ours.shared and (theirs := self._yardstick.graph) and name in theirs.defined:
            least = sum(each.size for each in _shared_variables(theirs, name))
            if ours.shared > (_declared_shared(theirs, name) if self._is_linked else least):
                return True
        least_usage = Usage(_FEWEST_REGISTERS, shared=ours.shared)
        return any(self._register_faults(name, graph, ours, least_usage, trials.architecture))

    def _is_deep(self, name: str, graph: PtxCallGraph) -> bool:
        """Whether its frames share a stack of a fixed size with a recursion or an `alloca`."""
        if not graph.defined[name].is_kernel:
            return True
        if any("\talloca." in each.text for each in graph.code(name)):
            return True
        return graph.may_recurse(name, graph.calls_unknown(name) and self.is_whole_program)

    def _register_faults(
        self, name: str, graph: PtxCallGraph, ours: Usage, theirs: Usage, chip: Architecture
    ) -> Iterator[Fault]:
        function = graph.defined[name]
        reason = f"{ours.registers} registers against nvcc's {theirs.registers}"
        if not function.is_kernel:  # nvlink compares these with each caller's limit, exactly
            if ours.registers > max(theirs.registers, _FEWEST_REGISTERS):
                yield Fault(reason, is_slight=ours.registers <= _FREE_REGISTERS)
            return
        block = entries.block_bound(function)
        resident = architectures.registers_for(
            chip.resident_warps(theirs.registers, block, theirs.shared)
        )
        launched = architectures.registers_for(
            min(architectures.largest_block(theirs.registers), block)
        )
        if ours.registers > resident and self.must_stay_resident(name, graph):
            yield Fault(reason, resident)
        elif ours.registers > launched:
            yield Fault(reason, launched)
        if ours.barriers > max(theirs.barriers, 1) and self.must_stay_resident(name, graph):
            yield Fault(f"{ours.barriers} barriers against nvcc's {theirs.barriers}")

    def _memory_faults(
        self, name: str, graph: PtxCallGraph, ours: Usage, their_graph: PtxCallGraph, theirs: Usage
    ) -> Iterator[Fault]:
        if ours.shared > theirs.shared:  # a launch may ask for all the rest
            yield Fault(f"{ours.shared} bytes of shared memory against nvcc's {theirs.shared}")
        if self._is_deep(name, graph):
            mine, nvccs = frames.Stack(graph, ours.frames), frames.Stack(their_graph, theirs.frames)
            if reason := frames.excess(name, mine, nvccs, self.is_whole_program):
                yield Fault(reason)
            return
        # The driver makes room for a known stack, but for every thread that could be resident.
        slack = 0 if graph.calls_unknown(name) else theirs.stack // 4
        if ours.stack > max(DEFAULT_STACK, theirs.stack + slack):
            yield Fault(f"{ours.stack} bytes of stack against nvcc's {theirs.stack}")

    def constant_fault(self, graph: PtxCallGraph) -> str | None:
        """The units of a link share one bank. In a whole program, ptxas has checked it."""
        ours = self._is_linked and not self._job.is_link and _constants(graph)
        if ours and (theirs := self._yardstick.graph) and ours > _constants(theirs):
            return f"{ours} bytes of constant memory against nvcc's {_constants(theirs)}"
        return None


def _other_architectures(job: Job) -> dict[str, bool]:
    """Those that the same PTX is assembled for, and whether only waiting kernels are compared.

    The driver compiles shipped PTX anew for a later GPU. The largest asks the most of a kernel, but
    a smaller one loses its warps at other numbers of registers.
    """
    arch, found = Arch.parse(job.options.arch), dict[str, bool]()
    if job.ships_ptx and not arch.suffix:
        found = {f"sm_{sm}": sm != LARGEST_GPU for sm in _LATER_GPUS if sm > arch.sm}
    found |= dict.fromkeys(job.other_archs, False)
    found.pop(job.options.ptxas_arch or "", None)
    return found


def _worst(faults: list[Fault]) -> Fault:
    limit = min((each.limit for each in faults if each.limit), default=None)
    return replace(min(faults, key=lambda each: each.is_slight), limit=limit)


def _shared_variables(graph: PtxCallGraph, name: str) -> list[ptx.Variable]:
    variables = [
        *graph.variables(name),
        *(v for each in graph.code(name) for v in own_shared(each)),
    ]
    return [each for each in variables if each.space == "shared"]


def _declared_shared(graph: PtxCallGraph, name: str) -> int:
    """Stands in for the layout of relocatable code, which only nvlink makes."""
    return sum(each.size + -each.size % each.align for each in _shared_variables(graph, name))


def _constants(graph: PtxCallGraph) -> int:
    variables = graph.module.variables.values()
    return sum(
        each.size for each in variables if each.space == "const" and each.linkage != "extern"
    )

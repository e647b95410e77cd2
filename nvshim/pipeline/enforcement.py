"""Puts right each function that breaks a guarantee: by a register limit, or with another body."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nvshim.backend import entries
from nvshim.backend.call_graph import INDIRECT, PtxCallGraph, graph_of
from nvshim.backend.grafting import Donor
from nvshim.formats import ptx
from nvshim.pipeline import distrust, optimize
from nvshim.pipeline.candidates import LIFTED, NVCC, Candidate, Origin, candidates
from nvshim.pipeline.guarantees import Fault, Judge
from nvshim.pipeline.trials import Job, Yardstick
from nvshim.support.demangle import demangle
from nvshim.support.errors import Unsupported, report
from nvshim.support.graph import reachable

_OWN = "own"
_TOLERABLE_SPILLS = 128  # bytes beyond twice nvcc's


@dataclass(frozen=True)
class Finished:
    ptx: str
    origins: Mapping[str, Origin] = field(default_factory=dict)  # by symbol


@dataclass(frozen=True)
class _Choice:
    candidate: str
    limit: int | None = None
    excess_spills: int = 0


def final_form(text: str, job: Job) -> str:
    """Made last, since kernels from different pipelines must share one table."""
    return optimize.pool(text, job.options, job.journal) if job.is_tuned else text


def with_private_callees(text: str, job: Job, yardstick: Yardstick) -> str:
    """ptxas holds a kernel's static callees to its limit, and refuses others that exceed it."""
    graph = graph_of(text)
    if not job.options.relocatable or job.options.debug:
        return text
    limited = [
        each.name
        for each in graph.module.kernels
        if entries.has_limits(each) and not set(graph.closure(each.name)).isdisjoint(graph.exposed)
    ]
    if not limited:
        return text
    donor = Donor(text, text, _replaceable(yardstick))
    return donor.graft(filter(donor.offers, limited))


def _replaceable(yardstick: Yardstick) -> set[str]:
    """Weak functions that nvcc neither inlined nor copied, as another unit may override them."""
    if (graph := yardstick.graph) is None:
        return set()
    weak = {name for name, each in graph.defined.items() if each.linkage == "weak"}
    return weak and {callee for name in graph.defined for callee in graph.calls(name)} & weak


class Enforcer:
    def __init__(self, text: str, job: Job, yardstick: Yardstick, judge: Judge) -> None:
        self._text, self._job, self._yardstick, self._judge = text, job, yardstick, judge
        self._graph = graph_of(text)
        self._donors: dict[str, str] = {}

    def finish(self) -> Finished:
        """Raises Unsupported if only another route for the whole unit can keep the guarantees."""
        job = self._job
        text = self._with_kept(final_form(self._text, job))
        faults = self._judge.verdict(text).faults | self._distrusted
        first_faults: dict[str, Fault] = {}
        choices: dict[str, _Choice] = {}
        while faults.keys() - first_faults.keys():  # a callee's new body may put a caller at fault
            first_faults = faults | first_faults
            choices = self._choose(first_faults)
            # No other build has a pass's changes, so at least have the kernel launch.
            for name in (first_faults.keys() - choices.keys()).intersection(job.changed()):
                if (limit := first_faults[name].limit) and self._takes_limit(self._graph, name):
                    choices[name] = _Choice(_OWN, limit)
            text = self._with_kept(self._build(choices))
            faults = self._judge.verdict(text).faults
            faults |= {n: fault for n, fault in self._distrusted.items() if n not in choices}
        reasons = {name: fault.reason for name, fault in first_faults.items()}
        origins = {
            name: Origin(each.candidate, reasons.get(name, "it shares callees through pointers"))
            for name, each in choices.items()
            if each.candidate != _OWN
        }
        complaints = {
            name: f"{demangle(name)} has {fault.reason}" for name, fault in faults.items()
        }
        if reason := self._judge.constant_fault(graph_of(text) if job.kept else self._graph):
            complaints[""] = f"it has {reason}"
        if complaints and not self._job.changed() and (job.may_refuse or not job.is_link):
            return self._give_up(_summary(list(complaints.values())))
        if serious := [v for k, v in complaints.items() if not (k and faults[k].is_slight)]:
            is_arithmetic = not self._distrusted.keys().isdisjoint(faults)
            risk = "differ from nvcc's build" if is_arithmetic else "fail to launch or link"
            self._report("warning", f"may {risk}: {_summary(serious)}")
        kept = [f"{demangle(n)} ({o.reason})" for n, o in origins.items() if o.candidate == NVCC]
        if kept and self._job.settings.frontend != "auto":
            self._report("note", f"uses nvcc's PTX for {_summary(kept)}")
        return Finished(text, origins | self._kept)

    @property
    def _kept(self) -> dict[str, Origin]:
        return {name: Origin(NVCC, reason) for name, reason in self._job.kept.items()}

    def _with_kept(self, text: str) -> str:
        """They come last, so that no other trial assembles them."""
        if not (kept := self._job.kept):
            return text
        donor = Donor(text, self._yardstick.text)
        if misfit := next((name for name in kept if not donor.offers(name)), None):
            raise Unsupported(
                f"nvcc's code for {demangle(misfit)[:80]} does not fit beside its own"
            )
        return donor.graft(kept)

    @cached_property
    def _distrusted(self) -> dict[str, Fault]:
        """The subjects that reach a function whose source may not mean what nvcc made of it."""
        graph, job = self._graph, self._job
        reasons = {} if job.is_link else distrust.reasons(job.frontend_ir or "")
        return {
            name: Fault(reasons[callee])
            for name in (self._judge.subjects(graph) if reasons else ())
            for callee in reachable([name], graph.possible_callees)
            if callee in reasons
        }

    def _report(self, severity: str, message: str) -> None:
        report(severity, f"{self._job.title} {message}")

    def _give_up(self, reason: str) -> Finished:
        if self._job.may_refuse:
            raise Unsupported(reason)
        self._report("note", f"uses nvcc's PTX as it is: {reason}")
        origins = dict.fromkeys(self._judge.subjects(self._graph), Origin(NVCC, reason))
        return Finished(self._yardstick.text, origins | self._kept)

    @cached_property
    def _bound_together(self) -> set[str]:
        """In a whole program, kernels share the functions whose address is taken."""
        if not self._judge.is_whole_program:
            return set()
        graph, shared = self._graph, {INDIRECT, *self._graph.address_taken}
        return {k.name for k in graph.module.kernels if shared.intersection(graph.closure(k.name))}

    def _donor(self, text: str, donor: str) -> Donor:
        shared = self._graph.address_taken if self._judge.is_whole_program else ()
        return Donor(text, donor, {*_replaceable(self._yardstick), *shared})

    def _choose(self, faults: Mapping[str, Fault]) -> dict[str, _Choice]:
        """For each, the first candidate that holds without many spills, or else the least bad."""
        pending, best = set(faults), dict[str, _Choice]()
        if pending & self._bound_together:
            pending |= self._bound_together
        trusted = (LIFTED, NVCC) if self._job.options.fast_compile == "0" else (NVCC,)
        for candidate in self._candidates():
            names = set(pending)
            if candidate.name == NVCC and self._job.settings.frontend != "auto":
                names -= best.keys()
            if candidate.name not in trusted and names & self._distrusted.keys():
                is_bound = not self._bound_together.isdisjoint(self._distrusted)
                names -= {*self._distrusted, *(self._bound_together if is_bound else ())}
            for name, choice in self._attempt(candidate, names).items():
                if name not in best or choice.excess_spills < best[name].excess_spills:
                    best[name] = choice
                if choice.excess_spills <= _TOLERABLE_SPILLS:
                    pending.remove(name)
        return best

    def _candidates(self) -> Iterator[Candidate]:
        job = self._job
        yield Candidate(_OWN, lambda _: self._text, frozenset)
        if not job.options.debug:  # whose variables are described for the whole file
            yield from candidates(job)
            yield Candidate(NVCC, lambda _: self._yardstick.text, job.changed)

    def _attempt(self, candidate: Candidate, names: set[str]) -> dict[str, _Choice]:
        """The choices that hold."""
        if not (names := self._offered(candidate, names)):
            return {}
        choices = dict.fromkeys(names, _Choice(candidate.name))
        text = self._build(choices)
        verdict = self._judge.verdict(text, names)
        limits = {
            name: _Choice(candidate.name, fault.limit)
            for name, fault in verdict.faults.items()
            if fault.limit and self._takes_limit(graph_of(text), name)
        }
        if limits:
            choices |= limits
            verdict = self._judge.verdict(self._build(choices), names)
        together = names & self._bound_together
        spills = verdict.excess_spills
        spills |= dict.fromkeys(together, max((spills.get(n, 0) for n in together), default=0))
        failed = verdict.faults.keys() | (together if together & verdict.faults.keys() else ())
        return {
            name: _Choice(candidate.name, choices[name].limit, spills.get(name, 0))
            for name in names - failed
        }

    def _takes_limit(self, graph: PtxCallGraph, kernel: str) -> bool:
        """A limit makes nvlink refuse the callees that ptxas could not hold to it."""
        is_closed = set(graph.closure(kernel)) <= graph.defined.keys() - graph.exposed
        return is_closed or not self._job.options.relocatable

    def _offered(self, candidate: Candidate, names: set[str]) -> set[str]:
        graph = self._graph
        if candidate.name == _OWN:
            self._donors[_OWN] = self._text
            return {name for name in names if graph.defined[name].is_kernel}
        if names:
            names = self._complete(names, self._with_targets(names) - set(candidate.lacks()))
        if not names:
            return names
        kernels = {each.name for each in graph.module.kernels}
        # Emptying the other kernels would hide what they share with callees that outlive a graft.
        is_open = not names <= kernels or any(map(graph.calls_unknown, names))
        is_open |= not names.isdisjoint(self._bound_together)
        if not (text := candidate.build(kernels if is_open else names)):
            return set()
        self._donors[candidate.name] = text
        try:
            donor = self._donor(self._text, text)
            absent = set(graph.address_taken) - graph_of(text).defined.keys() - names
            offered = set(filter(donor.offers, self._with_targets(names)))
        except ptx.PtxError:  # a .ptx input may be laid out in any way
            return set()
        return self._complete(names, offered | absent)

    def _with_targets(self, names: Collection[str]) -> set[str]:
        is_bound = not self._bound_together.isdisjoint(names)
        return {*names, *(self._graph.address_taken if is_bound else ())}

    def _complete(self, names: set[str], available: set[str]) -> set[str]:
        """Those that are available, with all that must be replaced together with them."""
        together = names & self._bound_together
        return (names & available) - (
            set() if self._with_targets(together) <= available else together
        )

    def _build(self, choices: Mapping[str, _Choice]) -> str:
        job, text = self._job, self._text
        for candidate in self._donors:
            if candidate != NVCC:
                text = self._graft(text, candidate, choices)
        text = self._graft(final_form(text, job), NVCC, choices)  # which must stay as it is
        limits = {name: each.limit for name, each in choices.items() if each.limit}
        return entries.with_register_limits(text, limits)

    def _graft(self, text: str, candidate: str, choices: Mapping[str, _Choice]) -> str:
        names = {name for name, each in choices.items() if each.candidate == candidate}
        if candidate != _OWN:
            names = self._with_targets(names)
        elif self._job.options.relocatable and not self._job.options.debug:
            names = set(filter(self._graph.calls, names))  # so that a limit binds only its own
        else:
            names = set()
        if not names:
            return text
        donor = self._donor(text, self._donors[candidate])
        return donor.graft(filter(donor.offers, names))


def _summary(items: list[str]) -> str:
    return items[0] + (f", and {len(items) - 1} more" if items[1:] else "")

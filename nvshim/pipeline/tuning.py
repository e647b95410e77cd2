"""Optimised IR to final PTX: tuned by trial runs of ptxas, then held to the guarantees."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from nvshim.analysis import selection
from nvshim.backend import entries
from nvshim.backend.call_graph import graph_of
from nvshim.backend.grafting import Donor
from nvshim.backend.ptxas import Usage
from nvshim.config.step_names import CANDIDATE
from nvshim.config.tuning_file import Recipe
from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.ir.model import Module
from nvshim.pipeline import keeping, levels
from nvshim.pipeline.candidates import LEAN, LIFTED, NVCC, Origin, candidates
from nvshim.pipeline.enforcement import Enforcer, Finished, final_form, with_private_callees
from nvshim.pipeline.guarantees import Judge
from nvshim.pipeline.lists import LIMIT, POOL, RETRY
from nvshim.pipeline.trials import Job, Trials, Yardstick
from nvshim.support.errors import Unsupported, one_line
from nvshim.toolkit import architectures
from nvshim.toolkit.architectures import largest_block
from nvshim.transforms.transform import Remark, Step

_BATCH_LOADS, _BATCH_FROM, _BATCH_REGISTERS = 8, 40, 64
# A limit, and the most registers that may be squeezed into it. Full occupancy is one more.
_CLIFFS = ((64, 80), (128, 160))
_STEP = 8
_LONGEST_TRIAL = 10_000  # statements of PTX: ptxas takes many seconds to squeeze a longer kernel
_PTXAS_AIM = 32  # registers
_STACK_SLACK = 16


def finish(ir: str, job: Job) -> Finished:
    """Raises Unsupported if ptxas rejects the result and accepts nvcc's PTX, or if only another
    route for the whole unit can keep the guarantees."""
    yardstick = Yardstick(job)
    trials = Trials(job, yardstick)
    judge = Judge(job, yardstick, trials)
    text = levels.emit_each(ir, job)
    text, chosen = _as_tuned(with_private_callees(text, job, yardstick), job)
    own = judge.subjects(graph_of(text)) if job.kept else ()  # even an empty kernel takes time
    trial = trials.assemble(final_form(text, job), own)
    if not trial.succeeded:
        if trials.assemble_reference().succeeded:
            errors = [line for line in trial.messages.split("\n") if "warning" not in line]
            raise Unsupported(f"ptxas rejects its code: {' '.join(errors[0].split())[-300:]}")
        return Finished(text)
    tuner = _Tuner(text, trial.usage, job, trials, judge)
    if job.is_tuned:
        if job.may_retry_for_speed:
            tuner.replace_losers()
            job.journal.snapshot(RETRY.name, tuner.text)
        tuner.limit_registers()
        job.journal.snapshot(LIMIT.name, tuner.text)
    if tuner.given_up:
        job = replace(job, kept={**job.kept, **tuner.given_up})
        judge = Judge(job, yardstick, trials)
    finished = Enforcer(tuner.text, job, yardstick, judge).finish()
    trials.keep_cubin(finished.ptx)
    origins = {**chosen, **tuner.origins, **finished.origins}
    if job.settings.records_remarks:
        _forget_replaced(job, origins, finished.origins)
        job.journal.remarks += _candidates(finished.ptx, origins, job, trials)
    return replace(finished, origins=origins)


def _as_tuned(text: str, job: Job) -> tuple[str, dict[str, Origin]]:
    """With the lifted kernels and the register limits that a tuning file asks for."""
    lifted = {name for name, each in job.recipes.items() if each.build == LIFTED}
    lifted -= set(job.changed() if lifted else ())
    builds = (each.build(lifted) for each in candidates(job) if lifted and each.name == LIFTED)
    donors = [Donor(text, each) for each in builds if each]
    lifted = set(filter(donors[0].offers, lifted)) if donors else set()
    limits = {name: each.registers for name, each in job.recipes.items() if each.registers}
    text = entries.with_register_limits(donors[0].graft(lifted) if lifted else text, limits)
    return text, dict.fromkeys(lifted, Origin(LIFTED, "the tuning file says so"))


def _forget_replaced(job: Job, origins: Mapping[str, Origin], late: Collection[str]) -> None:
    """Drops the remarks on code that is not in the result. Some was replaced `late`, once tuned."""
    module = Module.parse(job.frontend_ir or "") if origins else Module()
    gone = selection.exclusive(module, origins.keys())
    kept = {(POOL.name, name) for name, origin in origins.items() if origin.candidate != NVCC}
    kept |= {(step.name, name) for step in (RETRY, LIMIT) for name in origins if name not in late}
    job.journal.remarks[:] = [
        each
        for each in job.journal.remarks
        if each.function not in gone or (each.transform, each.function) in kept
    ]


def _candidates(
    text: str, origins: Mapping[str, Origin], job: Job, trials: Trials
) -> Iterator[Remark]:
    """Which build each kernel comes from, and what it needs beside nvcc's."""
    kernels = [each.name for each in graph_of(text).module.kernels]
    kernels = [name for name in kernels if name not in job.kept]
    ours, theirs = trials.assemble(text, kernels).usage, trials.theirs(kernels)
    yield from (Remark(CANDIDATE, name, f"{NVCC} ({why})") for name, why in job.kept.items())
    for name in dict.fromkeys([*kernels, *(each for each in origins if each not in job.kept)]):
        level = job.journal.levels.get(name, job.level)
        message = f"opt={level}" if level < 3 else LIFTED if job.lifted else "tuned"
        if origin := origins.get(name):
            message = f"{origin.candidate} instead of {message} ({origin.reason})"
        figures = (
            f"{kind} {getattr(ours[name], kind)}"
            + (f" (nvcc {getattr(theirs[name], kind)})" if name in theirs else "")
            for kind in ("registers", "stack", "spills")
        )
        yield Remark(
            CANDIDATE, name, f"{message}: {', '.join(figures)}" if name in ours else message
        )


def _loss(kernel: ptx.Function, ours: Usage, theirs: Usage) -> str | None:
    """Up to 64 registers, overlapped loads are worth more than the warps that they cost."""
    # A kernel that asks for several blocks may have all the registers that this leaves.
    is_free = int(kernel.directives.get("minnctapersm", (1,))[0]) > 1
    if not is_free and largest_block(ours.registers) < largest_block(theirs.registers):
        return f"{ours.registers} registers against nvcc's {theirs.registers}"
    # Spills are no loss where they replace a larger array that nvcc left in memory.
    if ours.stack > theirs.stack + (0 if ours.spills > theirs.spills else _STACK_SLACK):
        return f"{ours.stack} bytes of stack against nvcc's {theirs.stack}"
    return None


class _Tuner:
    def __init__(
        self, text: str, usage: dict[str, Usage], job: Job, trials: Trials, judge: Judge
    ) -> None:
        self.text, self.origins = text, dict[str, Origin]()
        self.given_up: dict[str, str] = {}  # kernels that are to keep nvcc's PTX, and why
        self._usage, self._job, self._trials, self._judge = dict(usage), job, trials, judge
        self._graph = graph_of(text)
        self._kernels = {k.name: k for k in self._graph.module.kernels if k.name in usage}

    def _measure(self, text: str, only: set[str]) -> dict[str, Usage]:
        return self._trials.assemble(final_form(text, self._job), only).usage

    def _is_measured(self, kernel: str) -> bool:
        return self._job.recipes.get(kernel, Recipe()) != Recipe()

    def _remark(self, step: Step, kernel: str, message: str, fired: bool) -> None:
        self._job.journal.remarks.append(Remark(step.name, kernel, message, fired))

    def replace_losers(self) -> None:
        """Rebuilds a kernel that needs more registers or stack than nvcc's.

            80 registers, against nvcc's 64    =>    the first other build that makes do with 64

        A limit alone may do. Or else one pipeline unrolls less and starts fewer loads early, and
        another starts from nvcc's PTX. A unit that is over its budget keeps that PTX as it is.

        Legal because each is a whole build of the same kernel, with the same parameters.
        """
        kernels, usage = self._kernels, self._usage
        suspects = [name for name, each in kernels.items() if _loss(each, usage[name], Usage(0))]
        # nvcc's figures say nothing of a kernel that does other work.
        suspects = [name for name in suspects if name not in self._job.changed()]
        suspects = [name for name in suspects if not self._is_measured(name)]
        theirs = self._trials.theirs(list(filter(self._graph.stands_alone, suspects)))
        losses = {n: why for n in theirs if (why := _loss(kernels[n], usage[n], theirs[n]))}
        losses = {n: losses[n] for n in filter(self._job.journal.wanted(RETRY.name), losses)}
        limits = {
            name: architectures.registers_for(largest_block(theirs[name].registers))
            for name in losses
            if not _has_own_limits(kernels[name], self._job.options)
            if largest_block(theirs[name].registers) > largest_block(architectures.MOST_REGISTERS)
        }

        def held(donor: Donor, names: set[str]) -> str:
            """So that a few registers too many do not lose."""
            wanted = {name: limits[name] for name in names & limits.keys()}
            return entries.with_register_limits(donor.graft(names), wanted)

        self._squeeze(limits, losses, theirs)
        if keeping.is_over_budget(self._job.kept):
            named = self._job.settings.named_kernels
            for name in [each for each in losses if not selection.matches(named, each)]:
                self.given_up[name] = losses.pop(name)
                del usage[name]
        for candidate in candidates(self._job):
            losers = losses.keys() - self.origins.keys()
            if not losers or candidate.name not in (LEAN, LIFTED):
                continue
            if (text := candidate.build(losers)) is None:
                continue
            donor = Donor(self.text, text)
            if offered := set(filter(donor.offers, losers)):
                tried = self._measure(held(donor, offered), offered)
                won = {
                    n for n in offered & tried.keys() if not _loss(kernels[n], tried[n], theirs[n])
                }
                self.text = held(donor, won)
                usage |= {name: tried[name] for name in won}
                self.origins |= {name: Origin(candidate.name, losses[name]) for name in won}
        for name, loss in losses.items():
            is_won = name in self.origins
            outcome = "built again" if is_won else "no other build does better"
            self._remark(RETRY, name, f"{outcome}: it had {loss}", is_won)

    def _squeeze(
        self, limits: Mapping[str, int], losses: dict[str, str], theirs: Mapping[str, Usage]
    ) -> None:
        """Takes out of `losses` the kernels that a limit cures, which so keep their transforms."""
        text = entries.with_register_limits(self.text, limits)
        tried = self._measure(text, set(limits)) if limits else {}
        cured = {
            name: limit
            for name, limit in limits.items()
            if name in tried and not _loss(self._kernels[name], tried[name], theirs[name])
        }
        self.text = entries.with_register_limits(self.text, cured)
        for name, limit in cured.items():
            self._usage[name] = tried[name]
            self._remark(RETRY, name, f"a limit of {limit}: it had {losses.pop(name)}", True)

    def limit_registers(self) -> None:
        """Limits registers where that promises speed.

            .entry k(...)    =>    .entry k(...) .maxnreg 64

        A kernel just above a step of occupancy is squeezed under it, and one whose loop has many
        loads gets room to overlap them. A limit that causes spills is dropped.

        Legal because a limit changes no result, and a kernel with limits of its own is left alone.
        """
        kernels = {
            each.name: each
            for each in graph_of(self.text).module.kernels
            if each.name in self._usage and not _has_own_limits(each, self._job.options)
        }
        wished = {name: limit for name in kernels if (limit := self._speed_limit(kernels[name]))}
        wished = {n: wished[n] for n in filter(self._job.journal.wanted(LIMIT.name), wished)}
        if not wished:
            return
        # A run on the whole unit is the final one too if every limit stays. That is worth a risk
        # only if most of it is needed anyway.
        every = graph_of(self.text).module.kernels
        share = sum(entries.size(each) * (1 if each.name in wished else -1) for each in every)
        only = set(wished) if share < 0 or self._job.kept else set()
        tried, limits = self._measure(entries.with_register_limits(self.text, wished), only), {}
        for name, limit in wished.items():
            before = self._usage[name]
            if flaw := _flaw(kernels[name], limit, before, tried.get(name)):
                self._remark(LIMIT, name, f"no limit of {limit} registers: {flaw}", False)
            else:
                limits[name] = limit
                message = f"a limit of {limit} registers, where it had {before.registers}"
                self._remark(LIMIT, name, message, True)
        self.text = entries.with_register_limits(self.text, limits)

    def _speed_limit(self, kernel: ptx.Function) -> int | None:
        registers, graph = self._usage[kernel.name].registers, self._graph
        if entries.size(kernel) > _LONGEST_TRIAL:
            return None
        full = self._trials.architecture.full_occupancy
        cliffs = ((full, full + _STEP), *_CLIFFS)
        limit = next((limit for limit, most in cliffs if limit < registers <= most), None)
        # Left alone, ptxas aims for 32 registers, and waits for each load before the next.
        loads = registers <= _BATCH_FROM and entries.most_loads_in_a_loop(kernel, _BATCH_LOADS)
        if loads >= _BATCH_LOADS and not entries.reduces_any_block(kernel):
            is_bound = self._judge.must_stay_resident(kernel.name, graph)
            limit = None if is_bound else _BATCH_REGISTERS
        return limit if limit and self._takes_limit(kernel.name) else None

    def _takes_limit(self, kernel: str) -> bool:
        """A limit enlarges the frames of callees, and nvlink rejects those that need more."""
        if self._job.options.relocatable:
            return all(each.startswith("__internal_") for each in self._graph.calls(kernel))
        return not self._graph.may_recurse(kernel, follow_pointers=False)


BY_STEP = {RETRY: _Tuner.replace_losers, LIMIT: _Tuner.limit_registers}


def take(steps: Iterable[Step], text: str, job: Job) -> str:
    """These steps of BY_STEP alone, without the guarantees."""
    yardstick = Yardstick(job)
    trials = Trials(job, yardstick)
    if not (trial := trials.assemble(final_form(text, job))).succeeded:
        raise Unsupported(f"ptxas rejects the code: {one_line(trial.messages)}")
    tuner = _Tuner(text, trial.usage, job, trials, Judge(job, yardstick, trials))
    for step in steps:
        BY_STEP[step](tuner)
    return tuner.text


def _has_own_limits(kernel: ptx.Function, options: CodeOptions) -> bool:
    named = ("maxrregcount", "maxntid", "minnctapersm")
    given = any(each.lstrip("-").startswith(named) for each in options.ptxas_options)
    return given or options.max_registers is not None or entries.has_limits(kernel)


def _flaw(kernel: ptx.Function, limit: int, before: Usage, after: Usage | None) -> str | None:
    """Room for more registers must be put to real use.

    A kernel with barriers may have blocks of 1024 threads, of which only one fits above 32.
    """
    if after is None or after.spills > before.spills:
        return "it would spill" if after else "ptxas refuses it"
    fewest = _BATCH_FROM if entries.has_barrier(kernel) else _PTXAS_AIM
    is_idle = limit > before.registers and after.registers <= fewest
    return "ptxas would not use the room" if is_idle else None

"""`pass=racecheck`: two accesses to one byte, of which one writes, with nothing to order them.

It runs before the optimiser, so it sees the accesses that were written. Most reads need no
shadow: those of shared memory that no write can be in a phase with, and those of allocations that
the launch does not write.
"""

import json
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from zlib import crc32

import nvshim
from nvshim import Access, AddressSpace, Function, Instruction, Value
from nvshim.instrument.tools import phases, sites
from nvshim.instrument.tools.memcheck import allocation_table
from nvshim.instrument.tools.provenance import Provenance, Root
from nvshim.support.errors import NvshimError

_HERE = Path(__file__).parent
_SITES = 2**16
_RESULT_BYTES, _SMALLEST_SHADOW = 32 + 96 * 1024, 256 + 16 * (3 * 4096 + 64 + 512)
_SHARED_WITH_OTHERS = (AddressSpace.GENERIC, AddressSpace.GLOBAL, AddressSpace.SHARED)
_NOT_THE_PROGRAMS = (
    "llvm.",
    "__nv_",
    "__internal_",
    "vprintf",
    "malloc",
    "free",
    "__assertfail",
    "cuda",
)
_WRITES, _NOTES_READS, _IS_BLIND = 1 << 18, 1 << 19, 1 << 20


@dataclass
class _Sites:
    """Numbers follow from the place, so that units which are linked together seldom share one."""

    described: dict[int, str] = field(default_factory=dict)

    def add(self, access: Access, kernel: Function, root: Root) -> int:
        facts = {"access": access.kind, "object": root.name if root.space else None}
        text = json.dumps(sites.describe(access, kernel) | facts)
        if len(self.described) == _SITES:
            raise NvshimError(
                f"the unit has over {_SITES} accesses; choose some kernels with `kernel`"
            )
        number = crc32(text.encode()) % _SITES
        while self.described.setdefault(number, text) != text:
            number = (number + 1) % _SITES
        return number


def _is_call(instruction: Instruction) -> bool:
    """Of a function that may have accesses and barriers of its own."""
    if instruction.opcode != "call" or instruction.is_assembly:
        return False
    return not (instruction.callee or "").startswith(_NOT_THE_PROGRAMS)


class _Plan:
    def __init__(
        self, module: nvshim.Module, function: Function, kernel: Function, found: _Sites
    ) -> None:
        self.function, self.provenance = function, Provenance(module, function)
        self.instructions, entry = function.instructions(), function.blocks[0]
        # An earlier pass may have left the entry none of the program's instructions.
        self.start = next((each for each in entry if each.opcode != "alloca"), entry.terminator)
        rooted = [(each, self.provenance.root(each.base[0])) for each in function.accesses()]
        rooted = [
            (access, root)
            for access, root in rooted
            if access.address_space in _SHARED_WITH_OTHERS
            and root.space in (None, *_SHARED_WITH_OTHERS)
            if not (access.ordering and "mbarrier" in repr(access))
        ]
        self.matrices = [access for access, _ in rooted if sites.is_collective(access)]
        rooted = [pair for pair in rooted if pair[0] not in self.matrices]
        self.writes = [(access, root) for access, root in rooted if access.kind != "load"]
        self.is_closed = function.is_kernel and not any(map(_is_call, self.instructions))
        self._phases = phases.phases(function)
        self._written: dict[Value | None, int] = {}  # the phases in which shared memory is
        for access, root in self.writes:
            if self._may_be_shared(access, root):
                array = root.value if root.size is not None else None
                self._written[array] = self._written.get(array, 0) | self._phases.get(access, 0)
        self.accesses = [
            (access, root, found.add(access, kernel, root))
            for access, root in rooted
            if access.kind != "load" or not self._is_safe_read(access, root)
        ]

    def _may_be_shared(self, access: Access, root: Root) -> bool:
        is_global = AddressSpace.GLOBAL in (access.address_space, root.space)
        return not (is_global or self.provenance.is_argument(root))

    def _is_safe_read(self, access: Access, root: Root) -> bool:
        if not self.is_closed or AddressSpace.SHARED not in (access.address_space, root.space):
            return False
        arrays = (root.value, None) if root.size is not None else self._written
        return not any(self._written.get(each, 0) & self._phases.get(access, 0) for each in arrays)

    def global_writes(self) -> set[Root] | None:
        """The arguments and variables that the launch may write through, if it has no others."""
        roots = {r for a, r in self.writes if AddressSpace.SHARED not in (a.address_space, r.space)}
        is_known = all(
            root.space is not None or self.provenance.is_argument(root) for root in roots
        )
        return roots if self.is_closed and is_known else None


class _Filter:
    """Works out, at the kernel's start, which reads may meet a write."""

    def __init__(self, plan: _Plan, table: Value) -> None:
        self._plan, self._table, self._written = plan, table, plan.global_writes()
        self._start = plan.start
        self._allocations: dict[str, Value] = {}
        self._answers: dict[tuple[str, ...], Value] = {}

    def _early(self, value: Value) -> Value:
        """A copy of an argument's load, and of the steps to its address."""
        made = self._plan.provenance.definitions.get(value.text)
        if made is None:
            return value
        return made.copy_before(self._start, {each: self._early(each) for each in made.operands})

    def _key(self, value: Value) -> str:
        made = self._plan.provenance.definitions.get(value.text)
        return (
            f"{made.opcode} {made.type}({','.join(map(self._key, made.operands))})"
            if made
            else value.text
        )

    def _allocation(self, root: Root) -> Value:
        if (key := self._key(root.value)) not in self._allocations:
            arguments = self._table, self._early(root.value), len(self._allocations)
            self._allocations[key] = self._start.call_before(
                "__nvshim_racecheck_allocation", *arguments
            )
        return self._allocations[key]

    def condition(self, root: Root) -> Value | bool:
        written, is_argument = self._written, self._plan.provenance.is_argument
        if written is None or root in written or root.space == AddressSpace.SHARED:
            return True
        if not (is_argument(root) or root.space == AddressSpace.GLOBAL):
            return True
        if (key := (self._key(root.value),)) not in self._answers:
            build = self._start.before()
            own, tests = self._allocation(root), []
            for other in sorted(written, key=lambda each: each.value.text):
                # A variable is in no allocation, so only a pointer of that kind may lead to it.
                if is_argument(root) or is_argument(other):
                    tests.append(build.compare(own, "==", self._allocation(other)))
            self._answers[key] = reduce(build.or_, tests, build.convert(0, "i1"))
        return self._answers[key]


@nvshim.device_pass(at="frontend")
def racecheck(module: nvshim.Module, shadow: int = 1024) -> None:
    """`shadow` is the most device memory to take, in megabytes."""
    if shadow < 1:
        raise NvshimError(f"shadow is at least 1 megabyte, not {shadow}")
    module.inline_calls()
    found = _Sites()
    plans = [
        _Plan(module, f, kernel or f, found) for f, kernel in module.separate_kernels().items()
    ]
    if not plans:
        return
    module.link(_HERE / "racecheck.cu")
    module.link_host(_HERE / "racecheck.c")
    described = {number: json.loads(text) for number, text in found.described.items()}
    matrices = {(e.file, e.line, "a warp's matrix") for plan in plans for e in plan.matrices}
    description = {
        "version": 1,
        "sites": described,
        "skipped": sorted({*module.left_out, *matrices}),
    }
    results = module.result_buffer("racecheck", _RESULT_BYTES, description)
    cells = module.input_buffer("racecheck_shadow", _SMALLEST_SHADOW, shadow)
    table = allocation_table(module)
    for plan in plans:
        _Instrumenter(plan, cells, results).run(_Filter(plan, table))


class _Instrumenter:
    def __init__(self, plan: _Plan, shadow: Value, results: Value) -> None:
        self._plan, self._shadow, self._results = plan, shadow, results
        self._kinds = {
            each: phases.synchronisation(each)
            for each in plan.instructions
            if each.opcode == "call"
        }
        self._orders = {each: order for each in plan.instructions if (order := each.ordering)}
        # Without a release, nothing is gained by an acquire.
        self._hands_over = not plan.is_closed or any(
            each.releases for each in self._orders.values()
        )
        self._hands_over |= bool({*self._kinds.values()} - {None, "block", "warp"})
        self._thread = plan.function.add_local("<4 x i32>")

    def run(self, reads: _Filter) -> None:
        plan, state = self._plan, (self._shadow, self._thread)
        conditions = [a.kind != "load" or reads.condition(root) for a, root, _ in plan.accesses]
        if not plan.function.is_kernel:
            plan.start.call_before("__nvshim_racecheck_resume", *state)
        for each in plan.instructions:
            if _is_call(each) or (each.opcode == "ret" and not plan.function.is_kernel):
                each.call_before("__nvshim_racecheck_park", *state)
            if _is_call(each):
                each.call_after("__nvshim_racecheck_resume", *state)
            self._synchronise(each)
        has_reads = any(a.kind == "load" or a in self._orders for a, _, _ in plan.accesses)
        is_blind = plan.is_closed and not any(each.name and each.users for each in self._orders)
        facts = _NOTES_READS * (has_reads or not plan.is_closed) | _IS_BLIND * is_blind
        for (access, _, site), condition in zip(plan.accesses, conditions, strict=True):
            order = self._orders.get(access)
            scope = 0 if order is None else 1 if order.scope == "block" else 2
            what = site | scope << 16 | _WRITES * (access.kind != "load") | facts
            arguments = self._shadow, self._results, self._thread, access.address, access.size, what
            when = condition if isinstance(condition, Value) else None
            access.call_before("__nvshim_racecheck_access", *arguments, when=when)

    def _synchronise(self, each: Instruction) -> None:
        kind, order, thread = self._kinds.get(each), self._orders.get(each), self._thread
        if kind in ("group", "arrive", "cluster arrive") or (order and order.releases):
            is_wide = order.scope != "block" if order else kind == "cluster arrive"
            each.call_before("__nvshim_racecheck_release", self._shadow, thread, is_wide)
        is_read = order and not order.is_fence and each.type.text != "void"
        if self._hands_over and (is_read or kind in ("group", "cluster wait")):
            each.call_after("__nvshim_racecheck_acquire", thread)
        if kind == "block":
            each.call_after("__nvshim_racecheck_barrier", self._results, thread, self._hands_over)
        elif kind == "warp":
            lanes = phases.lanes(each) or each.call_after("llvm.nvvm.activemask", result="i32")
            each.call_after("__nvshim_racecheck_warp", thread, lanes, self._hands_over)

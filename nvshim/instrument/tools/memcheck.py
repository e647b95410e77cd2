"""`pass=memcheck`: accesses out of bounds, after a release, or misaligned.

An access is held to the object that its address is derived from, so landing in another does not
hide it. A run of accesses has one test before it, and runs as it was if that passes. Otherwise a
copy of the run tests each access, and reports and skips the bad ones.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Literal

import nvshim
from nvshim import Access, AddressSpace, Block, Builder, Function, Instruction, Value
from nvshim.instrument.tools import nests, sites
from nvshim.instrument.tools.bounds import Bounds, Finder, generic
from nvshim.instrument.tools.provenance import Provenance, Root

_HERE = Path(__file__).parent
TABLE_BYTES = 16 + 16 * 1025
_RECORD_BYTES, _HEAP_BYTES = 96, 16 + 16 * 2**18
_LONGEST_RUN = 400  # instructions
_MOST_ADDRESSES = 6  # in a run, all of which are in registers at once
_UNCHECKED = (AddressSpace.SHARED_CLUSTER, AddressSpace.TENSOR, AddressSpace.PARAM)
_OWN_MEMORY = (AddressSpace.LOCAL, AddressSpace.PARAM)
_ONE_FRAME = "PTX has a function's local arrays as one, so only their outer bounds are checked"


def allocation_table(module: nvshim.Module) -> Value:
    module.link_host(_HERE / "allocations.c")
    return module.input_buffer("allocations", TABLE_BYTES)


@dataclass
class _Sites:
    """Unrolled copies of an access share a record."""

    name: str
    numbers: dict[str, int] = field(default_factory=dict)
    mallocs: list[tuple[str, int]] = field(default_factory=list)
    skipped: set[tuple[str, int, str]] = field(default_factory=set)

    def add(self, instruction: Instruction, kernel: Function, kind: str, root: Root) -> int:
        known = root.space is not None and [root.space.name.lower(), root.name]
        site = sites.describe(instruction, kernel) | {"access": kind, "object": known or None}
        site["malloc"] = root.malloc and [root.malloc.file, root.malloc.line]
        return self.numbers.setdefault(json.dumps(site), len(self.numbers))

    def buffer(self, module: nvshim.Module) -> Value:
        listed = {
            "version": 2,
            "sites": list(map(json.loads, self.numbers)),
            "mallocs": list(dict.fromkeys(self.mallocs)),
        }
        listed["skipped"] = sorted({*module.left_out, *self.skipped})
        return module.result_buffer(self.name, _RECORD_BYTES * len(self.numbers), listed)


@dataclass
class _Check:
    access: Access
    root: Root
    site: int
    space: AddressSpace
    base: Value  # the address, less a constant
    offset: int
    bounds: Bounds | None = None


@dataclass
class _Run:
    """Neighbouring instructions whose addresses can all be worked out before the first."""

    checks: list[_Check]
    early: list[Instruction] = field(default_factory=list)  # that work, in order
    is_grouped: bool = True  # or else it is one instruction, which is tested in place
    passed: Value | None = None


@dataclass(frozen=True)
class _Reporter:
    records: Value
    table: Value

    def guard(self, instruction: Instruction, checks: list[_Check], is_local: bool = False) -> None:
        """Reports each bad access of the instruction, which is then skipped."""
        build, verdicts, reports = instruction.before(), [], []
        accesses = instruction.accesses()
        for check in checks:
            access = next(each for each in accesses if each.kind == check.access.kind)
            assert check.bounds
            address, (start, size) = build.convert(access.address, "i64"), check.bounds
            offset, length = (
                build.sub(address, start),
                build.convert(access.size, "i64", signed=False),
            )
            inside = _fits(build, offset, length, size)
            fine = inside if is_local else _aligned(build, inside, address, access.alignment)
            if not isinstance(access.size, int):
                fine = build.or_(fine, build.compare(length, "==", 0))
            if condition := access.condition():
                fine = build.or_(fine, build.xor(condition, 1))
            # An address that escaped would keep a local array out of registers.
            where = (offset, length, 0, size) if is_local else (address, length, start, size)
            reports.append((build.xor(fine, 1), check.site, where))
            verdicts.append(fine)
        fine = reduce(build.and_, verdicts)
        if sites.is_collective(instruction):
            fine = build.convert(build.call("__nvshim_memcheck_in_all_lanes", fine), "i1")
        for is_bad, site, where in reports:
            place = instruction.branch_before(is_bad, rare=True)
            place.call_before("__nvshim_memcheck_report", self.records, site, self.table, *where)
        instruction.skip_unless(fine)


def _fits(build: Builder, offset: Value, length: Value | int, size: Value) -> Value:
    last = build.sub(size, length)
    return build.and_(build.compare(offset, ">=", 0), build.compare(offset, "<=", last))


def _aligned(build: Builder, holds: Value, address: Value, alignment: int) -> Value:
    if alignment == 1:
        return holds
    low = build.and_(build.convert(address, "i32"), alignment - 1)
    return build.and_(holds, build.compare(low, "==", 0))


def _start(module: nvshim.Module) -> Value:
    module.link(_HERE / "memcheck.cu")
    return allocation_table(module)


def _heap(module: nvshim.Module) -> Value | None:
    """Looking there costs registers, so only units that use the heap do."""
    calls = (each.callee for function in module.functions for each in function.instructions())
    uses_heap = not {"malloc", "free"}.isdisjoint(calls)
    return module.input_buffer("memcheck_heap", _HEAP_BYTES) if uses_heap else None


@nvshim.device_pass(at="frontend")
def memcheck_early(module: nvshim.Module) -> None:
    """Loops are still simple here. The optimiser would delete an access beyond a local array."""
    module.inline_calls()
    heap = _heap(module)
    module.link(_HERE / "memcheck.cu")
    for each in (call for function in module.functions for call in function.instructions()):
        if each.callee == "malloc":
            each.call_after("__nvshim_memcheck_keep", each.value)
        elif each.callee == "free":
            each.call_before("__nvshim_memcheck_keep", each.operands[0])
    for function in module.functions if module.frontend == "source" else ():
        nests.version(module, function, _start(module), heap)
    found, plans = _Sites("memcheck_locals"), []
    for function, kernel in module.separate_kernels().items():
        provenance = Provenance(module, function)
        for access in function.accesses():
            base, offset = access.base
            root = provenance.root(base)
            if root.space in _OWN_MEMORY and not (
                provenance.is_fixed(base) and isinstance(access.size, int)
            ):
                site = found.add(access, kernel or function, access.kind, root)
                plans.append(_Check(access, root, site, AddressSpace.LOCAL, base, offset))
                if module.frontend == "ptx" and root.space == AddressSpace.LOCAL:
                    found.skipped.add((access.file, access.line, _ONE_FRAME))
    if not plans:
        return
    reporter = _Reporter(found.buffer(module), _start(module))
    for check in plans:
        build = check.access.before()
        check.bounds = Bounds(
            *(build.convert(each or 0, "i64") for each in (check.root.value, check.root.size))
        )
        reporter.guard(check.access.instruction, [check], is_local=True)


@nvshim.device_pass(at="optimized")
def memcheck(module: nvshim.Module, pool: Literal["torch"] | None = None) -> None:
    found, plans, heap_calls = _Sites("memcheck"), [], []
    for function, kernel in module.separate_kernels().items():
        provenance = Provenance(module, function)
        blocks = {block.label: block for block in function.blocks}
        planner = _Planner(function, kernel or function, provenance, found)
        runs = [
            run for label in function.control_flow().order for run in planner.runs(blocks[label])
        ]
        plans.append((function, provenance, runs))
        for call in function.instructions():
            if call.callee == "malloc":
                heap_calls.append((call, 0))
                found.mallocs.append((call.file, call.line))
            elif call.callee == "free":
                root = provenance.root(call.operands[0])
                heap_calls.append((call, found.add(call, kernel or function, "free", root)))
    if not plans:
        return
    reporter = _Reporter(found.buffer(module), _start(module))
    if pool:
        module.link_host(_HERE / "torch_pool.cpp")
    heap = _heap(module)
    for function, provenance, runs in plans:
        _instrument(Finder(function, provenance, reporter.table, heap), runs, reporter)
    for call, site in heap_calls:
        if call.callee == "malloc":
            call.call_after("__nvshim_memcheck_allocated", heap, call.value, call.operands[0])
        else:
            arguments = reporter.records, site, reporter.table, heap, call.operands[0]
            may_free = call.call_before("__nvshim_memcheck_freeing", *arguments)
            call.skip_unless(call.before().convert(may_free, "i1"))


@dataclass(frozen=True)
class _Planner:
    function: Function
    kernel: Function
    provenance: Provenance
    sites: _Sites

    def _checks(self, instruction: Instruction) -> Iterator[_Check]:
        for access in () if instruction.is_flagged else instruction.accesses():
            root, space = self.provenance.root(access.base[0]), access.address_space
            base, offset = sites.split_address(self.function, access)
            is_own = root.space in _OWN_MEMORY and self.provenance.is_fixed(base)
            is_unknown = (
                root.space is None
                and not root.choice
                and space in (AddressSpace.LOCAL, AddressSpace.CONSTANT)
            )
            if not (
                is_own or is_unknown or space in _UNCHECKED or root.space == AddressSpace.PARAM
            ):
                site = self.sites.add(access, self.kernel, access.kind, root)
                yield _Check(access, root, site, space, base, offset)

    def runs(self, block: Block) -> Iterator[_Run]:
        run: _Run | None = None
        inside: dict[str, Instruction] = {}  # what has been defined since its start
        for each in block:
            checks = list(self._checks(each))
            is_plain = len(checks) == 1 and isinstance(checks[0].access.size, int)
            is_plain = is_plain and not (
                checks[0].access.is_predicated or sites.is_collective(each)
            )
            if is_plain:
                early = self._needed(checks[0].base, inside) if run else None
                if (
                    run is None
                    or early is None
                    or len(inside) > _LONGEST_RUN
                    or _is_full(run, checks[0])
                ):
                    inside = {}
                    yield (run := _Run(checks))
                else:
                    run.checks += checks
                    run.early += [inside.pop(name) for name in list(inside) if name in early]
            elif checks:
                run = None
                yield _Run(checks, is_grouped=False)
            elif not _may_be_copied(each):
                run = None
            if run and each.name:
                inside[each.name] = each

    def _needed(self, value: Value, inside: dict[str, Instruction]) -> set[str] | None:
        """What must move to have the value before the run. None if something cannot."""
        names, pending = set(), [value.text]
        while pending:
            if (made := inside.get(name := pending.pop())) and name not in names:
                if not (made.is_pure or self.provenance.reads_argument(made)):
                    return None
                names.add(name)
                pending += (each.text for each in made.operands)
        return names


def _is_full(run: _Run, check: _Check) -> bool:
    return len({each.base for each in (*run.checks, check)}) > _MOST_ADDRESSES


def _may_be_copied(instruction: Instruction) -> bool:
    """Threads in the two copies could not meet at a barrier or a shuffle."""
    if instruction.opcode != "call":
        return instruction.opcode != "alloca"
    is_empty = instruction.is_assembly and not instruction.ptx and '""' in repr(instruction)
    return instruction.is_pure or is_empty


def _instrument(finder: Finder, runs: list[_Run], reporter: _Reporter) -> None:
    for run in runs:
        for each in run.early:
            each.move_before(run.checks[0].access)
    for run in runs:
        for check in run.checks:
            check.bounds = finder.of(check.root, run.checks[0].access, check.space)
        if run.is_grouped:
            run.passed = _test(run.checks[0].access.before(), run.checks)
    finder.finish()
    for run in runs:
        first, last = run.checks[0].access.instruction, run.checks[-1].access.instruction
        if run.passed is None:
            reporter.guard(first, run.checks)
            continue
        copies = first.version_through(last, run.passed)
        for check in run.checks:
            reporter.guard(copies[check.access], [check])


def _test(build: Builder, checks: list[_Check]) -> Value:
    """One range for all the accesses at constant distances from one address."""
    groups: dict[Value, list[_Check]] = {}
    for check in checks:
        groups.setdefault(check.base, []).append(check)
    return reduce(build.and_, [_group_test(build, group) for group in groups.values()])


def _group_test(build: Builder, group: list[_Check]) -> Value:
    first = group[0]
    assert first.bounds
    low = min(each.offset for each in group)
    high = max(
        each.offset + (size if isinstance(size := each.access.size, int) else 0) for each in group
    )
    address, start, size = generic(build, first.base, first.space), *first.bounds
    if first.root.space == first.space == AddressSpace.SHARED:  # which takes half the work
        address, start = (
            build.address_in(each, first.space) for each in (first.base, first.root.value)
        )
        size = build.convert(size, "i32")
    address = build.convert(address, start.type)
    holds = _fits(build, build.sub(build.add(address, low), start), high - low, size)
    demands = {(each.access.alignment, each.offset % each.access.alignment) for each in group}
    for alignment, rest in sorted(demands):
        if not any(a > alignment and r % alignment == rest for a, r in demands):
            holds = _aligned(build, holds, build.add(address, rest), alignment)
    return holds

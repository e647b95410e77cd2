"""`pass=memprofile`: wasted sectors, bank conflicts and divergence, for each kernel and line.

It runs last, so it sees the vectors and the copies of loops that really run. Accesses of a block
that lie alike across a warp share the work of measuring, and those of one line share a counter.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, partial, reduce
from pathlib import Path
from typing import NamedTuple, TypeVar

import nvshim
from nvshim import Access, AddressSpace, Block, Function, Instruction, Value
from nvshim.instrument.tools import sites
from nvshim.instrument.tools.counters import Counters
from nvshim.instrument.tools.patterns import Patterns

_HERE = Path(__file__).parent
_SIZES = (1, 2, 4, 8, 16, 32)
_LINE_BYTES, _SHARDS = 128, 128
_NO_ADDRESS = "a matrix or a bulk copy has no address for each thread"
_SECTOR, _BANK = 32, 4
_T = TypeVar("_T")
_SPACES = (AddressSpace.GENERIC, AddressSpace.GLOBAL, AddressSpace.SHARED)


class _Probe(NamedTuple):
    measure: str
    members: list[Instruction]  # each of which has that measure
    insert: Callable[[], Value]  # before the first of them


@nvshim.device_pass(at="final")
def memprofile(module: nvshim.Module) -> None:
    plans: list[Counters] = []
    rows: Counter[tuple[str, str, int, str, int]] = Counter()
    skipped, size = set(), 0
    for function, kernel in module.separate_kernels().items():
        plans.append(counters := Counters(function, size))
        name, patterns = (kernel or function).name, Patterns(function)
        for block in map(counters.blocks.__getitem__, counters.flow.order):
            skipped |= {
                (e.file, e.line, _NO_ADDRESS) for e in block.accesses() if _is_unmeasured(e)
            }
            probes = (
                *_sectors(block, patterns),
                *_conflicts(block, patterns),
                *_branches(function, block),
            )
            order = {each: at for at, each in enumerate(block)}
            for group in _grouped(probes, _lines):
                measure, members, _ = group[0]
                last = max((each.members[0] for each in group), key=order.__getitem__)
                (counter,) = counters.add(block.label, last, partial(_sum, last, group))
                rows.update((name, each.file, each.line, measure, counter) for each in members)
        size += len(counters.probes)
    if not plans:
        return
    module.link(_HERE / "count.ll")
    module.link(_HERE / "memprofile.cu")
    stride = -(-16 * max(size, 1) // _LINE_BYTES) * _LINE_BYTES
    shards = _SHARDS if size <= 1024 else 16
    lines = [[*key, weight] for key, weight in rows.items()]
    description = {
        "version": 1,
        "stride": stride,
        "lines": lines,
        "skipped": sorted({*skipped, *module.left_out}),
    }
    buffer = module.result_buffer("memprofile", stride * shards, description)

    def add(position: Instruction, counter: int, amount: Value | None) -> None:
        slot = position.call_before("__nvshim_count_slot", buffer, 2 * counter, stride, shards - 1)
        position.call_before("__nvshim_memprofile_add", slot, amount)

    for counters in plans:
        counters.insert(add)


def _is_unmeasured(access: Access) -> bool:
    is_simple = access.size in _SIZES and not any(
        word in repr(access) for word in ("matrix", "wmma", "bulk")
    )
    return not is_simple and access.address_space in _SPACES


def _lines(probe: _Probe) -> Hashable:
    return probe.measure, *sorted((each.file, each.line) for each in probe.members)


def _sum(place: Instruction, probes: list[_Probe]) -> Value:
    measures = [each.insert() for each in probes]
    return reduce(place.before().add, measures)


def _grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups = defaultdict[Hashable, list[_T]](list)
    for each in items:
        groups[key(each)].append(each)
    return list(groups.values())


def _alike(block: Block, patterns: Patterns, space: AddressSpace) -> list[list[Access]]:
    def key(access: Access) -> Hashable:
        if access.is_predicated:
            return access
        if access.address_space == AddressSpace.GENERIC:  # each object has a space of its own
            return sites.split_address(patterns.function, access)[0], access.size
        return patterns.of(access.base[0], block), access.size

    wanted = (e for e in block.accesses() if e.address_space in (space, AddressSpace.GENERIC))
    return _grouped((each for each in wanted if not _is_unmeasured(each)), key)


def _phase(patterns: Patterns, period: int, access: Access) -> Hashable:
    """The same for addresses that are known to lie alike within sectors or banks."""
    base, offset = sites.split_address(patterns.function, access)
    return base, offset % period


def _sectors(block: Block, patterns: Patterns) -> Iterator[_Probe]:
    for family in _alike(block, patterns, AddressSpace.GLOBAL):
        groups = _grouped(family, partial(_phase, patterns, _SECTOR))
        shared = cache(partial(_pattern, family[0], may_shift=len(groups) > 1))
        for group in groups:
            yield _Probe(
                "sectors", [e.instruction for e in group], partial(_fetched, group[0], shared)
            )


def _pattern(access: Access, may_shift: bool) -> tuple[Value, ...]:
    is_counted, build = _is_counted(access, AddressSpace.GLOBAL), access.instruction.before()
    lanes = build.call("llvm.nvvm.activemask", result="i32")
    gap = build.call("__nvshim_memprofile_gap", lanes, access.address, is_counted, may_shift)
    return lanes, gap, build.call("__nvshim_memprofile_used", lanes, gap, access.size)


def _fetched(access: Access, pattern: Callable[[], tuple[Value, ...]]) -> Value:
    return access.instruction.call_before("__nvshim_memprofile_sectors", *pattern(), access.address)


def _conflicts(block: Block, patterns: Patterns) -> Iterator[_Probe]:
    for family in _alike(block, patterns, AddressSpace.SHARED):
        is_narrow = family[0].size in (1, 2)
        for group in _grouped(family, partial(_phase, patterns, _BANK)) if is_narrow else [family]:
            yield _Probe("conflicts", [e.instruction for e in group], partial(_rounds, group[0]))


def _rounds(access: Access) -> Value:
    address, build = access.address, access.instruction.before()
    is_counted = _is_counted(access, AddressSpace.SHARED)
    if access.address_space == AddressSpace.SHARED:
        address = build.address_in(address, AddressSpace.SHARED)
    return build.call("__nvshim_memprofile_conflicts", address, access.size, is_counted)


def _is_counted(access: Access, space: AddressSpace) -> Value:
    address, build = access.address, access.instruction.before()
    holds = access.condition() or build.convert(1, "i1")
    if access.address_space != AddressSpace.GENERIC:
        return holds
    test = f"llvm.nvvm.isspacep.{space.name.lower()}"
    return build.and_(holds, build.call(test, build.convert(address, "ptr"), result="i1"))


def _branches(function: Function, block: Block) -> Iterator[_Probe]:
    end = block.terminator
    if end not in block.instructions[-1:] or len(block.successors) < 2 or end.is_synthetic:
        return
    if not function.is_uniform(end.operands[0]):
        yield _Probe("branches", [end], partial(_divergence, end))


def _divergence(end: Instruction) -> Value:
    if end.opcode == "br":
        return end.call_before("__nvshim_memprofile_branch", end.operands[0])
    build, targets = end.before(), list(dict.fromkeys(label for _, label in end.cases))
    target = build.convert(-1, "i32")
    for number, label in end.cases:
        target = build.select(
            build.compare(end.operands[0], "==", number), targets.index(label), target
        )
    return build.call("__nvshim_memprofile_switch", target)

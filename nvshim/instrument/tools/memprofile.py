"""`pass=memprofile`: wasted sectors, bank conflicts and divergence, for each kernel and line.

It runs last, so it sees the vectors and the copies of loops that really run. Accesses at constant
distances from one address have the same pattern, and share one measurement.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path

import nvshim
from nvshim import Access, AddressSpace, Block, Function, Instruction, Value
from nvshim.instrument.tools.counters import Counters

_HERE = Path(__file__).parent
_SIZES = (1, 2, 4, 8, 16, 32)
_LINE_BYTES, _SHARDS = 128, 128
_NO_ADDRESS = "a matrix or a bulk copy has no address for each thread"
_MEASURES = {AddressSpace.GLOBAL: ("sectors", 32), AddressSpace.SHARED: ("conflicts", 4)}

# What is measured, the instructions that it stands for, and what inserts the measurement.
_Probe = tuple[str, list[Instruction], Callable[[], Value]]


@nvshim.device_pass(at="final")
def memprofile(module: nvshim.Module) -> None:
    plans: list[Counters] = []
    rows: Counter[tuple[str, str, int, str, int]] = Counter()
    skipped, size = set(), 0
    for function, kernel in module.separate_kernels().items():
        plans.append(counters := Counters(function, size))
        name = (kernel or function).name
        for block in map(counters.blocks.__getitem__, counters.flow.order):
            skipped |= {
                (e.file, e.line, _NO_ADDRESS) for e in block.accesses() if _is_unmeasured(e)
            }
            for measure, members, amount in (
                *_accesses(function, block),
                *_branches(function, block),
            ):
                (counter,) = counters.add(block.label, members[0], amount)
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
    return not is_simple and access.address_space in (AddressSpace.GENERIC, *_MEASURES)


def _accesses(function: Function, block: Block) -> Iterator[_Probe]:
    groups: dict[Hashable, list[Access]] = {}
    for access in block.accesses():
        base, offset = access.base
        if base.type.kind == "pointer":
            base, more = function.base_and_offset(base)
            offset += more
        for space, (_, period) in _MEASURES.items():
            if access.address_space in (space, AddressSpace.GENERIC) and not _is_unmeasured(access):
                alike = access if access.is_predicated else (base, offset % period, access.size)
                groups.setdefault((space, alike), []).append(access)
    for key, group in groups.items():
        assert isinstance(key, tuple)
        yield (
            _MEASURES[key[0]][0],
            [each.instruction for each in group],
            partial(_measure, group[0], key[0]),
        )


def _measure(access: Access, space: AddressSpace) -> Value:
    address, build = access.address, access.instruction.before()
    is_counted = access.condition() or build.convert(1, "i1")
    if access.address_space == AddressSpace.GENERIC:
        inside = build.call(
            f"llvm.nvvm.isspacep.{space.name.lower()}", build.convert(address, "ptr"), result="i1"
        )
        is_counted = build.and_(is_counted, inside)
    if access.address_space == AddressSpace.SHARED:
        address = build.address_in(address, space)
    return build.call(
        f"__nvshim_memprofile_{_MEASURES[space][0]}", address, access.size, is_counted
    )


def _branches(function: Function, block: Block) -> Iterator[_Probe]:
    end = block.terminator
    if end not in block.instructions[-1:] or len(block.successors) < 2 or end.is_synthetic:
        return
    if not function.is_uniform(end.operands[0]):
        yield "branches", [end], partial(_divergence, end)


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

"""Gives a nest of loops a version without memcheck's tests, behind one test of all its ranges."""

from functools import reduce

from nvshim import Access, AddressSpace, Function, Loop, Module, Value
from nvshim.instrument.tools.bounds import Finder
from nvshim.instrument.tools.provenance import Provenance
from nvshim.instrument.tools.ranges import Ranges, Unbounded

_LARGEST_NEST, _MOST_COPIED = 1500, 4000  # instructions
_SPACES = (None, AddressSpace.GLOBAL, AddressSpace.SHARED, AddressSpace.CONSTANT)


def version(module: Module, function: Function, table: Value, heap: Value | None) -> None:
    """The accesses that need no test are flagged."""
    if any(each.callee == "free" for each in function.instructions()):
        return
    provenance, room, plans = Provenance(module, function), _MOST_COPIED, []
    finder = Finder(function, provenance, table, heap)
    repeated = {block.label for each in function.loops() for block in each.blocks}
    for nest in (each for each in function.loops() if each.depth == 1 and len(each.entries) == 1):
        size = sum(len(block.instructions) for block in nest.blocks)
        (entry,) = nest.entries  # which gets the test, and so must not repeat
        is_fit = entry.terminator.opcode == "br" and entry.label not in repeated
        if is_fit and size <= min(room, _LARGEST_NEST):
            ranges = Ranges(function, provenance, nest, entry.terminator)
            accesses = [each for block in nest.blocks for each in block.accesses()]
            tests = {each: test for each in accesses if (test := _test(each, ranges, finder))}
            if tests:
                holds = reduce(ranges.build.and_, [*tests.values(), *ranges.conditions])
                # A warp's lanes must stay together, for its barriers and its matrices.
                agreed = ranges.build.call("__nvshim_memcheck_in_all_lanes", holds)
                needed = _indexing_locals(accesses, provenance)
                plans.append((nest, ranges.build.convert(agreed, "i1"), list(tests), needed))
                room -= size
    for nest, holds, proved, needed in reversed(plans):
        _version(function, nest, holds, needed)
        for each in proved:
            each.flag()


def _version(function: Function, nest: Loop, holds: Value, needed: set[str]) -> None:
    labels = {block.label for block in nest.blocks}
    rolled = [e.latches for e in function.loops() if e.header.label in labels - needed]
    ends = [latch.terminator for latches in rolled for latch in latches]
    copies = nest.version(holds)
    for each in ends:
        copies[each].forbid_unrolling()


def _test(access: Access, ranges: Ranges, finder: Finder) -> Value | None:
    (base, offset), size, build = access.base, access.size, ranges.build
    root, around = finder.provenance.root(base), ranges.around(access)
    is_simple = isinstance(size, int) and len(access.accesses()) == 1 and not access.is_predicated
    if (
        not (is_simple and around and base.type.kind == "pointer")
        or root.choice
        or root.space not in _SPACES
    ):
        return None
    try:
        found = ranges.of(base, around)
        lasts = [ranges.last_iteration(header, around) for header in around]
    except Unbounded:
        return None
    if found.step % access.alignment or not (start := ranges.before(root.value)):
        return None
    bounds = finder.at(root, start, build, access.address_space)
    low, high = (
        build.sub(build.add(each, offset), bounds.start) for each in (found.low, found.high)
    )
    room = build.sub(bounds.bytes, size)
    tests = [build.compare(a, "<=", b) for a, b in ((0, low), (low, high), (high, room))]
    tests.append(
        build.compare(build.and_(build.add(found.low, offset), access.alignment - 1), "==", 0)
    )
    return reduce(
        build.or_, [build.compare(each, "<", 0) for each in lasts], reduce(build.and_, tests)
    )


def _indexing_locals(accesses: list[Access], provenance: Provenance) -> set[str]:
    """The blocks of the counters that index local arrays. Unrolled, these live in registers."""
    bases = (each.base[0] for each in accesses)
    pending = [each.text for each in bases if provenance.root(each).space == AddressSpace.LOCAL]
    seen, found = set(pending), set()
    for made in filter(None, map(provenance.definitions.get, pending)):
        if made.opcode == "phi":
            found.add(made.block.label)
        pending += (new := {each.text for each in made.operands} - seen)
        seen |= new
    return found

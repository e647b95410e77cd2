"""Gives a loop a second version, for runs in which the arrays that it touches lie apart.

    for (k...) *sum += a[k] * b[k];    =>    if (sum is apart from a[...] and b[...])
                                                 for (k...) *sum += a[k] * b[k];  // no aliasing
                                             else the loop as it was

In that version LLVM keeps sums in registers, and loads need not wait for stores.

Legal because it is tested. Of two arrays, all accesses to the one that starts lower must lie below
the start of the other, and all accesses to that one above. Every thread has the same starts, so the
threads that pass are apart from each other too, and a warp takes one version together. A loop with
a synchronisation point is left, and so is one that may end early, as it might be polling.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import combinations

from nvshim.analysis.effects import effect
from nvshim.analysis.flow import Flow
from nvshim.analysis.lanes import Lanes
from nvshim.analysis.loops import Loop, loops
from nvshim.analysis.pointers import Pointers
from nvshim.analysis.uniformity import Uniformity
from nvshim.ir.builder import Builder
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.ir.types import PTR
from nvshim.transforms.transform import Context, kernels, transform
from nvshim.transforms.utils import scopes, unrolling
from nvshim.transforms.utils.cloning import clone_blocks, pass_results_in_memory
from nvshim.transforms.utils.recurrences import NotAffine, Recurrences

_LARGEST_LOOP = 128  # instructions, beside which a store or a late load costs little
_MOST_COPIED = 1024  # instructions in one kernel: bounds compile time
_MOST_PAIRS = 12  # of arrays, each of which costs some ten instructions to test
_FEWEST_FOR_SUMS, _FEWEST_FOR_LOADS = 8, 32  # iterations that repay the test


@dataclass
class _Array:
    start: Value
    accesses: list[Instruction] = field(default_factory=list)

    @property
    def is_written(self) -> bool:
        return any(each.opcode == "store" for each in self.accesses)


@dataclass(frozen=True)
class _Plan:
    loop: Loop
    pairs: list[tuple[_Array, _Array]]
    lines: list[str]
    is_long: str  # the name of the first test, which is the last of `first_lines`
    first_lines: int
    is_apart: str
    has_sum: bool


@transform("version-aliases", on=kernels)
def version_aliases(kernel: Function, context: Context) -> None:
    plans, room = [], _MOST_COPIED
    for loop in kernel.get(loops) if kernel.find("phi") and kernel.find("store") else ():
        if not loop.is_innermost or (size := len(list(loop.instructions()))) > room:
            continue
        try:
            if size <= _LARGEST_LOOP and (plan := _plan(loop)):
                plans.append(plan)
                room -= size
        except NotAffine as reason:
            context.missed(loop.place, f"the loop's arrays cannot be told apart: {reason}")
    for plan in reversed(plans):  # a test may use what an earlier loop has computed
        context.fired(plan.loop.place, "the loop has a version for arrays that do not overlap")
        _version(plan)
    for parameter in kernel.parameters if plans else ():
        parameter.attributes.discard("captures")  # their addresses are now compared


def _plan(loop: Loop) -> _Plan | None:
    kernel = loop.header.function
    accesses = [each for each in loop.instructions() if effect(each) or each.assembly]
    if {each.opcode for each in accesses} != {"load", "store"} or any(e.flags for e in accesses):
        return None
    pointers = kernel.get(Pointers)
    arrays = _arrays(accesses, loop)
    pairs = [
        (one, other)
        for one, other in combinations(arrays, 2)
        if one.is_written or other.is_written
        if not all(pointers.are_apart(a, b) for a in one.accesses for b in other.accesses)
    ]
    if not pairs or len(pairs) > _MOST_PAIRS:
        return None
    _check_shape(loop, arrays)
    code = Recurrences(loop, kernel.fresh_name("range"))
    inside = {each.result for each in loop.instructions()}
    has_sum = any(
        each.is_written and all(access.pointer.text not in inside for access in each.accesses)
        for each in arrays
    )
    if not (has_sum or code.counts_by_constant):
        return None  # a grid's stride needs a division, and usually leaves few iterations
    fewest = _FEWEST_FOR_SUMS if has_sum else _FEWEST_FOR_LOADS
    is_long, first_lines = code.emit(f"icmp sge i32 {code.last}, {fewest - 1}"), len(code.lines)
    tested = {id(each): each for pair in pairs for each in pair}
    hulls = {key: _hull(each, code) for key, each in tested.items()}
    for one, other in pairs:
        _require_apart(hulls[id(one)], hulls[id(other)], code)
    is_apart = "true"
    for condition in code.conditions:
        is_apart = code.emit(f"and i1 {is_apart}, {condition}")
    return _Plan(loop, pairs, code.lines, is_long, first_lines, is_apart, has_sum)


def _check_shape(loop: Loop, arrays: list[_Array]) -> None:
    for array in (each for each in arrays if each.is_written):
        stored = {each.pointer for each in array.accesses if each.opcode == "store"}
        if any(each.pointer not in stored for each in array.accesses):
            raise NotAffine("it may read what another lane has just stored")
    labels = {block.label for block in loop.blocks}
    leaving = [block for block in loop.blocks if not labels.issuperset(block.successors)]
    if len(loop.latches) != 1 or leaving != [*loop.latches]:
        raise NotAffine("it may end early")
    if loop.header.function.get(Flow).ways_in[loop.header.label] != 2:
        raise NotAffine("it has several entries")


def _arrays(accesses: list[Instruction], loop: Loop) -> list[_Array]:
    kernel = loop.header.function
    pointers, definitions, arrays = kernel.get(Pointers), kernel.definitions(), dict[str, _Array]()
    for access in accesses:
        origins = pointers.origins(access.pointer.text)
        if all(each in definitions and definitions[each].opcode == "alloca" for each in origins):
            continue
        if pointers.is_read_only(access.pointer.text):
            continue
        if len(origins) != 1 or not (start := _start(kernel, *origins)):
            raise NotAffine("where an array starts may vary")
        arrays.setdefault(start.text, _Array(start)).accesses.append(access)
    return list(arrays.values())


def _start(kernel: Function, origin: str) -> Value | None:
    """An address that all threads of a warp agree on, for the whole kernel."""
    if source := kernel.definitions().get(origin):
        return source.value if _is_common(source) else None
    if variable := kernel.module.variable(origin):
        return Value(PTR, variable.generic_address)
    return next((each.value for each in kernel.parameters if each.reference == origin), None)


def _is_common(source: Instruction) -> bool:
    kernel = source.function
    flow = kernel.get(Flow)
    if flow.is_irreducible or flow.loops[source.block.label]:
        return False
    return kernel.get(Uniformity).holds(source.name) or (
        kernel.get(Lanes).step(source.name, source.block) == 0
    )


def _hull(array: _Array, code: Recurrences) -> tuple[str, str, str]:
    """Where the array starts, the first byte that this thread touches, and the end of the last."""
    pointers, spans = array.accesses[0].function.get(Pointers), dict[Value, tuple[int, int]]()
    bases: dict[Hashable, tuple[Value, int]] = {}  # one for all that are a constant apart
    for access in array.accesses:
        base, to_access = pointers.base_and_offset(access.pointer.text)
        terms, to_base = pointers.terms_and_offset(base)
        key, to_key = bases.setdefault(terms, (access.pointer.named(base), to_base))
        offset = to_base - to_key + to_access
        first, end = spans.get(key, (offset, offset))
        spans[key] = min(first, offset), max(end, offset + access.size)
    low = high = ""
    for pointer, (first, end) in spans.items():
        for address in dict.fromkeys(code.ends(pointer)):
            code.require(f"icmp ult i64 {address}, {2**62}")  # so that no sum wraps
            low = _extreme("slt", low, code.emit(f"add i64 {address}, {first}"), code)
            high = _extreme("sgt", high, code.emit(f"add i64 {address}, {end}"), code)
    return code.of(array.start).start, low, high


def _extreme(order: str, known: str, other: str, code: Recurrences) -> str:
    if not known:
        return other
    is_further = code.emit(f"icmp {order} i64 {other}, {known}")
    return code.emit(f"select i1 {is_further}, i64 {other}, i64 {known}")


def _require_apart(
    one: tuple[str, str, str], other: tuple[str, str, str], code: Recurrences
) -> None:
    def is_below(lower: tuple[str, str, str], upper: tuple[str, str, str]) -> str:
        ends_before = code.emit(f"icmp sle i64 {lower[2]}, {upper[0]}")
        starts_within = code.emit(f"icmp sge i64 {upper[1]}, {upper[0]}")
        return code.emit(f"and i1 {ends_before}, {starts_within}")

    is_first = code.emit(f"icmp slt i64 {one[0]}, {other[0]}")
    code.require(f"select i1 {is_first}, i1 {is_below(one, other)}, i1 {is_below(other, one)}")


def _version(plan: _Plan) -> None:
    """The loop itself gets the facts, and its copy is the general one."""
    loop, kernel = plan.loop, plan.loop.header.function
    pass_results_in_memory(loop)
    name = kernel.fresh_name("apart")
    first, test = Block(f"{name}.count", kernel), Block(f"{name}.test", kernel)
    (entry,) = loop.entries
    entry.terminator.substitute({loop.header.label: first.label})
    for phi in loop.header.phis:
        phi.substitute({entry.label: first.label})
    general = clone_blocks(loop.blocks, name, {})
    for phi in loop.header.phis:
        phi.substitute({first.label: test.label})
    for phi in general[0].phis:
        (start,) = [value for value, label in phi.incoming if label == first.label]
        phi.incoming = [*phi.incoming, (start, test.label)]
    for block, lines, vote, condition, then in (
        (first, plan.lines[: plan.first_lines], "any", plan.is_long, test),
        (test, plan.lines[plan.first_lines :], "all", plan.is_apart, loop.header),
    ):
        for line in lines:
            block.append(line)
        agreed = Builder(block, "warp").vote(vote, condition)
        mark_synthetic(block.append(f"br {agreed}, label {then.label}, label {general[0].label}"))
    if plan.has_sum:  # copies would only wait for each other, and take registers
        latch = general[loop.blocks.index(loop.latches[0])]
        unrolling.set_hints([latch], unrolling.STOP, replacing=unrolling.UNROLL)
    kernel.insert_blocks([first, test, *general], before=loop.header)
    for one, other in plan.pairs:
        scopes.separate(one.accesses, other.accesses)

"""Starts global loads above stores that might, but hardly ever do, change their data.

    store %y; %b = load %x    =>    %early = load %x; store %y
                                    %b = (%x overlaps %y) ? load %x : %early

Without `__restrict__`, a load that follows a store must wait for it, and so for the loads that
the store needs.

Legal because the load is repeated if a store that it passed touched its bytes, unless the two are
known to be apart, and it passes no synchronisation point. The other lanes' stores count too, since
old code relies on a warp running in step: their range is proved, or else found at run time, which
needs sm_80. A load of what another lane stored earlier stays put, as only the stores between keep
ptxas from moving it further.
"""

from collections import deque
from dataclasses import dataclass, field

from nvshim.analysis.affine import Affine
from nvshim.analysis.effects import Effect, effect, is_plain_global
from nvshim.analysis.flow import Flow
from nvshim.analysis.lanes import OTHER_LANES, Lanes
from nvshim.analysis.pointers import Pointers
from nvshim.analysis.traces import Trace, traces
from nvshim.ir.builder import Builder
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import GLOBAL, I32, AddressSpace
from nvshim.toolkit.architectures import architecture
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.motion import lift

_MOST_BYTES = 64  # started together, and so in registers at once
_MOST_RECENT = 32  # stores: ptxas moves no load across so many
_MOST_TESTS = 12  # of one address against another: more would cost what the early start saves


@dataclass(frozen=True)
class _Span:
    """The bytes from `base + start` up to `base + end`."""

    base: str
    start: int
    end: int
    step: int | None = None  # of a store's base from lane to lane, where that is proved
    access: Instruction | None = None

    def meets(self, other: "_Span", shift: int = 0) -> bool:
        return other.start + shift < self.end and self.start < other.end + shift

    def joined(self, other: "_Span") -> "_Span":
        start, end = min(self.start, other.start), max(self.end, other.end)
        return _Span(self.base, start, end, self.step if self.step == other.step else None)


def _joined(spans: list[_Span]) -> list[_Span]:
    """One span for each base, which covers all that have it."""
    by_base: dict[str, _Span] = {}
    for span in spans:
        by_base[span.base] = by_base.get(span.base, span).joined(span)
    return list(by_base.values())


@dataclass
class _Repeat:
    """Loads with no store between them, and the stores that they passed."""

    stores: list[_Span] = field(default_factory=list)
    loads: dict[Instruction, _Span] = field(default_factory=dict)
    early: dict[Instruction, str] = field(default_factory=dict)  # the name of each one's copy


@dataclass
class _Window:
    """From a load onwards. Later loads start at `place`, just after it."""

    place: Instruction
    later: dict[str, Instruction] = field(default_factory=dict)
    stores: list[_Span] = field(default_factory=list)
    in_arms: list[str] = field(default_factory=list)  # bases of stores that may not run
    room: int = _MOST_BYTES
    tests: set[tuple[int, str, str]] = field(default_factory=set)
    repeat: _Repeat | None = None


@transform("speculate-loads")
def speculate_loads(function: Function, context: Context) -> None:
    if function.uses_space(AddressSpace.GLOBAL) and function.find("store"):
        _Speculator(function, context).run()


class _Speculator:
    def __init__(self, function: Function, context: Context) -> None:
        self._function, self._context = function, context
        self._pointers, self._affine = function.get(Pointers), function.get(Affine)
        self._lanes = function.get(Lanes)
        self._repeats: list[_Repeat] = []
        self._recent = deque[_Span](maxlen=_MOST_RECENT)  # stores, of earlier windows too

    def run(self) -> None:
        for trace in self._function.get(traces):
            self._follow(trace)
        for repeat in self._repeats:
            self._repeat_if_touched(repeat)

    def _follow(self, trace: Trace) -> None:
        window = None
        self._recent.clear()
        for block, always_runs in trace:
            for instruction in block:
                if (does := effect(instruction)) is Effect.WRITE:
                    window = self._past_write(window, instruction, always_runs)
                elif does and always_runs and is_plain_global(instruction):
                    window = self._past_load(window, instruction)
                if window and instruction.result:
                    window.later[instruction.result] = instruction

    def _past_load(self, window: _Window | None, load: Instruction) -> _Window:
        if not (window and self._admit(window, load)):
            assert load.next
            self._admit(window := _Window(load.next), load)
        return window

    def _past_write(
        self, window: _Window | None, write: Instruction, always_runs: bool
    ) -> _Window | None:
        if not is_plain_global(write):
            return None
        self._recent.append(span := self._span(write))
        if window is None:
            return None
        window.stores.append(span)
        window.repeat = None
        if not always_runs:
            window.in_arms.append(span.base)
        return window

    def _span(self, access: Instruction) -> _Span:
        base, offset = self._pointers.base_and_offset(access.pointer.text)
        step = self._lanes.step(base, access.block) if access.opcode == "store" else None
        return _Span(base, offset, offset + access.size, step, access)

    def _admit(self, window: _Window, load: Instruction) -> bool:
        """Start the load in the window, or leave it be. False if a new window should begin."""
        if self._pointers.is_read_only(load.pointer.text):  # ptxas moves these by itself
            return True
        span = self._span(load)
        window.room -= max(span.end - span.start, 4)
        if not window.stores:
            return True
        near = [each for each in window.stores if not self._is_apart(load, span, each)]
        doubtful = _joined([each for each in near if each.base != span.base])
        window.tests |= {(len(window.stores), span.base, each.base) for each in doubtful}
        if reason := self._obstacle(window, near, load, span):
            self._context.missed(load, f"a load waits for a store: {reason}")
            return False
        how = "and is repeated if they overlap" if doubtful else "which cannot overlap it"
        self._context.fired(load, f"a load starts above earlier stores, {how}")
        if not doubtful:
            load.move_before(window.place)
            return True
        if window.repeat is None:
            self._repeats.append(repeat := _Repeat())
            window.repeat = repeat
        window.repeat.stores += near
        window.repeat.loads[load] = span
        window.repeat.early[load] = _copy(load, window.place, "early")
        return True

    def _obstacle(
        self, window: _Window, near: list[_Span], load: Instruction, span: _Span
    ) -> str | None:
        """If there is none, the load's address has been moved to the window's place."""
        if any(self._may_be_touched(span, each) for each in near):
            return "they are to one array, and may overlap"
        if any(self._is_from_other_lane(span, each) for each in (*window.stores, *self._recent)):
            return "it reads what another lane has just stored"
        is_unbounded = any(each.step is None for each in near if each.base != span.base)
        if is_unbounded and not architecture(self._context.options.sm).has_warp_reductions:
            return "where the other lanes store cannot be found before sm_80"
        if is_unbounded and self._is_beside_a_loop(load):
            return "finding where the other lanes store would cost the function's loops registers"
        if window.room < 0:
            return f"{_MOST_BYTES} bytes start early already"
        if len(window.tests) > _MOST_TESTS:
            return f"more than {_MOST_TESTS} addresses would have to be compared"
        needed = (load.pointer.text, *window.in_arms)
        if not all(lift(name, window.later, window.place) for name in needed):
            return "an address is not known early enough"
        return None

    def _is_beside_a_loop(self, load: Instruction) -> bool:
        """It then runs once, and the time goes elsewhere."""
        flow = self._function.get(Flow)
        return bool(flow.retreating_edges) and not flow.loops.get(load.block.label)

    def _is_apart(self, load: Instruction, span: _Span, store: _Span) -> bool:
        """Within one array the addresses are tested all the same, as a promise may be false."""
        is_said = store.access is not None and self._pointers.are_apart(load, store.access)
        return is_said and not self._pointers.may_share_array(span.base, store.base)

    def _may_be_touched(self, load: _Span, store: _Span) -> bool:
        """Whether the store is known to touch the load, or no test could tell."""
        if load.base == store.base:
            return load.meets(store)
        stride = self._affine.stride(store.base).bytes
        is_regular = stride and stride == self._affine.stride(load.base).bytes
        return self._pointers.may_share_array(load.base, store.base) and not is_regular

    def _is_from_other_lane(self, load: _Span, store: _Span) -> bool:
        stride = load.base == store.base and self._affine.stride(store.base).bytes
        lanes = range(-OTHER_LANES, OTHER_LANES + 1) if stride else ()
        return any(lane and load.meets(store, lane * stride) for lane in lanes)

    def _repeat_if_touched(self, repeat: _Repeat) -> None:
        first, touched = next(iter(repeat.loads)), "false"
        build, loads = Builder(first, "touched"), _joined(list(repeat.loads.values()))
        for store in _joined(repeat.stores):
            if others := [each for each in loads if each.base != store.base]:
                lowest, spread = _of_all_lanes(build, store)
                for span in others:
                    overlap = _overlap(build, span, store, lowest, spread)
                    touched = build(f"or i1 {overlap}, {touched}")
        # The address of a store that did not run may be poison.
        branch, end = self._function.branch_before(first, build(f"freeze i1 {touched}"))
        mark_synthetic(branch)
        tail = first.block
        for load, early in repeat.early.items():
            again = _copy(load, end, "again")
            ways = f"[ {early}, {branch.block.label} ], [ {again}, {end.block.label} ]"
            load.text = f"{load.result} = phi {load.type} {ways}"
            if tail.first and load is not tail.first:
                load.move_before(tail.first)


def _of_all_lanes(build: Builder, store: _Span) -> tuple[str, Value]:
    """The lowest base that a lane may have, and how far the highest lies above it.

    The low halves of the addresses are enough to say that two do not overlap.
    """
    own = build(f"ptrtoint {GLOBAL} {store.base} to i32")
    if store.step is not None:
        reach = min(OTHER_LANES * abs(store.step), 2**31 - 1)
        return build(f"sub i32 {own}, {reach}"), Value(I32, str(2 * reach))
    base, lanes = Value(I32, build(f"freeze i32 {own}")), build.call("llvm.nvvm.activemask", I32)
    lowest, highest = (
        build.call(f"llvm.nvvm.redux.sync.{end}", I32, base, lanes).text for end in ("umin", "umax")
    )
    return lowest, Value(I32, build(f"sub i32 {highest}, {lowest}"))


def _overlap(build: Builder, load: _Span, store: _Span, lowest: str, spread: Value) -> str:
    distance = build(f"sub i32 {build(f'ptrtoint {GLOBAL} {load.base} to i32')}, {lowest}")
    last = build(f"add i32 {distance}, {(load.end - 1 - store.start) % 2**32}")
    sizes = min(load.end - load.start + store.end - store.start - 2, 2**32 - 1)
    limit = build.call("llvm.uadd.sat.i32", I32, spread, Value(I32, str(sizes)))
    return build(f"icmp ule i32 {last}, {limit.text}")


def _copy(load: Instruction, place: Instruction, hint: str) -> str:
    """With its line alone. What it promises of the value need not hold for one read too soon."""
    copy = place.insert_before(f"{load.function.fresh_name(hint)} = {load.expression({})}")
    copy.attach("dbg", load.debug_location)
    return copy.name

"""Moves loads from global memory above stores that might, but hardly ever do, change their data.

Without `__restrict__`, a load that follows a store must wait for it, and so for the loads that
the store needs. Here it starts early. In its old place, a test of the addresses repeats it if one
of the stores did touch its bytes. Within one array, the other lanes' stores count too, since old
code relies on a warp running in step. A load of what another lane stored earlier stays put, as only
the stores between keep ptxas from moving it further. Every value must have a name.
"""

from collections import deque
from dataclasses import dataclass, field
from functools import cache, partial

from nvshim.ir import syntax
from nvshim.ir.model import Block, Function, Instruction
from nvshim.transforms import motion
from nvshim.transforms.addresses import GLOBAL, arrays, base_and_offset, origins
from nvshim.transforms.strides import Strides

_MOST_BYTES = 64  # started together, and so in registers at once
_OTHER_LANES = 31
_MOST_RECENT = 32  # stores
_MOST_TESTS = 12  # of one address against another, in one window


@dataclass(frozen=True)
class _Span:
    """The bytes from `base + start` up to `base + end`."""

    base: str
    start: int
    end: int
    is_aligned: bool  # to its own size

    def meets(self, other: "_Span", shift: int = 0) -> bool:
        return other.start + shift < self.end and self.start < other.end + shift

    def joined(self, other: "_Span") -> "_Span":
        start, end = min(self.start, other.start), max(self.end, other.end)
        return self if self == other else _Span(self.base, start, end, False)


def _joined(spans: list[_Span]) -> list[_Span]:
    """One span for each base, which covers all that have it."""
    by_base: dict[str, _Span] = {}
    for span in spans:
        by_base[span.base] = by_base.get(span.base, span).joined(span)
    return list(by_base.values())


@dataclass
class _Repeat:
    """Loads with no store between them, and the stores that they overtook."""

    stores: list[_Span]
    loads: dict[Instruction, _Span] = field(default_factory=dict)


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


def overtake_stores(function: Function) -> bool:
    """Returns whether any load moved."""
    body = function.body or ""
    if body.count(GLOBAL) < 3 or " load " not in body or "  store " not in body:
        return False
    return _Overtaker(function).run()


class _Overtaker:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._definitions = function.definitions()
        self._strides = Strides(self._definitions, function.module.types)
        self._arrays = cache(partial(arrays, definitions=self._definitions))
        # These are read with ld.global.nc, which ptxas moves by itself.
        self._constant = {
            each.reference
            for each in function.parameters
            if "noalias" in each.attributes and "readonly" in each.attributes
        }
        self._repeats: list[_Repeat] = []
        self._recent = deque[_Span](maxlen=_MOST_RECENT)  # stores, of earlier windows too
        self._changed = False

    def run(self) -> bool:
        for trace in motion.traces(self._function):
            self._follow(trace)
        for repeat in self._repeats:
            self._repeat_if_touched(repeat)
        return self._changed

    def _follow(self, trace: list[tuple[Block, bool]]) -> None:
        window = None
        self._recent.clear()
        for block, always_runs in trace:
            for instruction in block:
                effect = motion.effect(instruction)
                if effect == "write":
                    window = self._past_write(window, instruction, always_runs)
                elif effect and always_runs and instruction.operands[0].type.text == GLOBAL:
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
        is_plain = write.opcode == "store" and not write.operation.flags
        if not is_plain or write.operands[1].type.text != GLOBAL:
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
        kind = access.operation.named_type or access.operands[0].type
        size = self._function.module.types.store_size(kind)
        base, offset = base_and_offset(access.operands[-1].text, self._definitions)
        return _Span(base, offset, offset + size, access.body.endswith(f", align {size}"))

    def _admit(self, window: _Window, load: Instruction) -> bool:
        """Start the load in the window, or leave it be. False if a new window should begin."""
        pointer = load.operands[0].text
        if self._constant and origins(pointer, self._definitions) <= self._constant:
            return True
        span = self._span(load)
        window.room -= max(span.end - span.start, 4)
        if not window.stores:
            return True
        doubtful = _joined([each for each in window.stores if each.base != span.base])
        window.tests |= {(len(window.stores), span.base, each.base) for each in doubtful}
        is_touched = any(self._must_follow(span, each) for each in window.stores)
        is_touched |= any(self._is_from_other_lane(span, each) for each in self._recent)
        if window.room < 0 or is_touched or len(window.tests) > _MOST_TESTS:
            return False
        needed = (pointer, *window.in_arms)
        if not all(motion.lift(name, window.later, window.place) for name in needed):
            return False
        self._changed = True
        if not doubtful:
            motion.move(load, window.place)
            return True
        window.place.insert_before(f"{_variant(load, 'early')} = {_with_metadata(load)}")
        if window.repeat is None:
            self._repeats.append(repeat := _Repeat(list(window.stores)))
            window.repeat = repeat
        window.repeat.loads[load] = span
        return True

    def _must_follow(self, load: _Span, store: _Span) -> bool:
        """Whether some lane's store is known to touch the load, or no test could tell."""
        if load.base == store.base:
            return load.meets(store) or self._is_from_other_lane(load, store)
        stride = self._strides.of(store.base).bytes
        is_regular = stride and stride == self._strides.of(load.base).bytes
        return self._share_array(load, store) and not is_regular

    def _is_from_other_lane(self, load: _Span, store: _Span) -> bool:
        stride = load.base == store.base and self._strides.of(store.base).bytes
        lanes = range(-_OTHER_LANES, _OTHER_LANES + 1) if stride else ()
        return any(lane and load.meets(store, lane * stride) for lane in lanes)

    def _share_array(self, load: _Span, store: _Span) -> bool:
        return not self._arrays(load.base).isdisjoint(self._arrays(store.base))

    def _of_all_lanes(self, store: _Span) -> _Span:
        reach = _OTHER_LANES * abs(self._strides.of(store.base).bytes)
        return _Span(store.base, store.start - reach, store.end + reach, False)

    def _repeat_if_touched(self, repeat: _Repeat) -> None:
        first, touched = next(iter(repeat.loads)), "false"
        for span in _joined(list(repeat.loads.values())):
            for store in _joined(repeat.stores):
                if store.base != span.base:
                    wide = self._of_all_lanes(store) if self._share_array(span, store) else store
                    touched = self._add(first, f"or i1 {self._meet(first, span, wide)}, {touched}")
        # The address of a store that did not run may be poison.
        touched = self._add(first, f"freeze i1 {touched}")
        branch, end = self._function.branch_before(first, touched)
        tail = first.block
        for load in repeat.loads:
            early, again = _variant(load, "early"), _variant(load, "again")
            end.insert_before(f"{again} = {_with_metadata(load)}")
            ways = f"[ {early}, {branch.block.label} ], [ {again}, {end.block.label} ]"
            load.text = f"{load.result} = phi {load.type} {ways}"
            if tail.first and load is not tail.first:
                motion.move(load, tail.first)

    def _meet(self, place: Instruction, load: _Span, store: _Span) -> str:
        """True if the spans overlap. The low halves of their addresses are enough to say no."""
        ours, theirs = (
            self._add(place, f"ptrtoint {GLOBAL} {each.base} to i32") for each in (load, store)
        )
        size, other_size = load.end - load.start, store.end - store.start
        if load.is_aligned and store.is_aligned and size == other_size:
            start = self._add(place, f"add i32 {ours}, {_word(load.start - store.start)}")
            return self._add(place, f"icmp eq i32 {start}, {theirs}")
        distance = self._add(place, f"sub i32 {ours}, {theirs}")
        last = self._add(place, f"add i32 {distance}, {_word(load.end - 1 - store.start)}")
        return self._add(place, f"icmp ule i32 {last}, {min(size + other_size - 2, 2**32 - 1)}")

    def _add(self, place: Instruction, body: str) -> str:
        name = self._function.fresh_name("touched")
        place.insert_before(f"{name} = {body}")
        return name


def _word(number: int) -> int:
    return number % 2**32


def _variant(load: Instruction, suffix: str) -> str:
    return syntax.identifier("%", f"{syntax.unquote(load.value.text[1:])}${suffix}")


def _with_metadata(load: Instruction) -> str:
    """Only its line. What it promises of the value need not hold for one that is read too soon."""
    return load.body + (f", !dbg {line}" if (line := load.debug_location) else "")

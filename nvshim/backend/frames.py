"""Compares the stack of two builds of a function, at every depth of recursion.

Inlining differs, so frames are summed along each stretch of calls: from one recursive function to
the next, to a pointer or another unit, or to the end. If no stretch is longer, no chain of them is.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from nvshim.backend.call_graph import INDIRECT, PtxCallGraph
from nvshim.support.demangle import demangle
from nvshim.support.graph import reachable

_END = ""


@dataclass(frozen=True)
class _Stretch:
    size: int  # bytes
    calls: int
    callee: str


@dataclass(frozen=True)
class Stack:
    graph: PtxCallGraph
    frames: Mapping[str, int]

    def stretches(self, start: str, stops: Collection[str]) -> dict[str, _Stretch]:
        """The longest way from a function to each stop, by the stop's name in the source."""
        graph, done = self.graph, dict[str, dict[str, _Stretch]]()

        def walk(name: str) -> dict[str, _Stretch]:
            if name not in done:
                done[name] = {}  # cuts a cycle that has no stop in it
                frame = self.frames.get(name, 0)
                found = {_END: _Stretch(frame, 0, _END)}
                for callee, calls in graph.calls(name).items():
                    is_stop = callee not in graph.defined or _original(callee) in stops
                    rest = {_original(callee): _Stretch(0, 1, callee)} if is_stop else walk(callee)
                    for stop, each in rest.items():
                        known = found.get(stop, _Stretch(0, 0, each.callee))
                        size = max(known.size, frame + each.size)
                        found[stop] = _Stretch(size, known.calls + calls * each.calls, known.callee)
                done[name] = found
            return done[name]

        return walk(start)


def _original(name: str) -> str:
    """nvcc, passes and grafts number their private copies of a function."""
    return re.sub(r"(\$(copy)?\d+)+$", "", name)


def excess(name: str, ours: Stack, theirs: Stack, follow_pointers: bool) -> str | None:
    """Where our stack may grow beyond theirs, if anywhere."""
    callees = ours.graph.possible_callees if follow_pointers else ours.graph.calls
    stops = {_original(e) for e in reachable([name], callees) if ours.graph.is_recursive(e)}
    pairs = [(name, name)]
    for mine, twin in pairs:
        their_stretches = theirs.stretches(twin, stops)
        place = "" if mine == name else f" in {demangle(_original(mine))}"
        for stop, stretch in ours.stretches(mine, stops).items():
            other = their_stretches.get(stop)
            # A call that nvcc lacks, or made a loop of, may add any number of frames.
            if other is None or (stop == _original(mine) and stretch.calls > other.calls):
                counts = f"{stretch.calls} against nvcc's {other.calls if other else 0}"
                return f"calls{place} of {demangle(stop)}: {counts}"
            if stretch.size > other.size:
                return f"a frame of {stretch.size} bytes{place} against nvcc's {other.size}"
            following = [(stretch.callee, other.callee)] if stop in stops else []
            if stop == INDIRECT and follow_pointers:
                following = [(e, e) for e in ours.graph.address_taken if e in theirs.graph.defined]
            pairs += [pair for pair in following if pair not in pairs]
    return None

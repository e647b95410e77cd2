"""One kernel in one module, with the bodies that may take its place."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nvshim.backend.call_graph import GENERATED, INDIRECT
from nvshim.backend.waiting import Waits
from nvshim.config.unit import CodeOptions
from nvshim.replay import bodies
from nvshim.replay.gpu import Gpu
from nvshim.replay.snapshot import Range
from nvshim.replay.stores import Stores, stores_of
from nvshim.replay.units import Kernel, NotReplayed

_HEAP = re.compile(r"\bcall\b[^;]*\b(?:malloc|free|__cudaCDP2(?:Malloc|Free))\b")
_SURFACE_WRITE = re.compile(r"\b(?:sust|sured)\.")
_ATOMIC = re.compile(r"\b(?:atom|red)\.")


@dataclass(frozen=True)
class Body:
    function: int
    module: int = 0  # unless it is the program's own


@dataclass
class Stage:
    gpu: Gpu
    kernel: Kernel
    find_variable: Callable[[str], tuple[int, int] | None]  # the program's, by symbol
    _bodies: dict[object, Body] = field(default_factory=dict)

    @cached_property
    def stores(self) -> Stores:
        return stores_of(self.kernel)

    @cached_property
    def uses_heap(self) -> bool:
        return bool(_HEAP.search(self.kernel.text))

    @cached_property
    def has_atomics(self) -> bool:
        return bool(_ATOMIC.search(self.kernel.text))

    @cached_property
    def prints(self) -> bool:
        """A pass may have added the call."""
        has_hooks = self.kernel.unit.ir.origin.settings["passes"]
        return "vprintf" in (self.kernel.unit.ir.origin.ptx if has_hooks else self.kernel.text)

    @cached_property
    def may_wait(self) -> bool:
        functions = ((u.graph, name) for u, name in self.kernel.names if name in u.graph.defined)
        return any(Waits(graph).polls(name) for graph, name in functions) and (
            self.kernel.unit.ir.options.relocatable
            or Waits(self.kernel.unit.graph).may_wait(self.kernel.symbol)
        )

    def refuse_if_unfit(self) -> None:
        if self.uses_heap:
            raise NotReplayed("it calls malloc or free, and the device's heap cannot be saved")
        if _SURFACE_WRITE.search(self.kernel.text):
            raise NotReplayed("it writes to a surface, which cannot be saved")
        for unit, name in self.kernel.names:
            graph = unit.graph
            named = graph.mentions(name) - graph.calls(name) if name in graph.defined else ()
            has_address = any(
                each in graph.defined and not graph.defined[each].is_kernel for each in named
            )
            if has_address or INDIRECT in graph.calls(name):
                raise NotReplayed("it uses addresses of functions, which differ in another build")

    def _variables(self, space: str) -> list[Range]:
        names = (
            n
            for u, n in self.kernel.names
            if (v := u.graph.module.variables.get(n)) and v.space == space
        )
        found = {name: self.find_variable(name) for name in names if not GENERATED.search(name)}
        return [Range(*place, name) for name, place in found.items() if place and place[1]]

    @cached_property
    def variables(self) -> list[Range]:
        return self._variables("global")

    @cached_property
    def constants(self) -> list[Range]:
        return self._variables("const")

    def image(
        self, texts: Sequence[str], change: Callable[[CodeOptions], CodeOptions] = lambda o: o
    ) -> bytes:
        """From the PTX of each of its units. Several threads may call this at once."""
        addresses = {each.name: each.address for each in self.variables}
        prepared = (bodies.silenced(bodies.bound(text, addresses)) for text in texts)
        options = (change(each.ir.options) for each in self.kernel.units)
        assembler = bodies.Assembler(self.gpu.toolchain, self.gpu.arch, self.gpu.scratch)
        return assembler.image(self.kernel.symbol, list(zip(prepared, options, strict=True)))

    def load(self, image: bytes) -> Body:
        """It stays until `unload`."""
        if image not in self._bodies:
            module = self.gpu.load(image)
            self._bodies[image] = Body(self.gpu.function(module, self.kernel.symbol), module)
        return self._bodies[image]

    def unload(self) -> None:
        for body in set(self._bodies.values()):
            self.gpu.driver("cuModuleUnload", body.module)
        self._bodies.clear()

    def _named(self, name: str, make: Callable[[], bytes]) -> Body:
        if name not in self._bodies:
            self._bodies[name] = self.load(make())
        return self._bodies[name]

    @property
    def _references(self) -> list[str]:
        return [each.ir.origin.reference for each in self.kernel.units]

    @property
    def nvccs(self) -> Body:
        return self._named("nvcc", lambda: self.image(self._references))

    @property
    def embedded(self) -> Body:
        """nvshim's, as it was built."""
        return self._named(
            "nvshim", lambda: self.image([u.ir.origin.ptx for u in self.kernel.units])
        )

    @property
    def unoptimised(self) -> Body:
        """nvcc's at another pace, under which atomics come in another order."""
        return self._named("slow", lambda: self.image(self._references, bodies.unoptimised))

    def watched(self, registers: int) -> Body:
        texts = (bodies.watched(each, self.kernel.symbol, registers) for each in self._references)
        return self._named("watched", lambda: self.image(list(texts)))

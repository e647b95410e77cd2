"""The units with embedded IR that a process has loaded."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from nvshim.backend.call_graph import PtxCallGraph
from nvshim.formats import container, ir_section, ptx
from nvshim.formats.arch import Arch
from nvshim.formats.elf import section_names
from nvshim.formats.ir_section import UnitIr
from nvshim.support.graph import reachable


class NotReplayed(Exception):
    """Says why, as a clause about the kernel."""


IN_GRAPH = "launches within a graph cannot be replayed"
NO_IR = "it has no embedded IR"
OLD_IR = "its IR is from an earlier nvshim, or from -dlto alone; build it again with embed-ir"


@dataclass(frozen=True, eq=False)
class Unit:
    ir: UnitIr

    @cached_property
    def graph(self) -> PtxCallGraph:
        """Of nvcc's PTX."""
        return PtxCallGraph(ptx.parse(self.ir.origin.reference))


@dataclass(frozen=True)
class Kernel:
    symbol: str
    units: tuple[Unit, ...]  # its own first, then those of its device link that it needs

    @property
    def unit(self) -> Unit:
        return self.units[0]

    @cached_property
    def names(self) -> list[tuple[Unit, str]]:
        """The functions and variables that it may use, by the unit that defines each."""

        def defined(unit: Unit, name: str) -> tuple[Unit, str]:
            owners = (each for each in (unit, *self.units) if _defines(each, name, each is unit))
            return next(owners, unit), name

        def used(pair: tuple[Unit, str]) -> list[tuple[Unit, str]]:
            unit, name = pair
            is_variable = name in unit.graph.module.variables
            # A table of functions matters only to a call through a pointer.
            names = (
                e
                for e in unit.graph.mentions(name)
                if not is_variable or e in unit.graph.module.variables
            )
            return [defined(unit, each) for each in names]

        return reachable([(self.unit, self.symbol)], used)

    @cached_property
    def text(self) -> str:
        """nvcc's PTX for all its functions."""
        return "\n".join(
            u.graph.defined[name].text for u, name in self.names if name in u.graph.defined
        )


def _defines(unit: Unit, name: str, is_own: bool = False) -> bool:
    found = unit.graph.defined.get(name) or unit.graph.module.variables.get(name)
    return found is not None and found.linkage != "extern" and (is_own or bool(found.linkage))


class _Binary:
    def __init__(self, path: Path, arch: Arch) -> None:
        self.units, self.has_old_units = list[Unit](), False
        for code in container.read(path)[0].code or ():
            fitting = [ir for ir in code.ir if _suits(Arch.parse(ir.options.arch), arch)]
            best = max(fitting, key=lambda ir: Arch.parse(ir.options.arch), default=None)
            self.units += [Unit(best)] if best and best.packed_origin else []
            self.has_old_units |= bool(best and not best.packed_origin)

    def kernels(self, symbol: str) -> list[Kernel]:
        own = (u for u in self.units if f".entry {symbol}(" in u.ir.origin.reference)
        return [Kernel(symbol, self._linked_with(u)) for u in own if symbol in u.graph.defined]

    @cached_property
    def _exports(self) -> dict[str, Unit]:
        units = (each for each in reversed(self.units) if each.ir.options.relocatable)
        return {
            n: u
            for u in units
            for n in (*u.graph.defined, *u.graph.module.variables)
            if _defines(u, n)
        }

    def _linked_with(self, unit: Unit) -> tuple[Unit, ...]:
        def needed(each: Unit) -> list[Unit]:
            names = (*each.graph.module.functions, *each.graph.module.variables)
            missing = (name for name in names if not _defines(each, name, is_own=True))
            return [self._exports[name] for name in missing if name in self._exports]

        return tuple(reachable([unit], needed)) if unit.ir.options.relocatable else (unit,)


def _suits(built: Arch, device: Arch) -> bool:
    return built.runs_on(device) if built.suffix else built.sm <= device.sm


@cache
def _binary(path: str, arch: Arch) -> _Binary | None:
    return (
        _Binary(Path(path), arch)
        if ir_section.NAME.encode() + b"\0" in section_names(Path(path))
        else None
    )


def _mapped_files(pid: int) -> list[str]:
    lines = Path(f"/proc/{pid}/maps").read_text(errors="surrogateescape").splitlines()
    rows = (line.split(maxsplit=5) for line in lines)
    return list(
        dict.fromkeys(row[5] for row in rows if row[1][2] == "x" and row[5:] and row[5][0] == "/")
    )


def find_kernel(pid: int, symbol: str, arch: Arch, module_has: Callable[[str], bool]) -> Kernel:
    """Units may each have a kernel of one name. The launched module's other kernels tell which."""
    binaries = list(filter(None, (_binary(path, arch) for path in _mapped_files(pid))))
    found = [kernel for each in binaries for kernel in each.kernels(symbol)]
    if not found:
        raise NotReplayed(OLD_IR if any(each.has_old_units for each in binaries) else NO_IR)
    if found[1:]:
        whole = [k for k in found if all(module_has(e.name) for e in k.unit.graph.module.kernels)]
        most = max((len(each.unit.graph.module.kernels) for each in whole), default=0)
        found = [each for each in whole if len(each.unit.graph.module.kernels) == most] or found
    if len({_essence(each.text) for each in found}) > 1:
        raise NotReplayed("several units have different kernels of this name")
    return found[0]


def _essence(text: str) -> str:
    """Labels and call sequences are numbered through the whole unit."""
    return re.sub(r"\$[\w$]+|\.loc.*", "", text)

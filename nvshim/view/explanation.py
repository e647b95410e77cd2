"""What `explain --json` prints."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from nvshim.device.listing import Frame
from nvshim.view.flow import Loop
from nvshim.view.kernels import Figures, Kernel, Unit

VERSION = 1


def of_units(units: Iterable[Unit]) -> dict[str, Any]:
    return {"version": VERSION, "units": list(map(_unit, units))}


def _unit(unit: Unit) -> dict[str, Any]:
    return {
        "source": unit.dump.source,
        "arch": unit.dump.options.arch,
        "frontend": unit.dump.frontend,
        "reason": unit.dump.reason,
        "notes": unit.notes,
        "kernels": list(map(_kernel, unit.kernels)),
    }


def _kernel(kernel: Kernel) -> dict[str, Any]:
    return {
        "symbol": kernel.symbol,
        "name": kernel.name,
        **_place(kernel.at),
        "route": kernel.route,
        "reason": kernel.reason,
        "nvshim": _figures(kernel.ours),
        "nvcc": kernel.nvccs and _figures(kernel.nvccs),
        "remarks": list(map(asdict, kernel.remarks)),
    }


def _figures(figures: Figures) -> dict[str, Any]:
    return {**vars(figures), "loops": list(map(of_loop, figures.loops))}


def of_loop(loop: Loop) -> dict[str, Any]:
    counts = {"depth": loop.depth, "instructions": loop.instructions, "mix": loop.mix}
    return {"function": loop.function, **_place(loop.at), **counts}


def _place(at: Frame | None) -> dict[str, Any]:
    return {"file": at[0] if at else None, "line": at[1] if at else 0}

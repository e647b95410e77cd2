"""Builds a kernel again in several ways at once."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nvshim.config.settings import Settings
from nvshim.config.tuning_file import Recipe
from nvshim.device.isolation import isolated
from nvshim.device.rebuild import rebuild, settings_of
from nvshim.replay.stage import Stage
from nvshim.replay.units import NotReplayed, Unit
from nvshim.support.errors import NvshimError


@dataclass(frozen=True)
class Way:
    recipe: Recipe | None = None  # None for the one that the program was built with
    changes: tuple[tuple[str, Any], ...] = ()  # to each unit's settings
    edited: str | None = None  # optimised IR for the kernel's own unit


@dataclass(frozen=True)
class Build:
    image: bytes
    fired: frozenset[str]  # the transforms that changed it


def own_settings(stage: Stage) -> Settings:
    return settings_of(stage.kernel.unit.ir.origin)


def build(stage: Stage, way: Way) -> Build:
    """Raises NvshimError or NotReplayed."""
    if way.recipe and way.recipe.build == "nvcc":
        return Build(
            stage.image([each.ir.origin.reference for each in stage.kernel.units]), frozenset()
        )
    units = stage.kernel.units if way.changes else stage.kernel.units[:1]
    texts, fired = zip(*(_rebuilt(stage, way, each) for each in units), strict=True)
    others = (each.ir.origin.ptx for each in stage.kernel.units[len(units) :])
    return Build(stage.image([*texts, *others]), frozenset().union(*fired))


def _rebuilt(stage: Stage, way: Way, unit: Unit) -> tuple[str, list[str]]:
    origin, symbol = unit.ir.origin, stage.kernel.symbol
    settings = replace(settings_of(origin), **dict(way.changes))
    recipe = way.recipe or Recipe.of(origin.recipes.get(symbol, {}))
    edited = way.edited if unit is stage.kernel.unit else None
    with TemporaryDirectory(dir=stage.gpu.scratch) as name:
        result = Path(name, "result.json")

        def work() -> None:
            text, remarks = rebuild(
                unit.ir, symbol, settings, recipe, edited, stage.gpu.toolchain, Path(name)
            )
            result.write_text(
                json.dumps([text, [each.transform for each in remarks if each.fired]])
            )
            os.ftruncate(2, 0)  # the user has had its notes from the real build

        isolated(work)
        text, fired = json.loads(result.read_text())
    return text, fired


def build_all(stage: Stage, ways: Sequence[Way]) -> list[Build | None]:
    """None for each that fails."""

    def attempt(way: Way) -> Build | None:
        try:
            return build(stage, way)
        except (NvshimError, NotReplayed):
            return None

    assert stage.variables is not None  # which must be looked up by this thread
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(attempt, ways))

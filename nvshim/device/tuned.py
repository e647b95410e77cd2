"""Finds a unit's entries in the tuning file."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from nvshim.config import tuning_file
from nvshim.config.settings import Settings
from nvshim.config.tuning_file import Entry, Recipe
from nvshim.config.unit import Unit
from nvshim.device.reference import reference_graph
from nvshim.pipeline.keeping import Kept
from nvshim.support import reads
from nvshim.support.demangle import demangle
from nvshim.support.errors import report


class Listed(NamedTuple):
    """The entries that have a kernel's name. Some may be stale, or for a namesake."""

    entries: list[Entry]
    is_own: bool  # one comes from this source file


def entries(unit: Unit, settings: Settings) -> dict[str, Listed]:
    """By symbol."""
    if not settings.tuning:
        return {}
    reads.record(settings.tuning)
    listed = [each for each in tuning_file.read(settings.tuning) if each.arch == unit.options.arch]
    if not listed or not unit.cicc or unit.options.debug or unit.link_time:
        return {}
    names = {each.name: demangle(each.name) for each in reference_graph(unit).module.kernels}
    found = {symbol: [e for e in listed if e.kernel == name] for symbol, name in names.items()}
    return {
        symbol: Listed(some, any(each.may_be_from(unit.source.name) for each in some))
        for symbol, some in found.items()
        if some
    }


def recipes(found: dict[str, Listed], digests: dict[str, str], title: str) -> dict[str, Recipe]:
    chosen = {
        symbol: e.recipe
        for symbol, some in found.items()
        for e in some.entries
        if e.digest == digests[symbol]
    }
    for symbol in (each for each in found if each not in chosen and found[each].is_own):
        report("note", f"{title} skips the tuning of {demangle(symbol)}, which has changed since")
    return chosen


def with_switches(settings: Settings, chosen: dict[str, Recipe]) -> Settings:
    off = ((name, symbol) for symbol, recipe in chosen.items() for name in recipe.off)
    return replace(settings, disabled=(*settings.disabled, *off))


def still_kept(kept: Kept, chosen: dict[str, Recipe], standing_alone: Collection[str]) -> Kept:
    """An entry decides between nvcc's code and nvshim's, whatever the rules say."""
    if not chosen:
        return kept
    reasons = {name: why for name, why in kept.reasons.items() if name not in chosen}
    reasons |= {name: "the tuning file says so" for name, r in chosen.items() if r.build == "nvcc"}
    if kept.is_whole_unit and reasons.keys() == kept.reasons.keys():
        return Kept(reasons, is_whole_unit=True)
    return Kept({name: why for name, why in reasons.items() if name in standing_alone})

"""Takes tuning entries from comments in the source, since a file would need each IR's digest."""

import json

from fuzz.generator.recipes import RECIPE
from fuzz.probes.patching import patch
from nvshim.config.settings import Settings
from nvshim.config.tuning_file import Entry, Recipe
from nvshim.config.unit import Unit
from nvshim.device.tuned import Listed


def _entries(unit: Unit, _: Settings) -> dict[str, Listed]:
    lines = unit.source.read_text().splitlines() if unit.cicc else []
    pairs = (each.removeprefix(RECIPE).split(" ", 1) for each in lines if each.startswith(RECIPE))
    return {
        name: Listed([Entry(name, "", "", Recipe.of(json.loads(choice)))], is_own=True)
        for name, choice in pairs
    }


def read_from_comments() -> None:
    patch("device.tuned.entries", lambda _: _entries)
    patch("pipeline.recipes.digest_of", lambda _: lambda _: "")

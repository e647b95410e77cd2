"""Builds a unit again from what `embed-ir` kept of it, with other settings or recipes."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from nvshim.backend.call_graph import graph_of
from nvshim.config.settings import Settings, UserPass
from nvshim.config.tuning_file import Recipe
from nvshim.config.unit import Unit
from nvshim.device.backend import Route
from nvshim.device.stages import Stages
from nvshim.formats import ptx
from nvshim.formats.ir_section import Origin, UnitIr
from nvshim.pipeline.candidates import with_only
from nvshim.support.graph import reachable
from nvshim.toolkit.toolchain import Toolchain
from nvshim.transforms.transform import Remark


def settings_of(origin: Origin) -> Settings:
    """Those that shaped its code."""
    given = origin.settings
    paths = {name: tuple(map(Path, given[name])) for name in ("link_ir", "include_folders")}
    pairs = {name: tuple(map(tuple, given[name])) for name in ("levels", "disabled")}
    words = {name: tuple(given[name]) for name in ("llvm_options", "host_options")}
    passes = tuple(UserPass(*each) for each in given["passes"])
    kernel = tuple(given["kernel"] or ()) or None
    return Settings(**{**given, **paths, **pairs, **words, "passes": passes, "kernel": kernel})


@dataclass(frozen=True)
class _Again(Route):
    embedded: str

    def translate(
        self, frontend: str, reference: ptx.Module, omitted: Collection[str], keep_lines: bool
    ) -> str:
        is_own = frontend == self.frontend
        return (
            self.embedded if is_own else super().translate(frontend, reference, omitted, keep_lines)
        )


def rebuild(
    unit_ir: UnitIr,
    kernel: str,
    settings: Settings,
    recipe: Recipe,
    edited: str | None,
    toolchain: Toolchain,
    scratch: Path,
) -> tuple[str, list[Remark]]:
    """PTX in which other kernels may do nothing. `edited` takes the optimised IR's place.

    LLVM may abort, so call it in a child process.
    """
    origin, options = unit_ir.origin, unit_ir.options
    graph, source = graph_of(origin.reference), Path(unit_ir.source)
    (reference := scratch / "reference.ptx").write_text(
        origin.reference, "utf-8", "surrogateescape"
    )
    unit = Unit(
        source, source, origin.module_id, options, reference, None, scratch, scratch / "device.ptx"
    )
    chosen = {kernel: recipe} if kernel in graph.defined else {}
    wanted = set(
        reachable([kernel], lambda name: graph.mentions(name) if name in graph.defined else ())
    )
    ir = origin.ir if options.relocatable else with_only(wanted, origin.ir)
    route = _Again(
        unit_ir.frontend,
        unit,
        graph.module,
        settings,
        toolchain,
        origin.facts[0],
        chosen,
        ir,
    )
    stages = Stages.of(source, source, b"", options, settings)
    whole = route.as_given(edited, kernel) if edited else route.whole(stages)
    return route.device_code(whole, {}, stages), whole.journal.remarks

"""nvcc's PTX as a unit's result: where the settings allow it, and what is recorded of it."""

from nvshim.analysis.selection import matches
from nvshim.backend import entries
from nvshim.backend.call_graph import PtxCallGraph, graph_of
from nvshim.config.settings import Settings
from nvshim.config.step_names import CANDIDATE
from nvshim.config.unit import Unit
from nvshim.device.stages import Stages
from nvshim.formats import ptx
from nvshim.pipeline import keeping
from nvshim.pipeline.keeping import Kept
from nvshim.transforms.transform import Remark


def kept_kernels(unit: Unit, settings: Settings) -> Kept:
    """Whoever pins a front end, a level or an option of LLVM wants nvshim's own code."""
    is_steered = settings.frontend != "auto" or settings.opt != 3 or settings.llvm_options
    if is_steered or unit.options.debug or unit.link_time or unit.keep_reference:
        return Kept()
    try:
        graph = reference_graph(unit)
    except ptx.PtxError:  # each route has its own answer to that
        return Kept()
    named = settings.named_kernels
    free = [each.name for each in graph.module.kernels if not matches(named, each.name)]
    if unit.cicc:
        return keeping.choose(graph, free)
    if named:
        return Kept()
    return Kept(dict.fromkeys(free, "the input is PTX"), is_whole_unit=True)


def nvccs_code(unit: Unit, kept: Kept, stages: Stages, settings: Settings) -> str:
    for symbol, reason in sorted(kept.reasons.items()):
        stages.dump.add_replaced(symbol, "nvcc", reason)
        if settings.records_remarks and matches(settings.kernel, symbol):
            stages.dump.remarks.append(Remark(CANDIDATE, symbol, f"nvcc ({reason})"))
    # cicc is asked for lines whenever a pass might need them.
    has_own_lines = unit.options.line_info or unit.options.debug or not unit.cicc
    text = _read(unit)
    return stages.device_code(lambda: text if has_own_lines else entries.without_lines(text))


def reference_graph(unit: Unit) -> PtxCallGraph:
    return graph_of(_read(unit))


def _read(unit: Unit) -> str:
    return unit.reference_ptx.read_text("utf-8", "surrogateescape")

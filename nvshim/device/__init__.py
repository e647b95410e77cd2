"""One unit for one architecture: tries the front ends in turn, and records the outcome."""

from dataclasses import replace
from functools import partial

from nvshim.analysis.selection import matches
from nvshim.backend.call_graph import graph_of
from nvshim.config.settings import Settings
from nvshim.config.step_names import CANDIDATE
from nvshim.config.unit import Unit
from nvshim.device import dump, remarks, tuned
from nvshim.device.isolation import isolated
from nvshim.device.reference import kept_kernels, nvccs_code
from nvshim.device.stages import Stages
from nvshim.pipeline.keeping import Kept
from nvshim.support.errors import NvshimError, Unsupported, report
from nvshim.toolkit.toolchain import Toolchain
from nvshim.transforms.transform import Remark


def compile_unit(unit: Unit, settings: Settings, toolchain: Toolchain) -> None:
    """Writes the unit's PTX, record and bitcode. LLVM may abort, so call it in a child process."""
    original = unit.cicc.preprocessed if unit.cicc else unit.reference_ptx
    stages = Stages.of(unit.source, unit.output, original.read_bytes(), unit.options, settings)
    needs_ir = settings.transforms_ir or bool(stages.edits.keys() - {dump.DEVICE})
    reasons: list[str] = []
    routes, kept = _front_ends(unit, settings.frontend, needs_ir), kept_kernels(unit, settings)
    listed = tuned.entries(unit, settings)
    if kept.is_whole_unit and not (needs_ir or settings.dump_ir or unit.bitcode or listed):
        routes = ["nvcc"]
    for name in routes:
        why = "; ".join(reasons)
        attempt = partial(_take_route, name, why, unit, kept, listed, stages, settings, toolchain)
        try:
            # A fault in edited IR, or in PTX that they gave, is the user's to hear of.
            is_final = stages.edits or not unit.cicc or name == routes[-1]
            return attempt() if is_final else isolated(attempt)
        except Unsupported as reason:
            reasons += [str(reason)] if str(reason) not in reasons else []
            (unit.scratch / "final.cubin").unlink(missing_ok=True)
    raise NvshimError(_refusal(unit, settings.frontend, "; ".join(reasons)))


def _take_route(
    name: str,
    why: str,
    unit: Unit,
    kept: Kept,
    listed: dict[str, tuned.Listed],
    stages: Stages,
    settings: Settings,
    toolchain: Toolchain,
) -> None:
    stages = replace(
        stages, dump=replace(stages.dump, stages={}, replaced=[], remarks=[]), used=set()
    )
    if name == "nvcc":
        text = nvccs_code(unit, kept, stages, settings)
    else:
        # Imported late, so that frontend=nvcc still works when LLVM does not.
        from nvshim.device.backend import compile_through_ir

        text = compile_through_ir(name, unit, kept, listed, stages, settings, toolchain)
    if why:
        route = "nvcc's PTX as it is" if name == "nvcc" else "IR lifted from nvcc's PTX"
        report("note", f"{unit.source.name} ({unit.options.arch}) uses {route}: {why}")
    elif name != "source":
        why = "nothing is to be gained" if kept.is_whole_unit else f"frontend={name} was asked for"
        why = why if unit.cicc else "the input is PTX"
    unit.ptx.write_text(text, "utf-8", "surrogateescape")
    final, made = graph_of(text).module, stages.dump.remarks
    if settings.records_remarks:
        if name == "nvcc":
            kernels = (each.name for each in final.kernels if matches(settings.kernel, each.name))
            made += (
                Remark(CANDIDATE, each, f"nvcc ({why})")
                for each in kernels
                if each not in kept.reasons
            )
        made[:] = remarks.in_order(made, unit)
        stages.dump.write(dump.REFERENCE, unit.reference_ptx.read_text("utf-8", "surrogateescape"))
    if stages.dump.folder:
        from nvshim.device import reference_lines

        reference_lines.add_to_dump(unit, stages.dump, [toolchain.include])
    unit.record.write_bytes(stages.dump.finish(name, why or None, final))


def _front_ends(unit: Unit, choice: str, needs_ir: bool) -> list[str]:
    if choice == "nvcc" and needs_ir:
        raise NvshimError("frontend=nvcc makes no IR, so passes and edited IR cannot apply")
    if choice != "auto":
        return ["ptx" if choice == "source" and not unit.cicc else choice]
    first = ["source"] if unit.cicc else []
    if needs_ir:
        return [*first, "ptx"]
    # Lifting would lose the variables and types of nvcc's debug information.
    return [*first, "nvcc"] if unit.options.debug and first else [*first, "ptx", "nvcc"]


def _refusal(unit: Unit, choice: str, why: str) -> str:
    place = f"{unit.source} ({unit.options.arch})"
    if choice == "auto":
        return f"{place}: no front end can give the IR that passes and edits need: {why}"
    return f"{place}: frontend={choice} cannot compile this faithfully: {why}"

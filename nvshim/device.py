"""One unit for one architecture: choose a front end, transform, optimise, emit PTX."""

from collections.abc import Callable
from pathlib import Path

from nvshim import dump
from nvshim.errors import NvshimError, Unsupported, report
from nvshim.formats import ptx
from nvshim.frontend.choice import canonical_ir, read_reference
from nvshim.frontend.compare import differences
from nvshim.ir import llvm, pipeline, tuning
from nvshim.override import find_edits
from nvshim.settings import Settings
from nvshim.stages import Stages
from nvshim.toolchain import Toolchain
from nvshim.unit import CodeOptions, Unit


def compile_unit(unit: Unit, settings: Settings, toolchain: Toolchain) -> None:
    """Writes the unit's PTX, record and bitcode. LLVM may abort, so call it in a child process."""
    folder = dump.folder_name(unit.source, unit.output, unit.options.arch)
    original = unit.cicc.preprocessed if unit.cicc else unit.reference_ptx
    source_digest = dump.digest(original.read_bytes())
    edits = find_edits(settings.override_ir, folder, source_digest)
    needs_ir = _has_passes(settings) or bool(edits.keys() - {dump.DEVICE})
    reasons: list[str] = []
    for name in _front_ends(unit, settings, needs_ir):
        stages = _stages(
            unit.options,
            folder,
            unit.module_id,
            unit.scratch,
            settings,
            toolchain,
            unit.link_time,
            name == "ptx",
        )
        stages.edits = edits
        try:
            text = _compile(name, unit, stages, settings, toolchain)
            break
        except Unsupported as reason:
            reasons.append(str(reason))
    else:
        raise NvshimError(_refusal(unit, settings, reasons))
    if reasons:
        route = "nvcc's PTX as it is" if name == "nvcc" else "IR lifted from nvcc's PTX"
        report("note", f"{unit.source.name} ({unit.options.arch}) uses {route}: {reasons[-1]}")
    unit.ptx.write_text(text, "utf-8", "surrogateescape")
    facts: dict[str, object] = {
        "source": str(unit.source),
        "source_digest": source_digest,
        "frontend": name,
        "reason": None
        if name == "source"
        else "; ".join(dict.fromkeys(reasons)) or _given(unit, name),
    }
    unit.record.write_bytes(stages.dump.finish(facts, ptx.parse(text)))


def compile_linked(
    ir: str,
    options: CodeOptions,
    output: Path,
    ptx_version: tuple[int, int],
    scratch: Path,
    settings: Settings,
    toolchain: Toolchain,
) -> str:
    """The PTX of a module that a device link merged from its units' bitcode."""
    from nvshim.passes.host import link_id

    folder = dump.folder_name(None, output, options.arch)
    source_digest = dump.digest(ir.encode(errors="surrogateescape"))
    stages = _stages(options, folder, link_id(output), scratch, settings, toolchain)
    stages.edits = find_edits(settings.override_ir, folder, source_digest)
    ir = stages.reach(dump.FRONTEND, ir)
    ir = stages.reach(dump.OPTIMIZED, pipeline.optimize(ir, options, settings))
    ir = stages.for_code_generation(stages.transform("link", 51, ir))
    job = tuning.Job(options, settings, ptx_version, toolchain.ptxas, scratch)
    text = stages.device_code(lambda: tuning.finish(ir, job).ptx)
    facts = {
        "source": str(output),
        "source_digest": source_digest,
        "frontend": "link",
        "reason": None,
    }
    stages.dump.finish(dict(facts), ptx.parse(text))
    return text


def _has_passes(settings: Settings) -> bool:
    return bool(settings.transforms or settings.link_ir)


def _front_ends(unit: Unit, settings: Settings, needs_ir: bool) -> list[str]:
    if settings.frontend == "nvcc" and needs_ir:
        raise NvshimError("frontend=nvcc makes no IR, so passes and edited IR cannot apply")
    if settings.frontend != "auto":
        return ["ptx" if settings.frontend == "source" and not unit.cicc else settings.frontend]
    first = ["source"] if unit.cicc else []
    if needs_ir:
        return [*first, "ptx"]
    # Lifting would lose the variables and types of nvcc's debug information.
    return [*first, "nvcc"] if unit.options.debug and first else [*first, "ptx", "nvcc"]


def _given(unit: Unit, name: str) -> str:
    return f"frontend={name} was asked for" if unit.cicc else "the input is PTX"


def _refusal(unit: Unit, settings: Settings, reasons: list[str]) -> str:
    place, why = f"{unit.source} ({unit.options.arch})", "; ".join(dict.fromkeys(reasons))
    if settings.frontend == "auto":
        return f"{place}: no front end can give the IR that passes and edits need: {why}"
    return f"{place}: frontend={settings.frontend} cannot compile this faithfully: {why}"


def _stages(
    options: CodeOptions,
    folder: Path,
    module_id: str,
    scratch: Path,
    settings: Settings,
    toolchain: Toolchain,
    link_time: bool = False,
    lifted: bool = False,
) -> Stages:
    session = None
    if _has_passes(settings):
        from nvshim.passes.session import Session

        session = Session(
            settings, toolchain, options, module_id, scratch, link_time, lifted=lifted
        )
    root = settings.dump_ir
    return Stages(dump.Dump(root and root / folder, settings, options), session, {})


def _compile(
    name: str, unit: Unit, stages: Stages, settings: Settings, toolchain: Toolchain
) -> str:
    if name == "nvcc":
        return stages.device_code(lambda: unit.reference_ptx.read_text("utf-8", "surrogateescape"))
    options, lifted = unit.options, name == "ptx"
    reference = read_reference(unit)
    keep_lines = options.line_info or options.debug or _has_passes(settings)
    ir = canonical_ir(name, unit, reference, keep_lines, settings, toolchain)
    frontend_ir = stages.transform("frontend", 1, stages.reach(dump.FRONTEND, ir))
    ir = pipeline.optimize(frontend_ir, options, settings, lifted, for_link=unit.link_time)
    ir = linkable = stages.transform("optimized", 51, stages.reach(dump.OPTIMIZED, ir))
    if unit.link_time:
        ir = pipeline.optimize(ir, options, settings, lifted)

    def from_reference() -> str:
        raw = canonical_ir("ptx", unit, reference, keep_lines, settings, toolchain)
        return pipeline.optimize(raw, options, settings, lifted=True)

    is_untouched = not (_has_passes(settings) or stages.edits or settings.llvm_options or lifted)
    alternative: Callable[[], str] | None = None
    if is_untouched and settings.frontend == "auto":
        alternative = from_reference
    job = tuning.Job(
        options,
        settings,
        reference.version,
        toolchain.ptxas,
        unit.scratch,
        unit.reference_ptx,
        frontend_ir if is_untouched else None,
        alternative,
    )
    text = stages.device_code(lambda: tuning.finish(stages.for_code_generation(ir), job).ptx)
    _check(text, reference, unit, stages)
    if unit.bitcode:
        kept = linkable if unit.link_time else stages.for_code_generation(linkable)
        unit.bitcode.write_bytes(llvm.to_bitcode(kept))
    return text


def _check(text: str, reference: ptx.Module, unit: Unit, stages: Stages) -> None:
    """The host's stub was written from cicc's view of the unit, so that view must still hold."""
    for difference in differences(ptx.parse(text), reference, unit.options.relocatable):
        (unit.scratch / "final.cubin").unlink(missing_ok=True)
        if stages.used:
            raise NvshimError(f"override-ir: the edit no longer fits the host code: {difference}")
        raise Unsupported(f"its code differs from nvcc's: {difference[:400]}")

"""Runs a front end by name, through the cache if there is one."""

from collections.abc import Collection

from nvshim.config import cache, checkout, digests
from nvshim.config.settings import Settings
from nvshim.config.unit import Unit
from nvshim.formats import ptx
from nvshim.frontend import semantics
from nvshim.support import process
from nvshim.support.errors import NvshimError, Unsupported, one_line
from nvshim.toolkit.toolchain import Toolchain

_REFUSED = "\0"


def read_reference(unit: Unit) -> ptx.Module:
    """PTX from the user must be well formed. From a newer cicc, it may just be unknown."""
    if unit.keep_reference:
        raise Unsupported(unit.keep_reference)
    try:
        text = unit.reference_ptx.read_text("utf-8", "surrogateescape")
        return ptx.parse(text, "nvcc's PTX" if unit.cicc else str(unit.source))
    except ptx.PtxError as error:
        if unit.cicc:
            raise Unsupported(str(error)) from error
        raise


def canonical_ir(
    name: str,
    unit: Unit,
    reference: ptx.Module,
    keep_lines: bool,
    settings: Settings,
    toolchain: Toolchain,
    omitted: Collection[str] = (),
) -> str:
    """The `omitted` kernels, which do nothing in this reference, do nothing in the IR either."""
    if name == "source" and unit.distrust_source:
        raise Unsupported(unit.distrust_source)

    def compute() -> str:
        try:
            return _translate(name, unit, reference, keep_lines, toolchain, omitted)
        except Unsupported as reason:
            return f"{_REFUSED}{reason}"

    key: list[str | bytes] = []
    if settings.cache:
        files = [unit.cicc.lowered_c, unit.cicc.preprocessed] if unit.cicc else []
        files += [unit.reference_ptx]
        tools = [toolchain.libdevice, *process.which(toolchain.clang[0])[:1]]
        key += [checkout.relative((name, unit.source, unit.options, keep_lines, toolchain.include))]
        key += map(digests.of_file, tools)
        key += [each.text for each in reference.kernels]  # some may have been emptied
        key += [path.read_bytes() for path in files if path.exists()]
    ir = cache.remember_text(settings.cache, key, compute)
    if ir.startswith(_REFUSED):
        raise Unsupported(ir.removeprefix(_REFUSED))
    return ir


def _translate(
    name: str,
    unit: Unit,
    reference: ptx.Module,
    keep_lines: bool,
    toolchain: Toolchain,
    omitted: Collection[str],
) -> str:
    try:
        if name == "source":
            from nvshim.frontend.lowered_c import translate

            return translate(unit, reference, toolchain, keep_lines, omitted)
        from nvshim.frontend.lifter import lift

        raw = lift(reference, unit.options, keep_lines)
        return semantics.of_lifted(raw, reference, unit.options)
    except NvshimError as error:
        if isinstance(error, ptx.PtxError) and not unit.cicc:
            raise
        raise Unsupported(one_line(error)) from error
    except (LookupError, ValueError, RecursionError) as error:
        # The format is undocumented, so another toolkit may write what no rule here expects.
        if name != "source":
            raise
        raise Unsupported(f"its lowered C is not understood ({error!r:.200})") from error

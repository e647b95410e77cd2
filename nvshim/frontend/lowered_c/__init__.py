"""The `source` front end: nvcc's lowered C, repaired and compiled by clang."""

from collections.abc import Collection
from pathlib import Path

from nvshim.backend import target
from nvshim.config.unit import CiccRun, Unit
from nvshim.formats import ptx
from nvshim.frontend import semantics
from nvshim.frontend.lowered_c import builtins, clang, guards, ir_repairs, repairs, symbols, tables
from nvshim.frontend.lowered_c.alignment import inherited_alignments
from nvshim.frontend.lowered_c.layouts import with_sized_unions
from nvshim.frontend.lowered_c.names import restore_names
from nvshim.frontend.lowered_c.preprocessed import Preprocessed
from nvshim.frontend.lowered_c.reader import Item, Kind, reachable, read_items
from nvshim.frontend.lowered_c.shadowing import refuse_shadowing
from nvshim.frontend.lowered_c.wide_integers import restore_wide_integers
from nvshim.ir.debug import drop_loop_locations
from nvshim.support.errors import Unsupported
from nvshim.toolkit.toolchain import Toolchain


def translate(
    unit: Unit,
    reference: ptx.Module,
    toolchain: Toolchain,
    keep_lines: bool,
    omitted: Collection[str] = (),
) -> str:
    """The unit's canonical IR. Raises Unsupported where it might not mean what nvcc's code does."""
    cicc, options = unit.cicc, unit.options
    if cicc is None or not cicc.lowered_c.exists():
        raise Unsupported("there is no lowered C for this input")
    source = Preprocessed(cicc.preprocessed, toolchain.include)
    items, kept = read_and_check(cicc.lowered_c, reference, source, omitted)
    kept = restore_wide_integers(kept, source, reference, cicc, unit.scratch)
    inherited = inherited_alignments(items, kept, source, cicc, options, toolchain, unit.scratch)
    kept, contents = tables.set_aside(kept, reference)

    texts = list(repairs.plain_c(kept, inherited, options.relocatable))
    if options.relocatable:
        texts += clang.alignment_queries(kept)
    flags = _flags(unit, cicc, kept, reference.version, toolchain) + _debug_flags(unit, keep_lines)
    module = clang.compile_c(texts, flags, options, toolchain, unit.scratch / "lowered.c")
    module.properties["source_filename"] = unit.source.name
    if keep_lines and not options.debug:
        drop_loop_locations(module)
    alignments = clang.take_alignments(module)
    tables.fill(module, contents)
    symbols.adopt(module, kept, reference, options)
    symbols.let_host_fill_tables(module, reference, source)
    ir_repairs.repair(module, options, alignments)
    restore_names(module)
    own = {item.name for item in kept if item.kind is Kind.FUNCTION}
    return semantics.of_source(module, own, reference, options)


def read_and_check(
    lowered_c: Path, reference: ptx.Module, source: Preprocessed, omitted: Collection[str] = ()
) -> tuple[list[Item], list[Item]]:
    """Every item of the lowered C, and those that the reference's symbols need."""
    items = read_items(lowered_c.read_text("utf-8", "surrogateescape"))
    items = [each.emptied() if each.name in omitted else each for each in items]
    kept = reachable(items, [*reference.functions, *reference.variables])
    guards.check(items, kept, source)
    refuse_shadowing(kept, source)
    return items, with_sized_unions(kept)


def _flags(
    unit: Unit, cicc: CiccRun, kept: list[Item], version: tuple[int, int], toolchain: Toolchain
) -> list[str]:
    options = unit.options
    switches = ("ftz", "prec_div", "prec_sqrt", "fmad", "fast_math", "sm")
    words = frozenset().union(*(item.words for item in kept))
    defined = {item.name for item in kept if item.kind is Kind.FUNCTION}
    return [
        *(f"-DNVSHIM_{name.upper()}={int(getattr(options, name))}" for name in switches),
        *(f"-D{macro}" for macro in builtins.macros(words, defined)),
        *("-include", str(builtins.HEADER)),
        *("-Xclang", "-target-feature", "-Xclang", target.nearest_ptx(version)),
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(toolchain.libdevice)),
        "-funsigned-char" if "--unsigned_chars" in cicc.command else "-fsigned-char",
        "-ffp-contract=fast" if options.fmad else "-ffp-contract=off",
    ]


def _debug_flags(unit: Unit, keep_lines: bool) -> list[str]:
    # Columns would be those of the lowered C.
    placement = ["-gno-column-info", "-Xclang", "-main-file-name", "-Xclang", str(unit.source)]
    if unit.options.debug:
        return ["-O0", "-g", *placement]
    return ["-O2", "-gline-directives-only", *placement] if keep_lines else ["-O2"]

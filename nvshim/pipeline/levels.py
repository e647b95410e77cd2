"""`opt=LEVEL@KERNELS`: the whole unit is built at each level, and each kernel taken from its own.

A kernel brings private copies of its callees. Whatever has an identity stays the unit's.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from nvshim.analysis import selection
from nvshim.backend import target
from nvshim.backend.call_graph import graph_of
from nvshim.backend.grafting import Donor
from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm, syntax
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Global, Module
from nvshim.ir.types import AddressSpace
from nvshim.pipeline import optimize
from nvshim.pipeline.journal import Journal
from nvshim.pipeline.manager import Pipeline
from nvshim.pipeline.trials import Job
from nvshim.support.graph import reachable

_OVERRIDABLE = ("weak", "linkonce")


def exceptions(ir: str, options: CodeOptions, journal: Journal) -> dict[int, set[str]]:
    """The kernels that get another level than the unit's, by level. The last pattern counts."""
    settings, found = journal.settings, defaultdict(set)
    for kernel in Module.parse(ir).kernels if settings.levels else ():
        asked = [n for n, pattern in settings.levels if selection.matches((pattern,), kernel.name)]
        found[optimize.level(options, [settings.opt, *asked][-1])].add(kernel.name)
    found.pop(optimize.level(options, settings.opt), None)
    return dict(found)


def optimize_each(ir: str, options: CodeOptions, journal: Journal, pipeline: Pipeline) -> str:
    if not (groups := exceptions(ir, options, journal)):
        return optimize.optimize(ir, options, journal, pipeline)
    module, apart = Module.parse(ir), set().union(*groups.values())
    every = {kernel.name for kernel in module.kernels}
    single = _with_identity(module, apart, options)
    module.keep(
        each.generic_address if isinstance(each, Global) else each.reference for each in single
    )

    def build(level: int | None, kernels: set[str]) -> Module:
        start, unused = len(journal.remarks), selection.exclusive(module, every - kernels)
        result = optimize.optimize(str(module), options, journal, pipeline, level)
        journal.remarks[start:] = [r for r in journal.remarks[start:] if r.function not in unused]
        return Module.parse(result)

    unit = build(None, every - apart)
    for level, kernels in groups.items():
        unit = _joined(unit, build(level, kernels), kernels, {each.name for each in single})
    handle = llvm.parse(str(unit))
    target.run_passes(handle, options, "global_dead_code_eliminate")
    return str(handle)


def _symbols(module: Module) -> Mapping[str, Function | Global]:
    return {**module.functions, **module.globals}


def _with_identity(
    module: Module, kernels: set[str], options: CodeOptions
) -> list[Function | Global]:
    """What these kernels reach and may not copy. LLVM must neither split nor drop it."""
    symbols, graph = _symbols(module), CallGraph(module)

    def named_by(name: str) -> list[str]:
        each = symbols.get(name)
        text = each.body if isinstance(each, Function) else each and each.initializer
        return [
            syntax.unquote(word[1:]) for word in syntax.references(text or "") if word[0] == "@"
        ]

    reached = reachable(sorted(kernels), named_by)
    functions = [
        each
        for each in module.definitions
        if each.name in reached
        if each.name in graph.address_taken or each.linkage in _OVERRIDABLE
    ]
    # Shared memory lasts for one launch, so a kernel that brings all its code may have its own.
    is_sealed = not (options.relocatable or functions or graph.calls_indirectly & {*reached})
    variables = [
        each
        for each in filter(None, map(module.globals.get, reached))
        if each.initializer is not None
        if not (is_sealed and each.address_space == AddressSpace.SHARED)
        if not each.constant or each.address_space == AddressSpace.CONSTANT
    ]
    return [*functions, *variables]


def _joined(unit: Module, donor: Module, kernels: set[str], single: Collection[str]) -> Module:
    """The unit, with these kernels from the donor. LLVM's linker brings only what they need."""
    own = _symbols(unit)
    donor.substitute({(names := syntax.references(line))[0]: names[-1] for line in donor.aliases})
    donor.aliases, linkages, alignments = [], {}, {}
    for name, each in _symbols(donor).items():
        if each.linkage == "appending":
            del donor.globals[name]
        elif isinstance(each, Function) and not (each.is_kernel or name in single):
            if not each.is_declaration:
                each.linkage, each.qualifiers, each.placement = "internal", [], ""
        elif name in own and (name in single or _is_one(own[name], each)):
            linkages[name] = own[name].linkage
            own[name].linkage = each.linkage = "external"
            if isinstance(each, Function):
                each.placement = ""
                (unit if name in kernels else donor).functions[name].undefine()
            else:
                alignments[name] = max(each.alignment or 0, unit.globals[name].alignment or 0)
                each.initializer, each.extras = None, []
    joined = Module.parse(llvm.link([str(unit), str(donor)]))
    for name, each in _symbols(joined).items():
        each.linkage = linkages.get(name, each.linkage)
        if isinstance(each, Global):
            each.alignment = alignments.get(name) or each.alignment
    # A function's place numbers its labels, and a variable's gives its offset.
    joined.functions = {
        n: joined.functions[n] for n in (*own, *joined.functions) if n in joined.functions
    }
    joined.globals = {n: joined.globals[n] for n in (*own, *joined.globals) if n in joined.globals}
    return joined


def _is_one(own: Function | Global, other: Function | Global) -> bool:
    """Whether two symbols of one name can be joined, though LLVM was free to change each."""
    if isinstance(own, Function) or isinstance(other, Function):
        return True  # a kernel
    is_shared = own.address_space == AddressSpace.SHARED and own.type == other.type
    return is_shared or other.linkage not in ("internal", "private")


def emit_each(ir: str, job: Job) -> str:
    """Tells the journal which kernels are below level 3, and so get no further optional step."""
    options, journal, donors = job.options, job.journal, []
    groups = exceptions(ir, options, journal)
    journal.levels = {name: level for level, names in groups.items() for name in names}
    for level, kernels in groups.items():
        donors.append((kernels, optimize.emit_ptx(ir, options, job.ptx_version, journal, level)))
        journal.other_finals.append((f"opt{level}", journal.final))
    text = optimize.emit_ptx(ir, options, job.ptx_version, journal, job.level)
    for kernels, other in donors:
        graph = graph_of(text)
        donor = Donor(
            text, other, {*graph.address_taken, *(n for n, f in graph.defined.items() if f.linkage)}
        )
        text = donor.graft(filter(donor.offers, kernels))
    return text

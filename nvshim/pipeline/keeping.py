"""Which kernels keep nvcc's PTX, because building them again would gain too little.

The choice reads only that PTX, so it is made before clang and LLVM run. To add a rule, add a line
to `_alone`, `_as_a_template` or `_in_unit`. Sizes are in statements of PTX.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from nvshim.backend import entries
from nvshim.backend.call_graph import PtxCallGraph
from nvshim.formats import ptx
from nvshim.support.demangle import demangle
from nvshim.support.graph import reachable

_LONGEST_KERNEL = 10_000
# For all instances but each template's smallest. That adds about a quarter to nvcc's time for a
# small file with a library's headers.
_INSTANCE_BUDGET = 3_000
_UNIT_BUDGET = 15_000  # more than one sort by Thrust needs
_KERNEL_COST = 60  # what LLVM and ptxas spend on any function, however short
_BEYOND = "beyond"  # starts the reason of a kernel that a budget keeps
# Only inline PTX has these. The wmma API gives `wmma.mma`.
_TENSOR_CODE = re.compile(
    r"mma(?:(?<![\w.$]mma)\.s[yp]|_async(?<=wgmma\.mma_async)|(?<=tcgen05\.mma))"
)
_NAME = re.compile(r"\b[A-Za-z_]\w*|#\d+")  # or a lambda's number
_NUMERIC = re.compile(
    r"(?:un)?signed|const|bool|true|false|__half2?|__nv_(?:bf|fp)\w+"
    r"|u?(?:char|short|int|long|longlong|float|double)\d?"
)


@dataclass(frozen=True)
class Kept:
    reasons: dict[str, str] = field(default_factory=dict)  # by kernel
    is_whole_unit: bool = False


def choose(graph: PtxCallGraph, kernels: Collection[str]) -> Kept:
    """Of these kernels. Beside nvshim's own code, only one that stands alone can be kept."""
    reasons = {name: why for name in kernels if (why := _alone(graph, name))}
    templates = defaultdict[tuple[str, ...], list[str]](list)
    for name in sorted(kernels, key=partial(_size, graph)):
        templates[_template(name)].append(name)
    for instances in templates.values():
        if why := _as_a_template(graph, instances):
            reasons = dict.fromkeys(instances, why) | reasons
    further = [name for _, *others in templates.values() for name in others if name not in reasons]
    reasons.update(_further_instances(graph, further))
    reasons |= _in_unit(graph, [name for name in kernels if name not in reasons])
    if reasons and reasons.keys() == {
        name for name, f in graph.defined.items() if f.is_kernel or f.linkage
    }:
        return Kept(reasons, is_whole_unit=True)
    return Kept({name: why for name, why in reasons.items() if graph.stands_alone(name)})


def is_over_budget(reasons: Mapping[str, str]) -> bool:
    return any(each.startswith(_BEYOND) for each in reasons.values())


def _alone(graph: PtxCallGraph, kernel: str) -> str | None:
    if _has_tensor_code(graph, kernel):
        return "tensor-core code that is scheduled by hand"
    if _loads_tiles(graph, kernel):  # which nvshim makes faster
        return None
    if _size(graph, kernel) > _LONGEST_KERNEL:  # such code is unrolled already
        return f"over {_LONGEST_KERNEL} statements of PTX"
    if "cp.async." in graph.defined[kernel].text:
        return "a pipeline of asynchronous copies that is scheduled by hand"
    if entries.has_register_tile(graph.defined[kernel]):
        return "a product of tiles that is blocked in registers by hand"
    return None


def _as_a_template(graph: PtxCallGraph, instances: list[str]) -> str | None:
    if any(_has_tensor_code(graph, name) for name in instances):
        return "an instance of a tensor-core template"
    is_large = sum(_size(graph, name) for name in instances[1:]) > _INSTANCE_BUDGET
    if is_large and all("minnctapersm" in graph.defined[name].directives for name in instances):
        return "an instance of a large template whose occupancy is tuned by hand"
    return None


def _further_instances(graph: PtxCallGraph, instances: list[str]) -> Iterator[tuple[str, str]]:
    """Templates multiply the work without limit, and a program runs few of their instances."""
    spent = 0
    for name in sorted(instances, key=partial(_size, graph)):
        if (spent := spent + _size(graph, name)) > _INSTANCE_BUDGET:
            yield (
                name,
                f"{_BEYOND} the budget of {_INSTANCE_BUDGET} statements for further instances",
            )


def _in_unit(graph: PtxCallGraph, kernels: list[str]) -> Iterator[tuple[str, str]]:
    """Building a statement again takes several times as long as nvcc took over it."""
    sizes = {name: _size(graph, name) for name in kernels if not _loads_tiles(graph, name)}
    spent = 0
    for name in sorted(sizes, key=sizes.__getitem__):
        if (spent := spent + sizes[name] + _KERNEL_COST) > _UNIT_BUDGET:
            yield name, f"{_BEYOND} the unit's budget of {_UNIT_BUDGET} statements of PTX"


def _size(graph: PtxCallGraph, kernel: str) -> int:
    return sum(map(entries.size, graph.code(kernel)))


def _loads_tiles(graph: PtxCallGraph, kernel: str) -> bool:
    return "wmma.load" in graph.defined[kernel].text


def _has_tensor_code(graph: PtxCallGraph, kernel: str) -> bool:
    return any(_TENSOR_CODE.search(each.text) for each in graph.code(kernel))


def _template(kernel: str) -> tuple[str, ...]:
    """Its name and the classes among its arguments: each functor or lambda makes another kernel."""
    name, bracket, rest = demangle(kernel).partition("<")
    if not bracket or not name.startswith("void "):  # only a template's result is spelt out
        return (kernel,)
    arguments, depth = [""], 0
    for piece in re.split(r"([<>(),])", rest):
        depth += (piece in ("<", "(")) - (piece in (">", ")"))
        if depth < 0:
            break
        if piece == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += piece
    types = " ".join(each for each in arguments if not each.lstrip().startswith("&"))
    return name, *(each for each in _NAME.findall(types) if not _NUMERIC.fullmatch(each))


def without(graph: PtxCallGraph, kernels: Collection[str]) -> ptx.Module:
    """The unit with these kernels empty, and without the functions that only they call."""
    theirs = {callee for name in kernels for callee in graph.closure(name)[1:]}
    roots = [
        *(graph.defined.keys() - theirs - {*kernels}),
        *(graph.address_taken if theirs else ()),
    ]
    unused = theirs.difference(reachable(roots, graph.calls))
    module = graph.module.with_only(
        {each.name for each in graph.module.kernels}.difference(kernels)
    )
    return replace(module, functions={n: f for n, f in module.functions.items() if n not in unused})

"""Gives functions and variables the linkage, space and directives that nvcc gave them."""

import re
from collections.abc import Mapping

from nvshim.backend.call_graph import PtxCallGraph
from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.frontend.directives import kernel_attributes
from nvshim.frontend.lowered_c.preprocessed import Preprocessed
from nvshim.frontend.lowered_c.reader import Item, Kind
from nvshim.ir.model import Function, Global, Module, Node
from nvshim.ir.types import AddressSpace
from nvshim.support.errors import Unsupported

_SYMBOL_WRITERS = ("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync", "cudaGetSymbolAddress")
_LINKAGE = {"visible": "external", "extern": "external", "weak": "weak_odr", "": "internal"}
_PARAMETER_ADDRESS = re.compile(r"mov\.[bu]64\s+(%\w+),\s*([\w$]+);")
_MADE_GENERIC = re.compile(r"cvta\.param\.u64\s+%\w+,\s*([%\w$]+)")
_DYNAMIC_SHARED_ALIGNMENT = 16


def adopt(module: Module, kept: list[Item], reference: ptx.Module, options: CodeOptions) -> None:
    for function in module.definitions:
        twin = reference.functions.get(function.name)
        function.linkage = _LINKAGE[twin.linkage] if twin and twin.is_defined else "internal"
        if twin and twin.is_kernel:
            _adopt_kernel(function, twin, options)
    for name, twin in reference.functions.items():
        if twin.is_kernel and name in module.functions:
            module.functions[name].calling_convention = "ptx_kernel"
    markers = {item.name: item.words for item in kept if item.kind is Kind.VARIABLE}
    _adopt_variables(module, markers, reference)


def let_host_fill_tables(module: Module, reference: ptx.Module, source: Preprocessed) -> None:
    """The host may overwrite a `const` table, and nvcc's code sees that where it reads memory."""
    tables = [
        each
        for each in module.globals.values()
        if each.constant and not each.externally_initialized and each.name in reference.variables
        if each.initializer is not None
    ]
    if tables and source.user_names(*_SYMBOL_WRITERS):
        graph = PtxCallGraph(reference)
        read = {word for name in graph.defined for word in graph.mentions(name)}
        for table in tables:
            table.externally_initialized = table.name in read


def _adopt_kernel(kernel: Function, twin: ptx.Function, options: CodeOptions) -> None:
    for name, value in kernel_attributes(twin).items():
        kernel.attributes.set_string(name, value)
    # LLVM has no static kernels. Under -rdc, cicc has already made such a name unique.
    if kernel.linkage == "internal":
        kernel.linkage = "external"
    kernel.attributes.discard("alwaysinline", "inlinehint")
    in_place = _grid_constants(twin)
    for parameter, declared in zip(kernel.parameters, twin.parameters, strict=False):
        if options.restrict and parameter.type.kind == "pointer":
            parameter.attributes.add("" if "byval" in parameter.attributes else "noalias")
        if declared.name in in_place:
            if "byval" not in parameter.attributes:
                raise Unsupported(f"{kernel.name[:80]} takes a scalar __grid_constant__'s address")
            parameter.attributes.add('"nvvm.grid_constant"')


def _grid_constants(kernel: ptx.Function) -> set[str]:
    """The lowered C drops __grid_constant__. It shows where nvcc takes a generic address."""
    if "cvta.param" not in kernel.text:
        return set()
    parameters = {parameter.name for parameter in kernel.parameters}
    holders = {r: name for r, name in _PARAMETER_ADDRESS.findall(kernel.text) if name in parameters}
    made_generic = {holders.get(each, each) for each in _MADE_GENERIC.findall(kernel.text)}
    if made_generic <= parameters:
        return made_generic
    # An address computed from a parameter's: it is one of those whose address is taken.
    stored = re.search(r"st\.param\S*\s+\[\w*_param_", kernel.text)
    if stored or not holders:
        raise Unsupported(f"cannot tell which parameter of {kernel.name[:80]} is a grid constant")
    return set(holders.values())


def _adopt_variables(
    module: Module, markers: Mapping[str, frozenset[str]], reference: ptx.Module
) -> None:
    addresses, found_by_name, managed = {}, [], []
    for variable in module.globals.values():
        if variable.name.startswith("llvm.") or variable.address_space:
            continue
        words = markers.get(variable.name, frozenset())
        twin = reference.variables.get(variable.name)
        variable.address_space = _space(words)
        variable.qualifiers = [word for word in variable.qualifiers if word != "dso_local"]
        addresses[variable.reference] = variable.generic_address
        if variable.initializer is not None and variable.linkage != "private":
            variable.linkage = _LINKAGE.get(twin.linkage, "weak") if twin else "internal"
        if variable.address_space == AddressSpace.SHARED:
            _adopt_shared(variable)
        elif twin and variable.initializer is not None:
            # A constant table of zeros is there for the host to fill.
            is_blank = variable.initializer == "zeroinitializer"
            variable.externally_initialized = is_blank or not variable.constant
            found_by_name.append(variable.generic_address)
        if "__managed__" in words:
            managed.append(variable)
    module.substitute(addresses)
    for variable in managed:  # only now, since the annotation takes the variable's own address
        entry = module.metadata.add(Node(items=(str(variable.value), '!"managed"', "i32 1")))
        module.metadata.append("!nvvm.annotations", entry)
    module.keep(found_by_name)


def _space(markers: frozenset[str]) -> AddressSpace:
    if "__shared__" in markers:
        return AddressSpace.SHARED
    return AddressSpace.CONSTANT if "__constant__" in markers else AddressSpace.GLOBAL


def _adopt_shared(variable: Global) -> None:
    variable.constant = False
    if variable.initializer is not None:
        variable.initializer = "undef"
    elif variable.type.kind == "array" and variable.type.count == 0:
        variable.alignment = max(variable.alignment or 1, _DYNAMIC_SHARED_ALIGNMENT)

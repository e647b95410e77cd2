"""Who calls whom, and private copies of the functions that kernels share."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from nvshim.ir import reader
from nvshim.ir.model import Function, Module
from nvshim.support.graph import inverted, reachable, reverse_postorder

_NODE = re.compile(r'"[^"]*"|!\d+')
_GLOBAL = re.compile(r'@(?:[-\w$.]+|"[^"]*")')
_DIRECT_CALL = re.compile(rf"({_GLOBAL.pattern})\(")
COPY_MARK = "$copy"


class CallGraph:
    """A snapshot of the direct calls between a module's definitions, by name."""

    def __init__(self, module: Module) -> None:
        names = {function.reference: function.name for function in module.definitions}
        devices = {f.reference for f in module.definitions if not f.is_kernel}
        mentions = [variable.initializer or "" for variable in module.globals.values()]
        self.callees: dict[str, list[str]] = {}
        self.calls_indirectly: set[str] = set()
        for function in module.definitions:
            body = (function.body or "") if devices else ""  # with kernels alone there is no call
            called = dict.fromkeys(_DIRECT_CALL.findall(body))
            self.callees[function.name] = [names[name] for name in called if name in devices]
            mentions.append(_DIRECT_CALL.sub("(", body))
            if reader.calls_indirectly(body):
                self.calls_indirectly.add(function.name)
        mentioned = devices.intersection(_GLOBAL.findall("\n".join(mentions)))
        self.address_taken = {names[name] for name in mentioned}

    def reach(self, roots: Iterable[str]) -> list[str]:
        """The roots, and all that they call directly."""
        return reachable(roots, self.callees.__getitem__)

    def reaching(self, names: Iterable[str]) -> list[str]:
        """These functions, and all that may call them, by pointer too."""
        return reachable(names, inverted(self._edges()).__getitem__)

    def callers_first(self, roots: Iterable[str]) -> list[str]:
        """All that the roots may call, by pointer too. Outside cycles, callers come first."""
        return reverse_postorder({"": list(roots)} | self._edges())[1:]

    def _edges(self) -> dict[str, list[str]]:
        return {
            name: [*callees, *sorted(self.address_taken if name in self.calls_indirectly else ())]
            for name, callees in self.callees.items()
        }


def separate_kernels(module: Module, kernels: Iterable[Function]) -> None:
    """Give each of these kernels its own copy of every callee that something else may call."""
    graph = CallGraph(module)
    exported = (f.name for f in module.definitions if not f.is_private)
    roots = {*exported, *graph.address_taken, *(kernel.name for kernel in module.kernels)}
    owners = Counter(name for root in roots for name in graph.reach([root]))
    for kernel in kernels:
        called = graph.reach([kernel.name])
        shared = [name for name in called[1:] if owners[name] > 1]
        copies = {name: _copy(module, module.functions[name]) for name in shared}
        targets = {module.functions[name].reference: copies[name].reference for name in shared}
        for name in called if shared else ():
            _redirect(copies.get(name, module.functions[name]), targets)
        owners.subtract(shared)


def _redirect(function: Function, targets: Mapping[str, str]) -> None:
    """Only calls change: an address that is taken must stay that of the original."""
    function.body = _DIRECT_CALL.sub(
        lambda call: targets.get(call[1], call[1]) + "(", function.body or ""
    )


def _copy(module: Module, function: Function) -> Function:
    number = len(module.functions)
    while (name := f"{function.name}{COPY_MARK}{number}") in module.functions:
        number += 1
    text = str(function).removeprefix("".join(f"{line}\n" for line in function.comments))
    header, _, body = _with_own_debug_info(module, function, text).partition("\n")
    copy = Function(module, header, body.removesuffix("}"))
    copy.name, copy.linkage, copy.comments = name, "internal", list(function.comments)
    copy.qualifiers, copy.placement = [], ""
    module.functions[name] = copy
    return copy


def _with_own_debug_info(module: Module, function: Function, text: str) -> str:
    """A DISubprogram describes one function only, so copy it and all that lies inside it."""
    if "dbg" not in function.metadata:
        return text
    texts = module.metadata.texts

    def children(node: str) -> list[str]:
        return [] if "!DICompileUnit(" in texts[node] else _nodes(texts[node])

    parents = inverted({node: children(node) for node in reachable(_nodes(text), children)})
    inside = reachable([function.metadata["dbg"]], parents.__getitem__)
    copies = {node: module.metadata.add("!{}") for node in inside}

    def renamed(old: str) -> str:
        return _NODE.sub(lambda match: copies.get(match[0], match[0]), old)

    for node, copy in copies.items():
        module.metadata[copy] = renamed(texts[node])
    return renamed(text)


def _nodes(text: str) -> list[str]:
    return [token for token in _NODE.findall(text) if token[0] == "!"]

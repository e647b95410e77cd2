"""The address space that a generic pointer must point into, where that can be proved."""

from collections.abc import Iterable, Iterator, Mapping

from nvshim.analysis.pointers import POINTER_FLOW
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import AddressSpace

_SOURCES = POINTER_FLOW | dict.fromkeys(("bitcast", "freeze"), slice(1))


class Spaces:
    def __init__(self, function: Function, arguments: Mapping[str, int] | None = None) -> None:
        """`arguments` has the spaces that all callers pass, by parameter."""
        self._module, self._definitions = function.module, function.definitions()
        self._spaces: dict[str, int] = {}
        self._users: dict[str, list[str]] = {}
        self._read: set[str] = set()
        for parameter in function.parameters:
            by_value = "byval" in parameter.attributes
            in_kernel = AddressSpace.PARAM if by_value else AddressSpace.GLOBAL
            passed = (arguments or {}).get(parameter.reference, 0)
            self._meet(parameter.reference, in_kernel if function.is_kernel else passed)

    def of(self, pointer: Value) -> AddressSpace:
        if pointer.type.address_space:
            return AddressSpace(pointer.type.address_space)
        if not pointer.is_local:
            variable = self._module.variable(pointer)
            return AddressSpace(variable.address_space if variable else 0)
        pending = [pointer.text] if pointer.type.scalar.kind == "pointer" else []
        while pending:
            if (name := pending.pop()) in self._definitions and name not in self._read:
                self._read.add(name)
                pending += self._follow(self._definitions[name])
        return AddressSpace(self._spaces.get(pointer.text, 0))

    def _follow(self, step: Instruction) -> Iterator[str]:
        """Yields the generic pointers that it is made from."""
        if step.opcode not in _SOURCES:
            self._meet(step.name, AddressSpace.LOCAL if step.opcode == "alloca" else 0)
            return
        for source in step.operands[_SOURCES[step.opcode]]:
            if source.is_local and not source.type.address_space:
                self._users.setdefault(source.text, []).append(step.name)
                if source.text in self._spaces:
                    self._meet(step.name, self._spaces[source.text])
                yield source.text
            elif source.text not in ("null", "undef", "poison"):
                self._meet(step.name, self.of(source))

    def _meet(self, name: str, space: int) -> None:
        """A pointer starts unknown, takes the first space it meets, and is generic after two."""
        pending = [(name, space)]
        while pending:
            name, space = pending.pop()
            old = self._spaces.get(name)
            if old not in (space, 0):
                self._spaces[name] = space = space if old is None else 0
                pending += [(user, space) for user in self._users.get(name, ())]


def across_calls(module: Module, roots: Iterable[str]) -> Iterator[tuple[Function, Spaces]]:
    """The roots and all that they may call, with what holds for the calls that these make."""
    graph = CallGraph(module)
    order = graph.callers_first(roots)
    passed: dict[str, dict[str, int]] = {name: {} for name in order}
    for name in order:
        function = module.functions[name]
        is_open = name in graph.address_taken or name in graph.callees[name]
        spaces = Spaces(function, None if is_open else passed[name])
        yield function, spaces
        for call in function.find("call") if graph.callees[name] else ():
            if call.callee in passed:
                known = passed[call.callee]
                parameters = module.functions[call.callee].parameters
                for parameter, argument in zip(parameters, call.operands, strict=False):
                    space = spaces.of(argument)
                    if known.setdefault(parameter.reference, space) != space:
                        known[parameter.reference] = AddressSpace.GENERIC

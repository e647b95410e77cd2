"""The address space that a generic pointer must point into, where that can be proved."""

import re
from collections.abc import Iterable, Iterator, Mapping

from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value
from nvshim.ir.types import AddressSpace

_CONSTANT_SPACE = re.compile(r"ptr addrspace\((\d+)\) @")
_UNSPELT = ("alloca", "extractvalue")  # these can give a pointer without naming its type
_FIRST_OPERAND = frozenset({"getelementptr", "addrspacecast", "bitcast", "freeze"})


class PointerSpaces:
    def __init__(self, function: Function, arguments: Mapping[str, int] | None = None) -> None:
        """`arguments` has the spaces that all callers pass, by parameter."""
        self._spaces: dict[str, int] = {}
        self._users: dict[str, list[str]] = {}
        for parameter in function.parameters:
            by_value = "byval" in parameter.attributes
            in_kernel = AddressSpace.PARAM if by_value else AddressSpace.GLOBAL
            passed = (arguments or {}).get(parameter.reference, 0)
            self._meet(parameter.reference, in_kernel if function.is_kernel else passed)
        for instruction in function.instructions():
            may_be_pointer = "ptr" in instruction.text or instruction.opcode in _UNSPELT
            if instruction.result and may_be_pointer:
                self._read(instruction.result, instruction)

    def of(self, pointer: Value) -> AddressSpace:
        if pointer.type.address_space:
            return AddressSpace(pointer.type.address_space)
        if match := _CONSTANT_SPACE.search(pointer.text):
            return AddressSpace(int(match[1]))
        return AddressSpace(self._spaces.get(pointer.text, 0))

    def _read(self, name: str, instruction: Instruction) -> None:
        if instruction.opcode in _FIRST_OPERAND:
            sources = instruction.operands[:1]
        elif instruction.opcode in ("phi", "select"):
            sources = instruction.operands[instruction.opcode == "select" :]
        else:
            self._meet(name, AddressSpace.LOCAL if instruction.opcode == "alloca" else 0)
            return
        for source in sources:
            if source.text[0] == "%" and not source.type.address_space:
                self._users.setdefault(source.text, []).append(name)
                if source.text in self._spaces:
                    self._meet(name, self._spaces[source.text])
            elif source.text not in ("null", "undef", "poison"):
                self._meet(name, self.of(source))

    def _meet(self, name: str, space: int) -> None:
        """A pointer starts unknown, takes the first space it meets, and is generic after two."""
        pending = [(name, space)]
        while pending:
            name, space = pending.pop()
            old = self._spaces.get(name)
            if old not in (space, 0):
                self._spaces[name] = space = space if old is None else 0
                pending += [(user, space) for user in self._users.get(name, ())]


def across_calls(module: Module, roots: Iterable[str]) -> Iterator[tuple[Function, PointerSpaces]]:
    """The roots and all that they may call, with what holds for the calls that these make."""
    graph = CallGraph(module)
    order = graph.callers_first(roots)
    passed: dict[str, dict[str, int]] = {name: {} for name in order}
    for name in order:
        function = module.functions[name]
        is_open = name in graph.address_taken or name in graph.callees[name]
        spaces = PointerSpaces(function, None if is_open else passed[name])
        yield function, spaces
        for call in function.instructions() if graph.callees[name] else ():
            if call.callee in passed:
                known = passed[call.callee]
                parameters = module.functions[call.callee].parameters
                for parameter, argument in zip(parameters, call.operands, strict=False):
                    space = spaces.of(argument)
                    if known.setdefault(parameter.reference, space) != space:
                        known[parameter.reference] = AddressSpace.GENERIC

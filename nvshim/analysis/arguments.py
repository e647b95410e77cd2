"""What a function's callers pass it, where all of them are known."""

from collections import defaultdict

from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Instruction, Module, Value


class Arguments:
    def __init__(self, module: Module) -> None:
        taken = CallGraph(module).address_taken
        self._calls = defaultdict[Function, list[Instruction]](list)
        for call in (each for function in module.definitions for each in function.find("call")):
            callee = call.called
            if callee and callee.is_private and callee.name not in taken:
                self._calls[callee].append(call)

    def passed(self, parameter: Value, function: Function) -> list[tuple[Value, Function]]:
        """Each with its caller. There is none if it is no parameter, or a caller is unknown."""
        places = (at for at, e in enumerate(function.parameters) if e.reference == parameter.text)
        return [
            (call.operands[at], call.function) for at in places for call in self._calls[function]
        ]

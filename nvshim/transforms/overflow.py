"""Where signed arithmetic may be assumed not to overflow.

nvcc assumes it everywhere, but LLVM 22 draws far more from that, and breaks hashes and random
number generators that work under nvcc. The assumption only pays in array indices and loop
counters, so it stays there, and all other arithmetic wraps. So does an index whose sign is tested
though nothing in it is negative, since that tests for overflow, and nvcc keeps such a test.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from nvshim.ir import syntax
from nvshim.ir.model import Function, Instruction, Module

_NO_WRAP = re.compile(r" nsw(?= )")
_SIGN_TEST = re.compile(r"^icmp s\w+ i\d+ (?:%.*, (?:0|-?1)$|(?:0|-1), %)")
_NEGATIVE = re.compile(r" -\d")
_TRANSPARENT = ("add", "sub", "mul", "sext", "phi", "select")

_Name = tuple[Function, str]


def wrap_outside_indices(module: Module) -> None:
    """Takes IR whose locals are in registers."""
    graph = _Graph(module)
    indices = graph.sources(graph.roots) - graph.tested_for_overflow()
    for function in module.definitions:
        for instruction in function.instructions():
            if " nsw " in instruction.text and instruction.opcode in ("add", "sub", "mul", "shl"):
                is_index = (function, instruction.result) in indices
                if not is_index or graph.grows_geometrically(instruction):
                    instruction.text = _NO_WRAP.sub("", instruction.text, count=1)


class _Graph:
    """What each integer is computed from, through calls too."""

    def __init__(self, module: Module) -> None:
        self.roots: list[_Name] = []
        self._inputs: defaultdict[_Name, list[_Name]] = defaultdict(list)
        self._phis: dict[_Name, list[str]] = {}
        self._sign_tested: list[_Name] = []
        self._may_be_negative: list[_Name] = []  # differences, and what has a negative constant
        for function in module.definitions:
            body = list(function.instructions())
            for instruction in body:
                self._add(function, instruction)
            steps = [each for each in body if each.opcode == "add" and self._carried(each)]
            tests = defaultdict(list)
            for test in (each for each in body if steps and each.opcode == "icmp"):
                tests[next(iter(_locals(test)), "")].append(test)
            for step in steps:
                self._add_counter(step, tests)

    def _add(self, function: Function, instruction: Instruction) -> None:
        opcode, result = instruction.opcode, (function, instruction.result or "")
        if opcode == "call":
            self._add_call(function, instruction)
        elif opcode == "getelementptr":
            self.roots += [(function, name) for name in _locals(instruction)]
        elif opcode == "ret":
            self._inputs[function, "ret"] += [(function, name) for name in _locals(instruction)]
        elif opcode == "icmp" and _SIGN_TEST.search(instruction.body):
            self._sign_tested += [(function, name) for name in _locals(instruction)]
        elif opcode in _TRANSPARENT:
            if opcode == "sub" or _NEGATIVE.search(instruction.text):
                self._may_be_negative.append(result)
            self._inputs[result] += [(function, name) for name in _locals(instruction)]
            if opcode == "phi":
                self._phis[result] = _locals(instruction)

    def _add_call(self, function: Function, call: Instruction) -> None:
        if ("i32 " not in call.text and "i64 " not in call.text) or "@llvm." in call.text:
            return
        callee = function.module.functions.get(call.callee or "")
        if callee and not callee.is_declaration:
            self._inputs[function, call.result or ""].append((callee, "ret"))
            for parameter, argument in zip(callee.parameters, call.operands, strict=False):
                self._inputs[callee, parameter.reference].append((function, argument.text))

    def _add_counter(self, step: Instruction, tests: Mapping[str, list[Instruction]]) -> None:
        """A counter that is tested against a bound, so that LLVM can work out a trip count."""
        if any(
            test.operands[0].text == counter and _is_bound(test, step)
            for counter in self._carried(step)
            for test in tests.get(counter, ())
        ):
            self.roots.append((step.block.function, step.result or ""))

    def _carried(self, instruction: Instruction) -> list[str]:
        """The operands that are the instruction's own result from the round before."""
        function = instruction.block.function
        return [
            name
            for name in _locals(instruction)
            if instruction.result in self._phis.get((function, name), ())
        ]

    def grows_geometrically(self, instruction: Instruction) -> bool:
        """As in `for (int i = 1; i > 0; i += i)`, which ends by overflowing."""
        return len(self._carried(instruction)) > (instruction.opcode in ("add", "sub"))

    def sources(self, names: list[_Name]) -> set[_Name]:
        return _closure(names, self._inputs)

    def tested_for_overflow(self) -> set[_Name]:
        users = defaultdict(list)
        for result, inputs in self._inputs.items() if self._sign_tested else ():
            for name in inputs:
                users[name].append(result)
        signed = _closure(self._may_be_negative, users)
        return self.sources([name for name in self._sign_tested if name not in signed])


def _closure(names: list[_Name], edges: Mapping[_Name, list[_Name]]) -> set[_Name]:
    found, pending = set(names), list(names)
    while pending:
        for name in edges.get(pending.pop(), ()):
            if name not in found:
                found.add(name)
                pending.append(name)
    return found


def _is_bound(comparison: Instruction, step: Instruction) -> bool:
    """Counting up while above a constant, as in `i > 0; i += n`, may mean to end by overflow."""
    is_downward = (step.operands[1].integer or 0) < 0
    is_above = comparison.operation.flags[-1] in ("sgt", "sge")
    return is_above == is_downward


def _locals(instruction: Instruction) -> list[str]:
    return syntax.references(instruction.text)[bool(instruction.result) :]

"""Lets signed arithmetic wrap, except in array indices and loop counters.

    %hash = mul nsw i32 %hash, 31    =>    %hash = mul i32 %hash, 31

nvcc assumes no overflow everywhere, but LLVM 22 draws far more from that, and breaks hashes and
random number generators that work under nvcc. The assumption only pays in indices and counters, so
it stays there. An index wraps too if its sign is tested though nothing in it is negative, or if
it is widened and compared with a 64-bit result. Both test for overflow, and nvcc keeps such a test.

A difference whose only use is a test of its sign does not wrap, so `a - b > 0` is `a > b`, as
under nvcc.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from nvshim.ir.model import Function, Instruction, Module
from nvshim.support.graph import reachable
from nvshim.transforms.transform import Context, transform

_MAY_OVERFLOW = ("add", "sub", "mul", "shl")
_TRANSPARENT = ("add", "sub", "mul", "sext", "phi", "select")

_Name = tuple[Function, str]


@transform("wrap-overflow", required=True)
def wrap_overflow(function: Function, context: Context) -> None:
    for each in function.find(*_MAY_OVERFLOW):
        if "nsw" in each.flags:
            graph = context.get(_Graph)
            if each.opcode == "sub" and (function, each.name) in graph.signs:
                continue
            if (function, each.name) not in graph.indices or graph.grows_geometrically(each):
                context.fired(each, "signed arithmetic wraps")
                each.drop_flags("nsw")


class _Graph:
    """What each integer is computed from, through calls too."""

    def __init__(self, module: Module) -> None:
        self._roots: list[_Name] = []
        self._inputs: defaultdict[_Name, list[_Name]] = defaultdict(list)
        self._phis: dict[_Name, list[str]] = {}
        self._sign_tested: list[_Name] = []
        self._compared: list[Instruction] = []  # tests of 64 bits
        self._steps: list[Instruction] = []
        for function in module.definitions:
            body = list(function.instructions())
            for instruction in body:
                self._add(function, instruction)
            steps = [each for each in body if each.opcode == "add" and self._carried(each)]
            tests = defaultdict(list)
            for test in (each for each in body if steps and each.opcode == "icmp"):
                tests[next(iter(test.references), "")].append(test)
            for step in steps:
                self._add_counter(step, tests)
        widened = [name for test in self._compared for name in _checked_by_widening(test)]
        tested = self._tested_for_sign() | _closure(widened, self._inputs)
        self.indices = _closure(self._roots, self._inputs) - tested
        self.signs = self._only_tested_for_sign()

    def _only_tested_for_sign(self) -> set[_Name]:
        computed = {(e.function, e.name) for e in self._steps if e.opcode in _MAY_OVERFLOW}

        def copied(name: _Name) -> Iterable[_Name]:
            return () if name in computed else filter(_is_used_once, self._inputs.get(name, ()))

        return set(reachable(filter(_is_used_once, self._sign_tested), copied))

    def _add(self, function: Function, instruction: Instruction) -> None:
        opcode, result = instruction.opcode, (function, instruction.result or "")
        if opcode == "call":
            self._add_call(function, instruction)
        elif opcode == "getelementptr":
            self._roots += [(function, name) for name in instruction.references]
        elif opcode == "ret":
            self._inputs[function, "ret"] += [(function, name) for name in instruction.references]
        elif opcode == "icmp" and _is_sign_test(instruction):
            self._sign_tested += [(function, name) for name in instruction.references]
        elif opcode == "icmp" and instruction.operands[0].type.bits == 64:
            self._compared.append(instruction)
        elif opcode in _TRANSPARENT:
            self._steps.append(instruction)
            self._inputs[result] += [(function, name) for name in instruction.references]
            if opcode == "phi":
                self._phis[result] = instruction.references

    def _add_call(self, function: Function, call: Instruction) -> None:
        if (callee := call.called) and not callee.is_declaration:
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
            self._roots.append((step.function, step.result or ""))

    def _carried(self, instruction: Instruction) -> list[str]:
        """The operands that are the instruction's own result from the round before."""
        function = instruction.function
        return [
            name
            for name in instruction.references
            if instruction.result in self._phis.get((function, name), ())
        ]

    def grows_geometrically(self, instruction: Instruction) -> bool:
        """As in `for (int i = 1; i > 0; i += i)`, which ends by overflowing."""
        return len(self._carried(instruction)) > (instruction.opcode in ("add", "sub"))

    def _tested_for_sign(self) -> set[_Name]:
        if not self._sign_tested:
            return set()
        users = defaultdict(list)
        for result, inputs in self._inputs.items():
            for name in inputs:
                users[name].append(result)
        negative = filter(_may_be_negative, self._steps)
        signed = _closure([(each.function, each.name) for each in negative], users)
        return _closure([name for name in self._sign_tested if name not in signed], self._inputs)


def _closure(names: list[_Name], edges: Mapping[_Name, list[_Name]]) -> set[_Name]:
    return set(reachable(names, lambda name: edges.get(name, ())))


def _is_used_once(name: _Name) -> bool:
    function, value = name
    return not value.startswith("%") or len(function.users(value)) == 1


def _may_be_negative(step: Instruction) -> bool:
    return step.opcode == "sub" or any((each.integer or 0) < 0 for each in step.operands)


def _is_sign_test(test: Instruction) -> bool:
    if not (test.predicate or "").startswith("s"):
        return False
    left, right = test.operands
    return right.integer in (0, 1, -1) if left.is_local else left.integer in (0, -1)


def _checked_by_widening(test: Instruction) -> list[_Name]:
    """The `i` of `(long long)a * b != i`, but not of a test against a bound, `i < (long)n * m`."""
    steps = [test.function.definitions().get(each.text) for each in test.operands]
    found = []
    for cast, other in (steps, steps[::-1]):
        if cast and other and cast.opcode == "sext" and other.opcode in _MAY_OVERFLOW:
            narrow = test.function.definitions().get(cast.operands[0].text)
            is_twin = narrow and narrow.opcode == other.opcode and _inputs(narrow) == _inputs(other)
            if is_twin or test.predicate in ("eq", "ne"):
                found.append((test.function, cast.name))
    return found


def _inputs(step: Instruction) -> set[str]:
    """Its operands, as they were before any widening."""
    casts = [(each, step.function.definitions().get(each.text)) for each in step.operands]
    return {(by.operands[0] if by and by.opcode == "sext" else each).text for each, by in casts}


def _is_bound(comparison: Instruction, step: Instruction) -> bool:
    """Counting up while above a constant, as in `i > 0; i += n`, may mean to end by overflow."""
    is_downward = (step.operands[1].integer or 0) < 0
    is_above = comparison.predicate in ("sgt", "sge")
    return is_above == is_downward

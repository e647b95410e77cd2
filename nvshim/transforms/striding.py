"""Unrolls loops such as `for (i = first; i < n; i += gridDim.x * blockDim.x)`.

LLVM cannot count their rounds, since the index might wrap, and so each round waits for its own
loads. Here a copy runs several rounds at a time for as long as more than that many are certain.
The loop itself then runs the rest, so every result still comes from it.
Every value must have a name.
"""

from dataclasses import dataclass

from nvshim.analysis.synchronisation import is_empty_assembly
from nvshim.ir import syntax
from nvshim.ir.model import Block, Instruction, Value
from nvshim.transforms import motion

_LESS = {("slt", True): "slt", ("ult", True): "ult", ("sge", False): "slt", ("uge", False): "ult"}
_SWAPPED = {"sgt": "slt", "ugt": "ult", "sle": "sge", "ule": "uge"}


@dataclass(frozen=True)
class StridedLoop:
    """One block that repeats while `index + stride` is less than `bound`."""

    block: Block
    index: Value
    stride: str
    bound: str
    less: str  # "slt" or "ult"

    @staticmethod
    def match(block: Block) -> "StridedLoop | None":
        inside = {each.result: each for each in block}
        branch = block.last
        if not branch or branch.opcode != "br" or len(set(branch.successors)) != 2:
            return None
        test = inside.get(branch.operands[0].text)
        if test is None or test.opcode != "icmp":
            return None
        predicate, (left, right) = test.operation.flags[-1], test.operands
        if predicate in _SWAPPED:
            predicate, left, right = _SWAPPED[predicate], right, left
        less = _LESS.get((predicate, branch.successors[0] == block.label))
        step = inside.get(left.text)
        if not less or right.text in inside or step is None or step.opcode != "add":
            return None
        index, stride = sorted(step.operands, key=lambda each: each.text not in inside)
        phi = inside.get(index.text)
        if phi is None or phi.opcode != "phi" or stride.text in inside or stride.text[0] != "%":
            return None
        is_simple = len(phi.incoming) == 2 and _incoming(phi, again=True)[0] == step.result
        # A barrier or a shuffle must be the same instruction for all the threads that meet there.
        has_calls = any(each.opcode == "call" and not _is_arithmetic(each) for each in block)
        return (
            StridedLoop(block, index, stride.text, right.text, less)
            if is_simple and not has_calls
            else None
        )

    def run_ahead(self, doublings: int) -> Instruction:
        """Put a loop of `2 ** doublings` rounds at a time before this one. Returns its latch."""
        function = self.block.function
        name = function.fresh_name("ahead")
        guard, body = Block(f"{name}.test", function), Block(f"{name}.rounds", function)
        phis = [each for each in self.block if each.opcode == "phi"]
        first = {each.value.text: f"{name}.{at}" for at, each in enumerate(phis)}
        values = first
        for number in range(2**doublings):
            values = self._copy_round(body, f"{name}.round{number}", values, phis)
        entry = _incoming(phis[0], again=False)[1]
        for phi in phis:
            own, start = phi.value.text, _incoming(phi, again=False)[0]
            ways = f"[ {start}, {entry} ], [ {values[own]}, {body.label} ]"
            guard.append(f"{first[own]} = phi {phi.type} {ways}")
            carried = f"[ {_incoming(phi, again=True)[0]}, {self.block.label} ]"
            phi.body = f"phi {phi.type} [ {first[own]}, {guard.label} ], {carried}"
        self._test(guard, name, first[self.index.text], doublings)
        guard.append(f"br i1 {name}, label {body.label}, label {self.block.label}")
        for block in function.blocks:
            if block.label == entry and block.last:
                block.last.substitute({self.block.label: guard.label})
        at = function.blocks.index(self.block)
        function.blocks[at:at] = [guard, body]
        return body.append(f"br label {guard.label}")

    def _copy_round(
        self, body: Block, name: str, values: dict[str, str], phis: list[Instruction]
    ) -> dict[str, str]:
        """Takes the values of the phis before the round, and returns them after it."""
        originals = self.block.instructions[len(phis) : -1]
        names = values | {
            each.result: f"{name}.{at}" for at, each in enumerate(originals) if each.result
        }
        for each in originals:
            body.append(syntax.substitute(each.text, names))
        carried = {phi.value.text: _incoming(phi, again=True)[0] for phi in phis}
        return {own: names.get(value, value) for own, value in carried.items()}

    def _test(self, guard: Block, name: str, index: str, doublings: int) -> None:
        """`index + stride * 2 ** doublings < bound`, in a form that cannot overflow."""
        kind = self.index.type
        guard.append(f"{name}.inside = icmp {self.less} {kind} {index}, {self.bound}")
        guard.append(f"{name}.not = xor {kind} {index}, -1")
        guard.append(f"{name}.left = add {kind} {self.bound}, {name}.not")
        guard.append(f"{name}.share = lshr {kind} {name}.left, {doublings}")
        guard.append(f"{name}.fits = icmp uge {kind} {name}.share, {self.stride}")
        guard.append(f"{name} = and i1 {name}.inside, {name}.fits")


def _incoming(phi: Instruction, again: bool) -> tuple[str, str]:
    """The value and the label of the way round the loop, or of the way in."""
    pairs = phi.incoming
    return next(
        (value.text, label) for value, label in pairs if (label == phi.block.label) == again
    )


def _is_arithmetic(call: Instruction) -> bool:
    if is_empty_assembly(call):
        return True
    callee = call.block.function.module.functions.get(call.callee or "")
    return bool(callee and "convergent" not in callee.attributes and not motion.effect(call))

"""Unrolls loops such as `for (i = first; i < n; i += gridDim.x * blockDim.x)`.

    for (; i < n; i += s)    =>    for (; i + 4 * s < n; i += 4 * s) { f(i); ... f(i + 3 * s); }
        f(i);                      for (; i < n; i += s) f(i);

LLVM cannot count their iterations, since the index might wrap, and so each waits for its own loads.

Legal because the copy runs only iterations that are certain, in their order, under a test that
cannot overflow. The loop itself runs the rest, so every result still comes from it. A loop with a
barrier or a shuffle is left, as that must be one instruction for all the threads that meet there.
"""

from dataclasses import dataclass

from nvshim.analysis.effects import effect, is_empty_assembly
from nvshim.analysis.loops import Loop, loops
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.support.graph import reachable
from nvshim.transforms.required.contraction import round_products_for_next_iteration
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils import unrolling
from nvshim.transforms.utils.unrolling import STOP, UNROLL, has_hint, set_hints


@transform("unroll-grid-stride")
def unroll_grid_stride(function: Function, context: Context) -> None:
    budgets, chosen = context.budgets, []
    for loop in function.get(loops) if function.find("phi") else ():
        strided = StridedLoop.match(loop)
        # Below a constant bound nothing wraps, and LLVM can count the iterations after all.
        if not strided or not strided.bound.startswith("%"):
            continue
        weight = unrolling.weight(loop)
        if has_hint(loop, "disable") or has_hint(loop, "count"):
            context.missed(loop.place, "a pragma says how to unroll the loop")
        elif reason := unrolling.why_heavy(loop, weight, budgets.loop_weight):
            context.missed(loop.place, reason)
        elif not unrolling.global_loads(loop):
            context.missed(loop.place, "the loop has no loads that could overlap")
        elif strided.stores_at_unknown_stride():
            context.missed(loop.place, "its loads could pass its stores only by a costly test")
            unrolling.pause(loop)
        else:
            is_light = unrolling.second_count(loop, budgets.second_unroll // weight) > 2
            chosen.append((loop, strided, weight, is_light))
    if (growth := 4 * sum(weight for _, _, weight, _ in chosen)) > budgets.first_growth:
        context.missed(function, unrolling.too_much(growth, budgets.first_growth))
        return
    growth = (8 + 2 - 4) * sum(weight for _, _, weight, is_light in chosen if is_light)
    if not (has_room := growth <= budgets.second_growth):
        reason = unrolling.too_much(growth, budgets.second_growth)
        context.missed(function, f"no loop runs more than 4 iterations at a time: {reason}")
    for loop, strided, _, is_light in chosen:
        # After eight at a time, a copy of two keeps the rest from running singly.
        steps = (3, 1) if is_light and has_room else (2,)
        context.fired(loop.place, f"the loop runs {2 ** steps[0]} iterations at a time")
        round_products_for_next_iteration(strided.block, context)
        set_hints(loop.latches, STOP, replacing=UNROLL)
        for doublings in steps:
            set_hints([strided.run_ahead(doublings)], STOP)


@dataclass(frozen=True)
class StridedLoop:
    """One block that repeats while `index + stride` is less than `bound`."""

    block: Block
    index: Value
    stride: str
    bound: str
    less: str  # "slt" or "ult"

    @staticmethod
    def match(loop: Loop) -> "StridedLoop | None":
        if len(loop.blocks) > 1 or not (test := loop.test) or test.order != "lt":
            return None
        block, inside = loop.header, {each.result: each for each in loop.header}
        step = inside.get(test.counter.text)
        if test.bound.text in inside or step is None or step.opcode != "add":
            return None
        index, stride = sorted(step.operands, key=lambda each: each.text not in inside)
        phi = inside.get(index.text)
        if phi is None or phi.opcode != "phi" or stride.text in inside or not stride.is_local:
            return None
        is_simple = len(phi.incoming) == 2 and _incoming(phi, again=True)[0] == step.result
        has_calls = any(each.opcode == "call" and not _is_arithmetic(each) for each in block)
        return (
            StridedLoop(block, index, stride.text, test.bound.text, f"{test.sign}lt")
            if is_simple and not has_calls
            else None
        )

    def stores_at_unknown_stride(self) -> bool:
        """As in `to[i * pitch] = x`, where only a reduction can tell what the other lanes touch."""
        inside = {each.result: each for each in self.block if each.opcode != "phi"}

        def sources(name: str) -> list[str]:
            return inside[name].references if name in inside else []

        places = [each.pointer.text for each in self.block if each.opcode == "store"]
        return any(
            made.opcode == "mul"
            and all(each.is_local for each in made.operands)
            and self.index.text in reachable([made.name], sources)
            for made in filter(None, map(inside.get, reachable(places, sources)))
        ) and not unrolling.is_restricted(self.block)

    def run_ahead(self, doublings: int) -> Block:
        """Puts a loop of `2 ** doublings` iterations at a time in front. Returns its latch."""
        function = self.block.function
        name = function.fresh_name("ahead")
        guard, body = Block(f"{name}.test", function), Block(f"{name}.rounds", function)
        phis = self.block.phis
        first = {each.name: f"{name}.{at}" for at, each in enumerate(phis)}
        values = first
        for number in range(2**doublings):
            values = self._copy_iteration(body, f"{name}.round{number}", values, phis)
        entry = _incoming(phis[0], again=False)[1]
        for phi in phis:
            own, start = phi.name, _incoming(phi, again=False)[0]
            ways = f"[ {start}, {entry} ], [ {values[own]}, {body.label} ]"
            guard.append(f"{first[own]} = phi {phi.type} {ways}")
            carried = f"[ {_incoming(phi, again=True)[0]}, {self.block.label} ]"
            phi.body = f"phi {phi.type} [ {first[own]}, {guard.label} ], {carried}"
        self._test(guard, name, first[self.index.text], doublings)
        mark_synthetic(guard.append(f"br i1 {name}, label {body.label}, label {self.block.label}"))
        for block in function.blocks:
            if block.label == entry and block.last:
                block.last.substitute({self.block.label: guard.label})
        body.append(f"br label {guard.label}")
        function.insert_blocks([guard, body], before=self.block)
        return body

    def _copy_iteration(
        self, body: Block, name: str, values: dict[str, str], phis: list[Instruction]
    ) -> dict[str, str]:
        """Takes the values of the phis before the iteration, and returns them after it."""
        originals = self.block.instructions[len(phis) : -1]
        names = values | {
            each.result: f"{name}.{at}" for at, each in enumerate(originals) if each.result
        }
        for each in originals:
            body.append(each.renamed(names))
        carried = {phi.name: _incoming(phi, again=True)[0] for phi in phis}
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
    callee = call.called
    return bool(callee and "convergent" not in callee.attributes and not effect(call))

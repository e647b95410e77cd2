"""Turns short nested branches into selects, which LLVM leaves if other paths join them.

    br %c, %arm, %join                       %x = add ...
    arm:  %x = add ...; br %join       =>    %chosen = select %c, %x, 0
    join: phi [%x, %arm], [0, %head], ...    join: phi [%chosen, %head], ...

That is the form of `a || (b && c)` and of `else if`. ptxas predicates one short arm, but around
nested ones it splits the warp.

Legal because only arithmetic moves, which touches no memory and cannot fault.
"""

from nvshim.analysis.effects import ARITHMETIC, MIN_MAX
from nvshim.analysis.flow import Flow
from nvshim.ir.builder import Builder
from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.libdevice import is_not_math

_CHEAP_CALLS = (*MIN_MAX, *(f"llvm.{n}." for n in ("abs", "fabs", "nvvm.fabs", "minnum", "maxnum")))
_MOST_COST = 10  # instructions that every thread then runs: about what a split warp loses


@transform("if-convert", on=is_not_math)
def if_convert(function: Function, context: Context) -> None:
    if any(len(phi.incoming) > 2 for phi in function.find("phi")):
        converter = _Converter(function, context)
        # LLVM prints an inner branch after the outer one, which may be short enough afterwards.
        for block in function.blocks[::-1]:
            converter.convert(block)


class _Converter:
    def __init__(self, function: Function, context: Context) -> None:
        flow, self._context = function.get(Flow), context
        self._blocks, self._ways_in = flow.blocks, flow.ways_in.copy()

    def _arm(self, label: str) -> Block | None:
        """The block, if it has one way in and one out, and may run when it should not."""
        block = self._blocks[label]
        if self._ways_in[label] != 1 or len(block.successors) != 1:
            return None
        *work, end = block
        return block if "llvm.loop" not in end.metadata and all(map(_is_cheap, work)) else None

    def convert(self, head: Block) -> None:
        branch, targets = head.terminator, head.successors
        if branch.opcode != "br" or len(set(targets)) != 2:
            return
        if branch.metadata.keys() - {"dbg"}:  # a hint about it
            return
        arms = [self._arm(label) for label in targets]
        ends = [
            arm.successors[0] if arm else label for arm, label in zip(arms, targets, strict=True)
        ]
        if ends[0] != ends[1] and any(arms):  # one arm may itself be where the other leads
            at = 1 if ends[0] == targets[1] else 0
            arms[at], ends[at] = None, targets[at]
        if ends[0] != ends[1]:
            return
        sources = [(arm or head).label for arm in arms]
        work = [each for arm in arms if arm for each in arm.instructions[:-1]]
        phis = self._blocks[ends[0]].phis
        choices = [phi for phi in phis if len(set(_values(phi, sources))) > 1]
        if (cost := sum(map(_cost, [*work, *choices]))) > _MOST_COST:
            self._context.missed(branch, f"a branch's arms cost {cost}, over {_MOST_COST}")
            return
        self._context.fired(branch, "a branch becomes selects")
        for each in work:
            each.move_before(branch)
        for phi in phis:
            _choose(phi, branch, sources)
        branch.body = f"br label {ends[0]}"
        self._ways_in[ends[0]] -= 1
        for arm in filter(None, arms):
            head.function.remove_block(arm)


def _choose(phi: Instruction, branch: Instruction, sources: list[str]) -> None:
    """Replace the phi's values from the two sources with one from the branch's block."""
    chosen, other = _values(phi, sources)
    if chosen != other:
        build = Builder(branch, "chosen")
        chosen = chosen.named(build(f"select {branch.operands[0]}, {chosen}, {other}"))
    kept = [way for way in phi.incoming if way[1] not in sources]
    phi.incoming = [*kept, (chosen, branch.block.label)]


def _values(phi: Instruction, sources: list[str]) -> list[Value]:
    by_label = {label: value for value, label in phi.incoming}
    return [by_label[label] for label in sources]


def _is_cheap(instruction: Instruction) -> bool:
    if instruction.calls(_CHEAP_CALLS):
        return not instruction.call.promises_values
    return instruction.opcode in ARITHMETIC


def _cost(instruction: Instruction) -> int:
    """Arithmetic on 64 bits takes two instructions."""
    return 2 if any(each.type.text in ("i64", "double") for each in instruction.operands) else 1

"""Turns short branches into selects where LLVM does not: when further paths join them.

That is the form of `a || (b && c)` and of `else if`. ptxas predicates one short arm, but around
nested ones it splits the warp. Every value must have a name.
"""

import re
from collections import Counter

from nvshim.ir import syntax
from nvshim.ir.model import Block, Function, Instruction
from nvshim.transforms import motion

_CHEAP_CALL = re.compile(r"llvm\.([su]m(in|ax)|abs|(nvvm\.)?fabs|m(in|ax)num)\.")
_WIDE = re.compile(r" (i64|double) ")
_MANY_WAYS = re.compile(r"= phi .*\], \[.*\], \[")
_MOST_COST = 10  # instructions that every thread then runs, the selects included


def flatten_branches(function: Function) -> bool:
    """Returns whether any changed."""
    if not _MANY_WAYS.search(function.body or ""):
        return False
    flattener = _Flattener(function)
    # LLVM prints an inner branch after the outer one, which may be short enough once it is flat.
    return sum(flattener.flatten(block) for block in function.blocks[::-1]) > 0


class _Flattener:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._blocks = {block.label: block for block in function.blocks}
        self._ways_in = Counter(label for block in function.blocks for label in block.successors)

    def _arm(self, label: str) -> Block | None:
        """The block, if it has one way in and one out, and may run when it should not."""
        block = self._blocks[label]
        if self._ways_in[label] != 1 or len(block.successors) != 1:
            return None
        *work, end = block
        return block if "!llvm.loop" not in end.text and all(map(_is_cheap, work)) else None

    def flatten(self, head: Block) -> bool:
        branch, targets = head.last, head.successors
        if not branch or branch.opcode != "br" or len(set(targets)) != 2:
            return False
        if branch.metadata.keys() - {"dbg"}:  # a hint about it
            return False
        arms = [self._arm(label) for label in targets]
        ends = [
            arm.successors[0] if arm else label for arm, label in zip(arms, targets, strict=True)
        ]
        if ends[0] != ends[1] and any(arms):  # one arm may itself be where the other leads
            at = 1 if ends[0] == targets[1] else 0
            arms[at], ends[at] = None, targets[at]
        if ends[0] != ends[1]:
            return False
        sources = [(arm or head).label for arm in arms]
        work = [each for arm in arms if arm for each in arm.instructions[:-1]]
        phis = [each for each in self._blocks[ends[0]] if each.opcode == "phi"]
        choices = [phi for phi in phis if len(set(_values(phi, sources))) > 1]
        if sum(map(_cost, [*work, *choices])) > _MOST_COST:
            return False
        for each in work:
            motion.move(each, branch)
        for phi in phis:
            self._choose(phi, branch, sources)
        branch.body = f"br label {ends[0]}"
        self._ways_in[ends[0]] -= 1
        for arm in filter(None, arms):
            self._function.blocks.remove(arm)
        return True

    def _choose(self, phi: Instruction, branch: Instruction, sources: list[str]) -> None:
        """Replace the phi's values from the two sources with one from the branch's block."""
        chosen, other = _values(phi, sources)
        if chosen != other:
            values = f"{phi.type} {chosen}, {phi.type} {other}"
            chosen = self._function.fresh_name("chosen")
            branch.insert_before(f"{chosen} = select {branch.operands[0]}, {values}")
        ways = [f"[ {v.text}, {label} ]" for v, label in phi.incoming if label not in sources]
        phi.body = f"phi {phi.type} {', '.join([*ways, f'[ {chosen}, {branch.block.label} ]'])}"


def _values(phi: Instruction, sources: list[str]) -> list[str]:
    by_label = {label: value.text for value, label in phi.incoming}
    return [by_label[label] for label in sources]


def _is_cheap(instruction: Instruction) -> bool:
    if instruction.opcode == "call":
        is_short = bool(_CHEAP_CALL.match(instruction.callee or ""))
        return is_short and "noundef" not in syntax.keywords(instruction.text)
    return instruction.opcode in motion.ARITHMETIC


def _cost(instruction: Instruction) -> int:
    return 2 if _WIDE.search(instruction.text) else 1

"""Puts instructions or a loop under a condition, with or without a copy for the other case."""

from itertools import takewhile

from nvshim.analysis.loops import Loop
from nvshim.instrument.api.workspace import Workspace
from nvshim.ir.model import Block, Instruction, Value
from nvshim.ir.types import I1
from nvshim.transforms.utils.cloning import clone_blocks, pass_results_in_memory

_LIKELY = '!{!"branch_weights", i32 1000000, i32 1}'


def split(
    workspace: Workspace, first: Instruction, last: Instruction, condition: Value, with_copies: bool
) -> dict[Instruction, Instruction]:
    """The phis after the run take over its names, so that values that a pass holds stay valid."""
    if condition.type != I1:
        raise TypeError(f"a condition must be an i1, not {condition.type}")
    function = first.function
    workspace.fuse_now(function)  # a product cannot be fused through a phi
    following = last.next
    run = list(takewhile(lambda each: each is not following, first.onwards()))
    if last not in run or following is None or {each.opcode for each in run} & {"phi", "alloca"}:
        raise ValueError(f"no run of ordinary instructions within a block leads from {first}")
    inside = set(run)
    leaving = [each.value for each in run if each.result and not inside.issuperset(each.users)]
    branch, end = function.branch_before(following, condition.text)
    branch.attach("prof", function.module.metadata.add(_LIKELY))
    ends = [end, function.add_else(branch)] if with_copies else [end, branch]
    own, other = (
        {each.result: function.fresh_name(hint) for each in run if each.result}
        for hint in ("likely", "unlikely")
    )
    copies = {each: ends[1].insert_before(each.renamed(other)) for each in run if with_copies}
    for each in run:
        each.move_before(end)
        each.text = each.renamed(own)
    for value in leaving:
        ways = own[value.text], other[value.text] if with_copies else "zeroinitializer"
        listed = (f"[ {way}, {each.block.label} ]" for way, each in zip(ways, ends, strict=True))
        following.insert_before(f"{value.text} = phi {value.type} {', '.join(listed)}")
    for each in {branch, *ends}:
        workspace.mark(each, first)
    return copies


def of_loop(
    workspace: Workspace, loop: Loop, condition: Value
) -> list[tuple[Instruction, Instruction]]:
    function, (entry,) = loop.header.function, loop.entries
    workspace.fuse_now(function)
    pass_results_in_memory(loop)
    name = function.fresh_name("version")
    choice = Block(f"{name}.choice", function)
    entry.terminator.substitute({loop.header.label: choice.label})
    for phi in loop.header.phis:
        phi.substitute({entry.label: choice.label})
    copies = clone_blocks(loop.blocks, name, {})
    branch = choice.append(
        f"br {condition.bare}, label {loop.header.label}, label {copies[0].label}"
    )
    workspace.mark(branch, entry.terminator)
    branch.attach("prof", function.module.metadata.add(_LIKELY))
    function.insert_blocks([choice, *copies], before=loop.header)
    return list(zip(loop.instructions(), (each for block in copies for each in block), strict=True))

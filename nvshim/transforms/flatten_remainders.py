"""Puts the last iterations that unrolling leaves over side by side, in place of one in another.

    if (rest > 1) { f(1); if (rest > 2) f(2); }    =>    if (rest > 1) f(1); if (rest > 2) f(2);

ptxas predicates short blocks that hold no branch, and then starts all their loads at once. A loop
of a few iterations so waits for memory once less.

Legal because each block runs exactly when it did, and in the same order.
"""

from nvshim.analysis.effects import Effect, effect, is_plain_global
from nvshim.analysis.flow import Flow
from nvshim.ir.builder import Builder
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Block, Function, Value
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.motion import lift

_LONGEST = 16  # instructions, of which many fold into addresses: ptxas predicates no more


@transform("flatten-remainders")
def flatten_remainders(function: Function, context: Context) -> None:
    if not function.with_metadata("llvm.loop"):
        return
    flow, changed = function.get(Flow), set[Block]()
    for label in flow.order:
        if (nest := _nest(label, flow)) and changed.isdisjoint(nest):
            head, outer, *_ = nest
            later = {each.name: each for each in outer if each.result}
            if lift(outer.terminator.operands[0].text, later, head.terminator):
                context.fired(outer.terminator, "left-over iterations start their loads together")
                _flatten(*nest)
                changed.update(nest[:3])


def _nest(label: str, flow: Flow) -> tuple[Block, Block, Block, Block] | None:
    """If this block is the inner one of two that may each be skipped, by a branch to its end."""
    blocks, ends = [flow.blocks[label]], flow.successors[label]
    for _ in range(2):
        if len(ends) != 1 or flow.ways_in[label] != 1 or not _only_loads(blocks[0]):
            return None
        (label,) = flow.predecessors[label]
        branch = flow.blocks[label].terminator
        is_skip = branch.opcode == "br" and {*branch.successors} == {blocks[0].label, *ends}
        if not is_skip or flow.dominates(ends[0], label):
            return None
        blocks.insert(0, flow.blocks[label])
    return blocks[0], blocks[1], blocks[2], flow.blocks[ends[0]]


def _only_loads(block: Block) -> bool:
    body = block.instructions
    if len(body) > _LONGEST or block.phis or not any(map(is_plain_global, body)):
        return False
    return all(effect(each) is not Effect.WRITE and each.opcode != "store" for each in body)


def _flatten(head: Block, outer: Block, inner: Block, end: Block) -> None:
    function, build = head.function, Builder(head.terminator, "both")
    first, second = _enters(build, head, outer), _enters(build, outer, inner)
    both = build(f"select i1 {first}, i1 {second}, i1 false")
    between = Block(function.fresh_name("between"), function)

    def joined(skipped: Value, run: Value) -> str:
        ways = f"[ {skipped.text}, {head.label} ], [ {run.text}, {outer.label} ]"
        return Builder(between, "joined")(f"phi {run.type} {ways}")

    function.insert_blocks([between], before=inner)
    made = [e for e in outer if e.result and any(user.block is not outer for user in e.users)]
    names = {each.name: joined(each.value.named("poison"), each.value) for each in made}
    for each in inner:
        each.substitute(names)
    for phi in end.phis:
        values = {label: value for value, label in phi.incoming}
        ways = [way for way in phi.incoming if way[1] not in (head.label, outer.label, inner.label)]
        last, run = values[inner.label], values[outer.label]
        ways.append((last.named(names.get(last.text, last.text)), inner.label))
        phi.incoming = [*ways, (run.named(joined(values[head.label], run)), between.label)]
    mark_synthetic(between.append(f"br i1 {both}, label {inner.label}, label {end.label}"))
    head.terminator.substitute({end.label: between.label})
    outer.terminator.body = f"br label {between.label}"


def _enters(build: Builder, block: Block, following: Block) -> str:
    condition = block.terminator.operands[0].text
    is_first = block.successors[0] == following.label
    return condition if is_first else build(f"xor i1 {condition}, true")

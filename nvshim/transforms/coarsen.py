"""Has each block or thread of a specialised body do the work of several, step by step.

    sum += a[row(block)][k] * b[k];    =>    if (block >= grid / 2) return;
                                             x = b[k]; sum += a[row(block)][k] * x;
                                             sum2 += a[row(block + grid / 2)][k] * x;

What does not depend on that index is loaded and computed once, and the rest overlaps.

Legal because blocks and warps may run in any order, and in step is one. The body must take the same
branches for every index, and have no local memory, nor any way to wait for another block, or to
learn where it runs other than by the index that is changed here. Blocks must have no shared memory.
Threads may, and barriers too: whole warps return at the start, and no barrier waits for those.
"""

from collections.abc import Iterable, Iterator

from nvshim.analysis.effects import ARITHMETIC, REGISTER, is_empty_assembly
from nvshim.analysis.flow import Flow
from nvshim.analysis.synchronisation import Callees, is_ordered_access, is_point
from nvshim.config.tuning_file import Coarsening
from nvshim.ir.builder import Builder
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Function, Instruction
from nvshim.ir.types import I32, AddressSpace
from nvshim.support.graph import reachable
from nvshim.transforms.specialize import COARSEN, SecondBody
from nvshim.transforms.transform import Context, transform

_LARGEST_BODY = 4000  # instructions, with all their copies
_OF_THE_LAUNCH = tuple(f"{REGISTER}{each}." for each in ("tid", "ntid", "ctaid", "nctaid"))
_BLOCK_BARRIERS = ("llvm.nvvm.barrier.cta.sync.aligned.all", "llvm.nvvm.barrier.cta.sync.all")


@transform("coarsen", on=lambda function: COARSEN in function.attributes)
def coarsen(kernel: Function, context: Context) -> None:
    how = Coarsening.parse(kernel.attributes.get(COARSEN) or "")
    kernel.attributes.discard(COARSEN)
    if not (second := SecondBody.of(kernel)):
        context.missed(kernel, "it has no specialised body")
        return
    flow, mark, body = kernel.get(Flow), second.mark, second.instructions
    index = f"{'tid' if how.unit == 'thread' else 'ctaid'}.{how.axis}"
    used = dict.fromkeys(reachable(body, lambda each: _operands(each, kernel)))
    indices = filter(used.__contains__, kernel.calls(REGISTER + index))
    varying = set(reachable(indices, lambda each: filter(used.__contains__, each.users)))
    if reason := next(_obstacles(second, used, varying, how), None):
        context.missed(mark, reason)
    else:
        outside = varying.difference(body)
        early = [each for at in flow.order for each in flow.blocks[at] if each in outside]
        copied = [each for each in body if each in varying or each.opcode == "store"]
        _interleave(mark, early, copied, index, how.factor)
        context.fired(mark, f"each {how.unit} does the work of {how.factor} along {how.axis}")
    second.erase_marks()


def _operands(instruction: Instruction, kernel: Function) -> Iterator[Instruction]:
    return filter(None, map(kernel.definitions().get, instruction.references))


def _obstacles(
    second: SecondBody, used: Iterable[Instruction], varying: set[Instruction], how: Coarsening
) -> Iterator[str]:
    """`used` is the body, and what LLVM has hoisted out of it."""
    kernel, body, is_threads = second.mark.function, second.instructions, how.unit == "thread"
    labels = {block.label for block in second.blocks}
    readers = Callees(kernel.module, _has_impure_call)
    if how.factor * len(body) > _LARGEST_BODY:
        yield f"its copies would have over {_LARGEST_BODY} instructions"
    if kernel.find("alloca"):
        yield "it has local memory"
    if not is_threads and kernel.uses_space(AddressSpace.SHARED):
        yield "it has shared memory"
    if _may_write_an_argument(kernel):
        yield "each thread changes its own copy of an argument"
    for each in used:
        is_plain = each.calls(("llvm.assume", *_OF_THE_LAUNCH)) or is_empty_assembly(each)
        is_plain |= is_threads and each.calls(_BLOCK_BARRIERS) and each not in varying
        is_opaque = (
            each.opcode == "call"
            and not is_plain
            and (not _is_pure(each) or readers.reach_one(each.callee))
        )
        if is_ordered_access(each) or is_opaque or (is_point(each) and not is_plain):
            yield "it synchronises, or makes a call that may do so or read the index"
        if each in varying and each.successors:
            yield f"a branch depends on the {how.unit}'s index"
        for label in set(each.successors) - labels:
            if [e.opcode for e in kernel.get(Flow).blocks[label]] != ["ret"]:
                yield "it shares its end with the general body"
    if any(e.opcode not in ARITHMETIC and not e.calls(REGISTER) for e in varying - set(body)):
        yield "it shares its start with the general body"


def _is_pure(call: Instruction) -> bool:
    """`memory(none)` is not enough: it allows the reading of registers."""
    if not (callee := call.called) or call.calls((REGISTER, "llvm.nvvm.activemask")):
        return False
    is_known = not callee.is_declaration or call.calls(("llvm.", "__nv_"))
    return is_known and callee.attributes.get("memory") == "none"


def _has_impure_call(function: Function) -> bool:
    return not function.name.startswith("__nv_") and not all(map(_is_pure, function.find("call")))


def _may_write_an_argument(kernel: Function) -> bool:
    """A class that is passed by value becomes local memory only later."""
    by_value = (each for each in kernel.parameters if "byval" in each.attributes)
    return any(
        "readonly" not in each.attributes and "readnone" not in each.attributes for each in by_value
    )


def _interleave(
    mark: Instruction,
    early: list[Instruction],
    copied: list[Instruction],
    register: str,
    factor: int,
) -> None:
    """The body's facts make the axis a multiple of the factor."""
    kernel, build, index = mark.function, Builder(mark, "part"), REGISTER + register
    share = build(f"udiv {build.call(f'{REGISTER}n{register}', I32)}, {factor}")
    is_idle = build(f"icmp uge {build.call(index, I32)}, {share}")
    results = [each.result for each in (*early, *copied) if each.result]
    for part in reversed(range(1, factor)):
        names, step = (
            {name: kernel.fresh_name("part") for name in results},
            build(f"mul i32 {share}, {part}"),
        )
        for each in (*early, *copied):
            text = (
                f"{names[each.name]} = add nuw nsw i32 {each.name}, {step}"
                if each.callee == index
                else each.renamed(names)
            )
            mark.insert_before(text) if each in early else each.insert_after(text)
    branch, end = kernel.branch_before(mark, is_idle)
    mark_synthetic(branch)
    end.body = "ret void"

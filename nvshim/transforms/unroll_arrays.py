"""Fully unrolls the loops that index a local array, so that the array can live in registers.

    for (i = 0; i < 64; i++) a[i] = f(i);    =>    a0 = f(0); ... a63 = f(63);

So too a loop that does little but read constant memory, which is quicker at fixed places. This
chooses the loops, by pausing all others; LLVM then unrolls with a large budget.

Legal because unrolling keeps each thread's instructions in their order, and LLVM knows not to
split a barrier.
"""

from collections.abc import Iterable, Mapping
from math import prod

from nvshim.analysis.effects import ARITHMETIC, DIVISIONS, MIN_MAX
from nvshim.analysis.loops import Loop, loops
from nvshim.analysis.pointers import Pointers
from nvshim.ir.model import Function, Instruction
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils import unrolling
from nvshim.transforms.utils.libdevice import is_math, is_not_math

_TABLE_LOOP = 16  # weight: in a heavier loop, reading the table is the lesser cost
_MOST_MATH = 1600  # instructions: more run once each, at the pace of instruction fetch
_FLOATING = {"bitcast", "fcmp", "fadd", "fsub", "fmul", "fneg"}
_FOLDING = {"phi", *DIVISIONS, *ARITHMETIC - _FLOATING}


@transform("unroll-arrays", on=is_not_math)
def unroll_arrays(function: Function, context: Context) -> None:
    arrays, has_table = function.find("alloca"), function.uses_space(AddressSpace.CONSTANT)
    if not (arrays or has_table) or not function.find("phi"):
        return
    definitions, pointers = function.definitions(), function.get(Pointers)
    counters: set[str] = set()
    for array in arrays:
        found = _counters(map(definitions.__getitem__, pointers.derived(array.name)), definitions)
        if found is None:
            context.missed(array, "a local array is indexed by a value known only at run time")
        counters |= found or set()
    addresses = filter(_is_in_constant, function.find("getelementptr") if has_table else ())
    readers = {name for each in addresses for name in _counters([each], definitions) or ()}

    def gain(loop: Loop) -> str | None:
        own = {each.result for each in loop.header.phis}
        if own & counters:
            return "indexes a local array"
        is_reader = own & readers and unrolling.weight(loop) <= _TABLE_LOOP
        return "reads constant memory" if is_reader else None

    gains = {loop: gain(loop) for loop in (function.get(loops) if counters or readers else ())}
    chosen = [loop for loop, why in gains.items() if why]
    for loop in [each for each in chosen if _math_size(each, chosen) > _MOST_MATH]:
        if not unrolling.has_hint(loop):
            context.missed(
                loop.place, "copies of the loop's math would not fit the instruction cache"
            )
            gains[loop] = None
    for loop, why in gains.items() if any(gains.values()) else ():
        if why:
            context.fired(loop.place, f"the loop {why}, and gets a large budget for unrolling")
        else:
            unrolling.set_hints(loop.latches, unrolling.PAUSE)


def _math_size(loop: Loop, unrolled: list[Loop]) -> int:
    """Of the calls that are yet to be inlined, each of which LLVM takes for one instruction."""
    calls = (each for each in loop.instructions() if each.called and is_math(each.called))
    inner = [each for each in unrolled if each.header in loop.blocks]
    return sum(
        (call.called.size if call.called else 0)
        * prod(each.iterations or 1 for each in inner if call.block in each.blocks)
        for call in calls
    )


def _is_in_constant(address: Instruction) -> bool:
    variable = address.module.variable(address.operands[0])
    return variable is not None and variable.address_space == AddressSpace.CONSTANT


def _counters(
    addresses: Iterable[Instruction], definitions: Mapping[str, Instruction]
) -> set[str] | None:
    """The phis that the addresses depend on; None if they also depend on run-time data."""
    pending = list(addresses)
    seen = set(pending)
    while pending:
        if (step := pending.pop()).opcode == "alloca":
            continue
        is_table_read = step.opcode == "load" and _reads_table(step, definitions)
        if not (step.opcode in _FOLDING or is_table_read or step.calls((*MIN_MAX, "llvm.abs."))):
            return None
        for name in [each.text for each in step.operands if each.is_local]:
            if name not in definitions:
                return None
            if (source := definitions[name]) not in seen:
                seen.add(source)
                pending.append(source)
    return {each.name for each in seen if each.opcode == "phi"}


def _reads_table(load: Instruction, definitions: Mapping[str, Instruction]) -> bool:
    """Whether the load is from a constant or a local array, which unrolling may fold."""
    address = load
    while address is load or address.opcode in ("getelementptr", "addrspacecast"):
        pointer = address.operands[0]
        if pointer.text not in definitions:
            return (table := load.module.variable(pointer)) is not None and table.constant
        address = definitions[pointer.text]
    return address.opcode == "alloca"

"""Unrolls light innermost loops, so that the loads of several iterations are in flight at once.

    for (i = 0; i < n; i++) f(i);    =>    for (; i + 3 < n; i += 4) { f(i); ... f(i + 3); } ...

This chooses the loops and their counts, by pausing all others; LLVM then unrolls. It does so in
two steps, by four and then further. Short loops so keep most of the gain, which one large step
would leave to its remainder.

Legal because unrolling keeps each thread's instructions in their order, and LLVM gives a loop with
a barrier no remainder.
"""

from nvshim.analysis.loops import Loop, loops
from nvshim.ir.model import Function
from nvshim.ir.types import AddressSpace
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.unroll_grid_stride import StridedLoop
from nvshim.transforms.utils import unrolling
from nvshim.transforms.utils.unrolling import FIRST_COUNT, PAUSE, STOP, UNROLL, WRITES, has_hint

FACTOR = "nvshim-unroll"  # a kernel's attribute, from a tuning file
_SHORT_ARITHMETIC = 16  # weight, of which the counter and the branch are much
_LONG_ARITHMETIC = 48  # weight: enough to hide a load behind the next iteration
_VECTOR = 4  # words, which one instruction loads


@transform("unroll-partial")
def unroll_partial(function: Function, context: Context) -> None:
    budgets = context.budgets
    found = function.get(loops) if function.find("phi") else ()
    weights = {
        loop: unrolling.weight(loop) if loop.is_innermost else 0
        for loop in found
        if not has_hint(loop, "disable")
    }
    reasons = {
        loop: weight
        and (unrolling.why_heavy(loop, weight, budgets.loop_weight) or _why_brief(loop))
        for loop, weight in weights.items()
    }
    light = {loop: weight for loop, weight in weights.items() if weight and not reasons[loop]}
    if (growth := FIRST_COUNT * sum(light.values())) > budgets.first_growth:
        reasons |= dict.fromkeys(light, unrolling.too_much(growth, budgets.first_growth))
        light = {}
    seconds, factor = _second_counts(function, light, context), function.attributes.get(FACTOR)
    for loop, reason in reasons.items():
        if factor and weights[loop] and int(factor) * weights[loop] <= budgets.first_growth:
            unrolling.set_hints(
                loop.latches, _count(int(factor)) if factor != "1" else STOP, replacing=UNROLL
            )
            context.fired(loop.place, f"the loop is unrolled by {factor}, as its tuning says")
        elif loop in light:
            _choose_counts(loop, light[loop], seconds[loop], context)
        elif not unrolling.pause(loop):
            context.fired(loop.place, "the loop is unrolled as its pragma says")
        elif reason:
            context.missed(loop.place, reason)


def _why_brief(loop: Loop) -> str | None:
    """A block that strides over a shared array is done in a round or two."""
    accesses = [each for each in loop.instructions() if each.opcode in ("load", *WRITES)]
    near = {each for each in accesses if each.pointer.type.address_space == AddressSpace.SHARED}
    waits = any(each.opcode == "load" and each not in near for each in accesses)
    if near and not waits and not has_hint(loop) and StridedLoop.match(loop):
        return "counting its iterations takes a division, and it loads only shared memory"
    return None


def _second_counts(function: Function, light: dict[Loop, int], context: Context) -> dict[Loop, int]:
    budgets = context.budgets
    counts = {
        loop: unrolling.second_count(loop, budgets.second_unroll // weight)
        for loop, weight in light.items()
    }
    growth = sum(FIRST_COUNT * light[loop] * (count - 1) for loop, count in counts.items())
    if growth <= budgets.second_growth:
        return counts
    reason = unrolling.too_much(growth, budgets.second_growth)
    context.missed(function, f"no loop is unrolled by more than {FIRST_COUNT}: {reason}")
    return dict.fromkeys(counts, 1)


def _choose_counts(loop: Loop, weight: int, second: int, context: Context) -> None:
    then = _count(second) if second > 1 else STOP
    if not loop.is_nested and _is_short_arithmetic(loop, weight):
        second, then = 1, PAUSE  # LLVM's own last step would forbid ptxas to go on
    first = 2 if _is_long_arithmetic(loop, weight) and not has_hint(loop) else FIRST_COUNT
    how = "as its pragma says" if has_hint(loop, "count") else f"by up to {first * second}"
    context.fired(loop.place, f"the loop is unrolled {how}, if LLVM can count its iterations")
    hints = [f'!{{!"{UNROLL}followup_unrolled", {then}}}']
    unrolling.set_hints(loop.latches, *hints, *[_count(first)] * (first != FIRST_COUNT))


def _count(count: int) -> str:
    return f'!{{!"{UNROLL}count", i32 {count}}}'


def _is_short_arithmetic(loop: Loop, weight: int) -> bool:
    """ptxas unrolls such a loop further."""
    touches_memory = any(each.opcode in ("load", *WRITES) for each in loop.instructions())
    return len(loop.blocks) == 1 and weight <= _SHORT_ARITHMETIC and not touches_memory


def _is_long_arithmetic(loop: Loop, weight: int) -> bool:
    """Two iterations of such a loop already hide its loads, and more only take registers."""
    words = unrolling.words([each for each in loop.header if each.opcode == "load"])
    return len(loop.blocks) == 1 and weight > _LONG_ARITHMETIC and 0 < words <= _VECTOR

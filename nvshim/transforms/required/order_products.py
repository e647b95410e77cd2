"""Puts first the product of `a*b + c*d` that cicc would fuse, since LLVM fuses the first.

Both compilers put the operand of lower rank first, as LLVM's Reassociate defines it: loads and
phis are ranked by their place, and arithmetic one above its operands. But cicc also ranks every
call by its place, `fabsf`, `fmaxf` and conversions to integers among them, and it ranks loops
before they are unrolled.
"""

from nvshim.analysis.effects import ATOMICS, MIN_MAX, REGISTER
from nvshim.analysis.flow import Flow
from nvshim.ir.model import Function, Instruction
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.libdevice import is_not_math

_BY_PLACE = ("load", "phi", "call", "fptosi", "fptoui", *ATOMICS)
_ARITHMETIC_CALLS = (REGISTER, *MIN_MAX)  # selects, to cicc
_BLOCK = 2**16  # between the ranks of neighbouring blocks
_FIRST = "nvshim.first"  # metadata, which copies keep


@transform("rank-products", on=is_not_math, required=True)
def rank_products(function: Function, context: Context) -> None:
    """Notes the product that cicc would fuse in a loop, for when that has been unrolled."""
    sums = _sums_of_products(function) if context.options.fmad and function.find("phi") else {}
    ranks = _ranks(function) if sums else {}
    for each, products in sums.items():
        flow = function.get(Flow)
        if headers := flow.loops.get(each.block.label):
            lower, higher = sorted(products, key=lambda product: ranks[product.name])
            if ranks[higher.name] > ranks[headers[-1]]:
                context.fired(each, "its product of lower rank is noted")
                lower.attach(_FIRST, function.module.metadata.add("!{}"))


@transform("order-products", on=is_not_math, required=True)
def order_products(function: Function, context: Context) -> None:
    sums = _sums_of_products(function) if context.options.fmad else {}
    ranks = _ranks(function) if sums else {}
    for each, products in sums.items():
        first, second = ((not e.attachment(_FIRST), ranks.get(e.name, 0)) for e in products)
        if second < first:
            context.fired(each, "the other product is fused, as under nvcc")
            for at, product in enumerate(reversed(products)):
                each.set_operand(at, product.value)
    for each in function.with_metadata(_FIRST):
        each.attach(_FIRST, None)


def _sums_of_products(function: Function) -> dict[Instruction, list[Instruction]]:
    sums = function.find("fadd")
    products = {each.name: each for each in function.find("fmul")} if sums else {}
    return {
        each: [products[term.text] for term in each.operands]
        for each in sums
        if all(term.text in products for term in each.operands)
    }


def _ranks(function: Function) -> dict[str, int]:
    flow = function.get(Flow)
    ranks = {each.reference: at for at, each in enumerate(function.parameters, 3)}
    for number, label in enumerate(flow.order, 1):
        ranks[label] = place = number * _BLOCK
        for each in flow.blocks[label]:
            place += (is_placed := _is_ranked_by_place(each)) or each.opcode == "store"
            if each.result and is_placed:
                ranks[each.name] = place
            elif each.result:
                highest = max((ranks.get(name, 0) for name in each.references), default=0)
                ranks[each.name] = highest + (each.opcode != "fneg")
    return ranks


def _is_ranked_by_place(instruction: Instruction) -> bool:
    return instruction.opcode in _BY_PLACE and not instruction.calls(_ARITHMETIC_CALLS)

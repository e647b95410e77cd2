"""Keeps instrumentation from changing which products are fused into additions.

The code generator fuses only within a block, and looks at how often a product is used. A hook
that branches, or that receives a product, would change the last bit of results. So the choice
is made here, by the code generator's rule, on the function as it was before.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from nvshim.ir import syntax
from nvshim.ir.model import Function, Instruction, Type
from nvshim.unit import CodeOptions

_SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}


@dataclass(frozen=True)
class Pair:
    sum: Instruction
    product: Instruction
    side: int  # which operand of the sum the product is
    negated: bool  # whether an fneg lies between them
    operand: str  # that operand, as it was


def applies(options: CodeOptions) -> bool:
    return options.fmad and not options.debug


def plan(function: Function) -> list[Pair]:
    sums = [i for i in function.instructions() if i.opcode in ("fadd", "fsub")]
    sources = {i.result: i for i in function.instructions() if i.opcode in ("fmul", "fneg")}
    if not sums or not sources:
        return []
    uses = Counter(syntax.references(function.body or ""))
    pairs = []
    for instruction in sums:
        candidates = []
        for side, operand in enumerate(instruction.operands):
            product = sources.get(operand.text)
            negated = product is not None and product.opcode == "fneg"
            if product and negated and product.block is instruction.block:
                product = sources.get(product.operands[0].text)
            if product and product.opcode == "fmul" and product.block is instruction.block:
                candidates.append(Pair(instruction, product, side, negated, operand.text))
        if candidates:  # of two products the less used one, else the first
            pairs.append(min(candidates, key=lambda pair: uses[pair.product.result or ""]))
    return pairs


def apply(pairs: Iterable[Pair]) -> None:
    for pair in pairs:
        total = pair.sum
        if (
            total.operands[pair.side].text != pair.operand
            or total.type.scalar.text not in _SUFFIXES
        ):
            continue  # the pass has replaced the product
        left, right = (operand.text for operand in pair.product.operands)
        addend = total.operands[1 - pair.side].text
        subtracts = total.opcode == "fsub"
        if pair.negated != (subtracts and pair.side == 1):
            left = _negate(total, left)
        if subtracts and pair.side == 0:
            addend = _negate(total, addend)
        type_ = total.type
        fma = total.block.function.module.declare(_fma_name(type_), type_, [type_] * 3)
        arguments = ", ".join(f"{type_} {value}" for value in (left, right, addend))
        total.body = " ".join(("call", *total.operation.flags, f"{type_} @{fma.name}({arguments})"))
        total.attach("fpmath", None)


def _negate(user: Instruction, value: str) -> str:
    name = user.block.function.fresh_name("negated")
    negation = user.insert_before(f"{name} = fneg {user.type} {value}")
    negation.attach("dbg", user.debug_location)
    return name


def _fma_name(type_: Type) -> str:
    lanes = f"v{type_.count}" if type_.kind == "vector" else ""
    return f"llvm.fma.{lanes}{_SUFFIXES[type_.scalar.text]}"

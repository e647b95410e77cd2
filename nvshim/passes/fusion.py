"""Keeps instrumentation from changing which products are fused into additions.

The code generator fuses only within a block, and looks at how often a product is used. A hook
that branches, or that receives a product, would change the last bit of results. So the choice
is made here, by the code generator's rule, on the function as it was before.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from nvshim.ir import syntax
from nvshim.ir.model import Function, Instruction, Type
from nvshim.unit import CodeOptions

_SUMS = ("fadd", "fsub")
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
    instructions = list(function.instructions())
    products = {i.result: i for i in instructions if i.opcode in ("fmul", "fneg")}
    fused: set[tuple[str, Instruction]] = set()

    @cache
    def all_users() -> dict[str | None, list[Instruction]]:
        found: dict[str | None, list[Instruction]] = {name: [] for name in products}
        for instruction in instructions:
            for name in filter(found.__contains__, syntax.references(instruction.body)):
                found[name].append(instruction)
        return found

    def users(name: str) -> list[Instruction]:
        return [user for user in all_users()[name] if (name, user) not in fused]

    pairs = []
    for total in reversed(instructions):  # the code generator's order; a fusion takes away a use
        if total.opcode in _SUMS and (pair := _choose(list(_candidates(total, products)), users)):
            pairs.append(pair)
            fused.add((pair.operand, total))
    return pairs


def _candidates(total: Instruction, products: Mapping[str | None, Instruction]) -> Iterator[Pair]:
    for side, operand in enumerate(total.operands):
        product = products.get(operand.text)
        negated = product is not None and product.opcode == "fneg"
        if product and negated and product.block is total.block:
            product = products.get(product.operands[0].text)
        if product and product.opcode == "fmul" and product.block is total.block:
            yield Pair(total, product, side, negated, operand.text)


def _choose(pairs: list[Pair], users: Callable[[str], list[Instruction]]) -> Pair | None:
    def uses(pair: Pair) -> int:
        inside = [user.block is pair.sum.block for user in users(pair.operand)]
        return sum(inside) + (not all(inside))

    def is_only_added(pair: Pair) -> bool:
        return uses(pair) < 5 and all(user.opcode in _SUMS for user in users(pair.operand))

    # With both flags a product is always fused: of two, the less used, or else the first.
    if flagged := [pair for pair in pairs if _contracts(pair.sum) and _contracts(pair.product)]:
        return min(flagged, key=uses) if len(flagged) > 1 else flagged[0]
    return next(filter(is_only_added, pairs), None)  # such as the last product of libdevice's expf


def _contracts(instruction: Instruction) -> bool:
    return not {"contract", "fast"}.isdisjoint(instruction.operation.flags)


def apply(pairs: Iterable[Pair]) -> None:
    for pair in pairs:
        total = pair.sum
        if total.is_erased or pair.product.is_erased:
            continue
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

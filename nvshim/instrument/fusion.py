"""Keeps instrumentation from changing which products are fused into additions.

A product is fused only if sums alone use it: by LLVM where a few additions in its block do, and
else by ptxas. A hook that receives a product would change the last bit of results. So the choice
is made here, by the same rules, on the function as it was before.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from nvshim.config.unit import CodeOptions
from nvshim.ir.builder import Builder
from nvshim.ir.model import Function, Instruction, Type

_SUMS = ("fadd", "fsub")
_MOST_SUMS = 4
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
    sums, definitions = function.find(*_SUMS), function.definitions()
    pairs: dict[Instruction, Pair] = {}

    @cache
    def uses(value: Instruction) -> list[Instruction]:
        return [user for user in value.users for each in user.references if each == value.name]

    def unfused_users(value: Instruction) -> list[Instruction]:
        return [u for u in uses(value) if u not in pairs or pairs[u].operand != value.name]

    def by_llvm(pair: Pair) -> bool:
        rest = unfused_users(pair.product)
        is_near = all(u.opcode == "fadd" and u.block is pair.product.block for u in rest)
        return is_near and len(rest) <= _MOST_SUMS and not pairs.keys() & rest

    def by_ptxas(pair: Pair) -> bool:
        rest = unfused_users(pair.product)
        rest = [
            u for each in rest for u in (unfused_users(each) if each.opcode == "fneg" else [each])
        ]
        return all(user.opcode in _SUMS and user not in pairs for user in rest)

    for is_fused, order in ((by_llvm, sums[::-1]), (by_ptxas, sums)):
        for total in order:
            if total not in pairs:
                choices = list(filter(is_fused, _candidates(total, definitions)))
                if is_fused is by_ptxas:  # which takes the less used of two
                    choices.sort(key=lambda pair: len(unfused_users(pair.product)))
                if choices:
                    pairs[total] = choices[0]
    return list(pairs.values())


def _candidates(total: Instruction, definitions: Mapping[str, Instruction]) -> Iterator[Pair]:
    for side, operand in enumerate(total.operands):
        product = definitions.get(operand.text)
        negated = product is not None and product.opcode == "fneg"
        if product and negated:
            product = definitions.get(product.operands[0].text)
        if product and product.opcode == "fmul":
            yield Pair(total, product, side, negated, operand.text)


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
        left, right = pair.product.operands
        emit, addend = Builder(total, "negated"), total.operands[1 - pair.side]
        subtracts = total.opcode == "fsub"
        if pair.negated != (subtracts and pair.side == 1):
            left = left.named(emit(f"fneg {left}"))
        if subtracts and pair.side == 0:
            addend = addend.named(emit(f"fneg {addend}"))
        flags, type_ = total.flags, total.type
        total.body = emit.calling(_fma_name(type_), type_, left, right, addend)
        total.call = replace(total.call, prefix=" ".join(("call", *flags)))
        total.attach("fpmath", None)


def _fma_name(type_: Type) -> str:
    lanes = f"v{type_.count}" if type_.kind == "vector" else ""
    return f"llvm.fma.{lanes}{_SUFFIXES[type_.scalar.text]}"

"""Keeps instrumentation from changing which products are fused into additions.

A product is fused only if sums alone use it: by LLVM where a few additions in its block do, and
else by ptxas. A hook that receives a product would change the last bit of results. So the choice
is made here, by the same rules, on the function as it was before.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from nvshim.config.unit import CodeOptions
from nvshim.ir import syntax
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
    instructions = list(function.instructions())
    products = {i.result: i for i in instructions if i.opcode in ("fmul", "fneg")}
    users: dict[str | None, list[Instruction]] = {name: [] for name in products}
    for instruction in instructions if products else ():
        for name in filter(users.__contains__, syntax.references(instruction.body)):
            users[name].append(instruction)
    pairs: dict[Instruction, Pair] = {}

    def unfused_users(name: str | None) -> list[Instruction]:
        return [user for user in users[name] if user not in pairs or pairs[user].operand != name]

    def by_llvm(pair: Pair) -> bool:
        rest = unfused_users(pair.product.result)
        is_near = all(u.opcode == "fadd" and u.block is pair.product.block for u in rest)
        return is_near and len(rest) <= _MOST_SUMS and not pairs.keys() & rest

    def by_ptxas(pair: Pair) -> bool:
        rest = unfused_users(pair.product.result)
        rest = [
            u
            for each in rest
            for u in (unfused_users(each.result) if each.opcode == "fneg" else [each])
        ]
        return all(user.opcode in _SUMS and user not in pairs for user in rest)

    for is_fused, order in ((by_llvm, instructions[::-1]), (by_ptxas, instructions)):
        for total in order:
            if total.opcode in _SUMS and total not in pairs:
                choices = list(filter(is_fused, _candidates(total, products)))
                if is_fused is by_ptxas:  # which takes the less used of two
                    choices.sort(key=lambda pair: len(unfused_users(pair.product.result)))
                if choices:
                    pairs[total] = choices[0]
    return list(pairs.values())


def _candidates(total: Instruction, products: Mapping[str | None, Instruction]) -> Iterator[Pair]:
    for side, operand in enumerate(total.operands):
        product = products.get(operand.text)
        negated = product is not None and product.opcode == "fneg"
        if product and negated:
            product = products.get(product.operands[0].text)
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

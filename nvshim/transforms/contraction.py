"""Leaves the fusing of products to the rules that nvcc's build follows.

With `contract`, LLVM fuses a product into every sum that uses it, and still rounds it for its
other uses, so that `p - floorf(p)` can be negative. Without the flag it does as cicc does: it
fuses a product that a few additions alone use, and ptxas fuses one that only sums use.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from nvshim.config.unit import CodeOptions
from nvshim.ir import syntax
from nvshim.ir.model import Block, Function, Instruction, Value
from nvshim.transforms import motion

_FLAG = re.compile(r"(= f(?:add|sub|mul)(?: [a-z]+)*?) contract(?= )")
_SUMS = ("fadd", "fsub")
_ZERO = "0.000000e+00"
_MOST_TESTS = 8
_SUFFIXES = {"float": "f32", "double": "f64"}


def keep_zero_terms(function: Function) -> None:
    """Takes canonical IR. Without the zero of `0 + x*x + y*y`, LLVM fuses the other square."""
    if " 0.000000e+00" not in (function.body or "") or " fmul " not in (function.body or ""):
        return
    definitions = function.definitions()
    for total in [each for each in definitions.values() if each.opcode == "fadd"]:
        terms = [definitions.get(each.text) for each in total.operands]
        if not any(term and term.opcode == "fmul" for term in terms):
            continue
        for user in (total, *(term for term in terms if term and term.opcode == "phi")):
            for at, operand in enumerate(user.operands):
                if operand.text == _ZERO and operand.type.text in _SUFFIXES:
                    start = next(each for each in function.blocks[0] if each.opcode != "alloca")
                    name = function.fresh_name("zero")
                    start.insert_before(f"{name} = {fenced(function, operand)}")
                    user.set_operand(at, operand.named(name))


def fuse_like_nvcc(function: Function, options: CodeOptions) -> None:
    """With fmad off, only the flags allow fusing, and they stay."""
    body = function.body or ""
    if " fmul " not in body or not any(f" {each} " in body for each in _SUMS):
        return
    sources: defaultdict[str, list[Block]] = defaultdict(list)
    for block in function.blocks:
        for label in block.successors:
            sources[label].append(block)
    for product, users in _products(function).items():
        sums = [each for each in users if each.opcode in _SUMS]
        if sums and any(each.opcode not in (*_SUMS, "fneg") for each in users):
            _round(product)  # far from its sum, or in another block, it could still be fused
        elif sums == users and _is_for_one_arm(product, sums, sources):
            motion.move(product, sums[0])  # as cicc does, and neither fuses across a branch
    if options.fmad:
        drop_flags(function)


def keep_flushing_signs(function: Function) -> None:
    """Under -ftz `-x` flushes, and LLVM would make an `xor` of it where its bits are read."""
    if " = fneg " not in (function.body or ""):
        return
    definitions = function.definitions()
    for cast in [each for each in definitions.values() if each.opcode == "bitcast"]:
        source = definitions.get(cast.operands[0].text)
        if source and source.opcode == "fneg" and source.type.text == "float":
            name = function.fresh_name("flushed")
            cast.insert_before(f"{name} = {fenced(function, source.value)}")
            cast.set_operand(0, source.value.named(name))


def drop_flags(function: Function) -> None:
    function.body = _FLAG.sub(r"\1", function.body or "")


def round_carried_products(function: Function, options: CodeOptions) -> None:
    """A product that a sum and the next round both use must be one value for both.

    Unrolled, `level - last` would have sums alone use it, and one of the two would be fused.
    """
    body = function.body or ""
    if not options.fmad or " fmul " not in body or " = phi " not in body:
        return
    for product, users in _products(function).items():
        kinds = {each.opcode for each in users}
        if "phi" in kinds and not kinds.isdisjoint(_SUMS):
            _round(product)


def _products(function: Function) -> dict[Instruction, list[Instruction]]:
    """Each with its users, in order."""
    instructions = list(function.instructions())
    products = {each.result: each for each in instructions if each.opcode == "fmul"}
    users: dict[Instruction, list[Instruction]] = {each: [] for each in products.values()}
    for each in instructions:
        if "float" in each.text or "double" in each.text:
            for name in syntax.references(each.text)[bool(each.result) :]:
                if name in products:
                    users[products[name]].append(each)
    return users


def _is_for_one_arm(
    product: Instruction, users: list[Instruction], sources: Mapping[str, list[Block]]
) -> bool:
    """Whether only tests lie between the product and its users, who so are in no further loop."""
    if len({each.block for each in users}) != 1:
        return False
    block = users[0].block
    for _ in range(_MOST_TESTS):
        if block is product.block or len(sources[block.label]) != 1:
            return False
        if (block := sources[block.label][0]) is product.block:
            return True
    return False


def _round(product: Instruction) -> None:
    """As `mul.rn`, which neither LLVM nor ptxas fuses."""
    function, kind = product.block.function, product.type
    if kind.text in _SUFFIXES:
        flushes = kind.text == "float" and "denormal-fp-math-f32" in function.attributes
        name = f"llvm.nvvm.mul.rn{'.ftz' * flushes}.{kind.text[0]}"
        rounded = function.module.declare(name, kind, [kind, kind])
        product.body = f"call {kind} {rounded.reference}({', '.join(map(str, product.operands))})"
        product.attach("fpmath", None)


def fenced(function: Function, value: Value) -> str:
    kind = value.type
    fence = function.module.declare(f"llvm.arithmetic.fence.{_SUFFIXES[kind.text]}", kind, [kind])
    return f"call {kind} {fence.reference}({value})"

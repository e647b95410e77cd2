"""Leaves the fusing of products to the rules that nvcc's build follows.

With `contract`, LLVM fuses a product into every sum that uses it, and still rounds it for its
other uses, so that `p - floorf(p)` can be negative. Without the flag it does as cicc does: it
fuses a product that a few additions alone use, and ptxas fuses one that only sums use.
"""

import re

from nvshim.ir import syntax
from nvshim.ir.model import Function, Instruction
from nvshim.unit import CodeOptions

_FLAG = re.compile(r"(= f(?:add|sub|mul)(?: [a-z]+)*?) contract(?= )")
_SUMS = ("fadd", "fsub")
_SUFFIXES = {"float": "f32", "double": "f64"}


def fuse_like_nvcc(function: Function, options: CodeOptions) -> bool:
    """Returns whether anything changed. With fmad off, only the flags allow fusing, and stay."""
    body = function.body or ""
    if " fmul " not in body or not any(f" {each} " in body for each in _SUMS):
        return False
    for product in _products_with_other_uses(function):
        _fence(product)
    if options.fmad:
        function.body = _FLAG.sub(r"\1", function.body or "")
    return True


def _products_with_other_uses(function: Function) -> list[Instruction]:
    """Those that feed a sum and something else. Far apart, LLVM fuses them even without a flag."""
    instructions = list(function.instructions())
    products = {each.result: each for each in instructions if each.opcode == "fmul"}
    summed, other = set[str](), set[str]()
    for each in instructions:
        if "float" in each.text or "double" in each.text:
            uses = syntax.references(each.text)[bool(each.result) :]
            (summed if each.opcode in _SUMS else other).update(uses)
    return [each for name, each in products.items() if name in summed and name in other]


def _fence(product: Instruction) -> None:
    function, kind = product.block.function, product.type
    if kind.text in _SUFFIXES:
        fence = function.module.declare(
            f"llvm.arithmetic.fence.{_SUFFIXES[kind.text]}", kind, [kind]
        )
        name = function.fresh_name("product")
        product.insert_before(f"{name} = {product.body}").attach("dbg", product.debug_location)
        product.body = f"call {kind} {fence.reference}({kind} {name})"
        product.attach("fpmath", None)

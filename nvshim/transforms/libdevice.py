"""When libdevice's functions are inlined, and what nvcc makes of approximate arithmetic."""

import re

from nvshim.config.unit import CodeOptions
from nvshim.ir.model import Attributes, Function, Module

_MATH = re.compile(r"__nv_[a-z0-9_]+(?<!_impl)")
# Long enough that merging equal calls, or lifting one out of a loop, beats inlining it early.
_COSTLY = re.compile(
    r"__nv_(a?(sin|cos|tan)h?|atan2|(sin|cos)pi|exp(2|10|m1)?|log(2|10|1p)?|powi?|r?cbrt|r?hypot"
    r"|erf(c|cx|inv|cinv)?|normcdf(inv)?|[lt]gamma|[jy][01n]|cyl_bessel_i[01]|fmod|remainder)f?"
)
# Not `speculatable`: LLVM takes a call for cheap, and would run it on both sides of a branch.
_PURE = "noinline nounwind willreturn nosync nofree memory(none)"
_ONE = "float 1.000000e+00"
_APPROXIMATE_DIVISION = re.compile(r"llvm\.nvvm\.div\.full(\.ftz)?")
_APPROXIMATE_ROOT = re.compile(r"llvm\.nvvm\.sqrt\.approx(\.ftz)?\.f")


def _math_functions(module: Module) -> list[Function]:
    return [
        function
        for function in module.definitions
        if _MATH.fullmatch(function.name)
        and function.linkage == "internal"
        and any(each.type.text in ("float", "double") for each in function.parameters)
    ]


def keep_as_calls(module: Module) -> None:
    """So that passes see `__nv_sinf`, and not its polynomial."""
    for function in _math_functions(module):
        function.attributes.discard("alwaysinline")


def hold_costly(module: Module) -> set[str]:
    """Keep the costly functions as pure calls, inline the rest, and return those held."""
    held = set()
    for function in _math_functions(module):
        if _COSTLY.fullmatch(function.name):
            function.attributes.discard("alwaysinline", "convergent")
            function.attributes.add(_PURE)
            held.add(function.reference)
            if function.result.text == "double":
                _keep_short_branches(function)
        else:
            function.attributes.add("alwaysinline")
    return held


def _keep_short_branches(function: Function) -> None:
    """ptxas makes one predicated instruction of each, where a select on doubles costs three.

    LLVM leaves a branch alone if it believes that the arm is rare.
    """
    exits = {block.label: block.successors for block in function.blocks}
    rare = function.module.metadata.add('!{!"branch_weights", i32 1, i32 2000}')
    for block in function.blocks:
        arm, *rest = block.successors or [""]
        if block.last and block.last.opcode == "br" and rest and exits[arm] == rest:
            block.last.attach("prof", rare)


def release(module: Module) -> set[str]:
    """Mark every function for inlining, and return them."""
    functions = _math_functions(module)
    for function in functions:
        function.attributes.discard("noinline")
        function.attributes.add("alwaysinline")
    return {function.reference for function in functions}


def expose_absolute_values(module: Module, options: CodeOptions) -> None:
    """LLVM knows that its own `fabs` is never negative, which decides many tests within `powf`.

    NVVM's differs only in leaving a NaN's bits open, and in keeping denormals under -ftz.
    """
    kinds = {"f64": "double"} | ({} if options.ftz else {"f32": "float"})
    names = {
        f"@llvm.nvvm.fabs.{suffix}": module.declare(f"llvm.fabs.{suffix}", kind, [kind]).reference
        for suffix, kind in kinds.items()
        if f"llvm.nvvm.fabs.{suffix}" in module.functions
    }
    for function in module.definitions:
        if "@llvm.nvvm.fabs." in (function.body or ""):
            function.substitute(names)


def approximate_divisions(function: Function, options: CodeOptions) -> None:
    """cicc prints divisions as `fdividef`, which reads the options, but not 1/x or libdevice's."""
    if options.prec_div or " fdiv " not in (function.body or ""):
        return
    for each in function.instructions():
        if each.opcode == "fdiv" and str(each.operands[1]).startswith("float %"):
            name = "llvm.nvvm.div.full" + ".ftz" * options.ftz
            division = function.module.declare(name, "float", ["float", "float"])
            each.body = f"call float {division.reference}({each.operands[0]}, {each.operands[1]})"


def fuse_reciprocals(function: Function) -> None:
    """Under -prec-div=false nvcc makes `rcp` of 1/x, and one `rsqrt` of 1/sqrt.approx(x).

    `div.approx`, which is `__fdividef`, stays: it gives zero for a divisor above 2^126.
    """
    if "@llvm.nvvm.div." not in (function.body or ""):
        return
    calls = {each.result: each for each in function.instructions() if "@llvm.nvvm." in each.text}
    for call in calls.values():
        division = _APPROXIMATE_DIVISION.fullmatch(call.callee or "")
        if not division or str(call.operands[0]) != _ONE:
            continue
        flush, divisor = division[1] or "", call.operands[1]
        root = calls.get(divisor.text)
        if root and _APPROXIMATE_ROOT.fullmatch(root.callee or ""):
            rsqrt = function.module.declare(f"llvm.nvvm.rsqrt.approx{flush}.f", "float", ["float"])
            call.body = f"call float {rsqrt.reference}({root.operands[0]})"
        else:
            call.body = f'call float asm "rcp.approx{flush}.f32 $0, $1;", "=f,f"({divisor})'
            call.call_attributes = Attributes("nounwind willreturn memory(none)")

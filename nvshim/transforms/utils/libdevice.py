"""Which functions are libdevice's math."""

from nvshim.ir.model import Function

PREFIX = "__nv_"
# Long enough that merging equal calls, or lifting one out of a loop, beats inlining it early.
# Not `pow`: a constant argument decides most of its tests, and if-convert then joins the rest.
COSTLY = frozenset(
    f"{PREFIX}{name}{suffix}"
    for suffix in ("", "f")
    for name in """
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2 sinpi cospi exp exp2 exp10
    expm1 log log2 log10 log1p cbrt rcbrt hypot rhypot erf erfc erfcx erfinv erfcinv
    normcdf normcdfinv lgamma tgamma j0 j1 jn y0 y1 yn cyl_bessel_i0 cyl_bessel_i1 fmod remainder
    """.split()  # noqa: SIM905
)


def is_math(function: Function) -> bool:
    name = function.name
    return (
        name.startswith(PREFIX)
        and name.islower()
        and not name.endswith("_impl")
        and function.linkage == "internal"
        # LLVM drops a parameter that is the same constant in all calls.
        and (name in COSTLY or any(e.type.text in ("float", "double") for e in function.parameters))
    )


def is_not_math(function: Function) -> bool:
    return not is_math(function)


def owns(function: Function) -> bool:
    """Its other functions and its helpers too. Unlike the toolkit's headers, it has no lines."""
    is_named = function.name.startswith((PREFIX, "__internal_"))
    return is_named and function.linkage == "internal" and "dbg" not in function.metadata

"""Random expressions, which have no side effects and are defined for every value."""

import random
import re

from fuzz.generator.tree import Node

# The types are named by their holes: $u is a u32, $w a u64, $f a float, $d a double and $c a
# condition. $p is a u32 made of x and y alone, and $s a sum of products of ordinary floats.
_INTEGER = (
    *("($u + $u)", "($u - $u)", "($u * $u)", "($u ^ $u)", "($u & $u)", "($u | $u)", "(~$u)"),
    *("($u + $k)", "($u * $k)", "($u & $k)", "($u ^ $k)", "(0u - $u)", "($u << $n)", "($u >> $n)"),
    *("($u << ($u & 31))", "($u >> ($u & 31))", "(u32)((int)$u >> $n)", "($u / ($k | 1))"),
    *("(u32)((int)$u % 7)", "(u32)((int)$u / 8)", "(u32)(u8)$u", "(u32)(short)$u"),
    *("(u32)(signed char)$u", "min($u, $u)", "(u32)max((int)$u, (int)$u)", "(u32)__popc($u)"),
    *("(u32)__clz($u)", "__brev($u)", "__umulhi($u, $u)", "__byte_perm($u, $u, 0x5140)"),
    *("__funnelshift_l($u, $u, $u)", "__funnelshift_rc($u, $u, $u)", "__umul24($u, $u)"),
    *("(u32)__ffs($u)", "__sad($u, $u, $u)", "(u32)(u16)((u16)$u * 251u)"),
)
_FORMS = {
    "p": tuple(form.replace("$u", "$p") for form in _INTEGER),
    "u": (
        *_INTEGER,
        *("($c ? $u : $u)", "($c ? $u : $k)", "(u32)$c", "(0u - $c)", "(u32)$w", "bits($f)"),
        *("(u32)($w >> 32)", "in[$u & 1023]", "(u32)__float2int_rz($f)", "($u % ($u | 1))"),
        *("in[200 + (signed char)$u]", "in[(u8)($u + 3)]", "(u32)(short)-(short)$u"),
    ),
    "w": (
        *("($w + $w)", "($w * $w)", "($w ^ $w)", "($w - $u)", "(u64)$u", "(u64)(int)$u"),
        *("($w << ($u & 63))", "($w >> ($u & 63))", "(u64)((i64)$w >> $n)", "($w << $n)"),
        *("((u64)$u * $u)", "(u64)((i64)(int)$u * (int)$u)", "((u64)$u << 32 | $u)", "($w / 10)"),
        *("($c ? $w : $w)", "__umul64hi($w, $w)", "min($w, $w)", "(u64)(int)($u << $n)"),
    ),
    "f": (
        *("($f + $f)", "($f - $f)", "($f * $f)", "($f * $r)", "($f + $r)", "($f * $f + $f)"),
        *("(-$f)", "fabsf($f)", "fminf($f, $f)", "fmaxf($f, $r)", "floorf($f)", "rintf($f)"),
        *("fmaf($f, $f, $f)", "($c ? $f : $f)", "(float)(int)$u", "(float)(u8)$u", "(float)$d"),
        *("__saturatef($f)", "truncf($f)"),
    ),
    "d": (
        *("($d + $d)", "($d * $d)", "($d - $f)", "($d * 0.1)", "(double)$f", "(double)(int)$u"),
        *("fabs($d)", "fma($d, $d, $d)", "($c ? $d : $d)", "fmax($d, $d)"),
    ),
    "c": (
        *("($u < $u)", "($u == $u)", "((int)$u < (int)$u)", "($u > $k)", "((int)$u < 0)"),
        *("(($u & 3) == 0)", "(($u >> $n & 1) != 0)", "($f < $f)", "(!($f >= $r))", "($f == 0)"),
        *("($w < $w)", "($c && $c)", "($c || $c)", "($c != $c)", "isnan($f)"),
    ),
    "s": ("($s * $s + $s)", "($s - $s * $s)", "($s * $s)", "($s + $s)", "($s - $s)", "(0.3f * $s)"),
}
_LEAVES = {
    "p": ("x", "y"),
    "u": (*"xxxxxxyyyyyzz", "(u32)t", "(u32)n", "a[row + 3]", "b[row + 1]", "io[g]", "s[t]"),
    "w": ("w",),
    "f": ("f", "f", "e"),
    "d": ("h",),
    "c": ("(x < y)", "((x & 1) != 0)", "((y & 6) != 0)", "(t < 20)", "(n > 9)", "((int)y > 0)"),
    "s": ("v0", "v1", "v2", "v3", "v4", "v5"),
}
_CONSTANTS = {
    "k": ("1u", "3u", "8u", "255u", "0xff00u", "0x7fffffffu", "0x80000000u", "0x9e3779b9u", "~0u"),
    "n": ("1", "2", "5", "8", "16", "24", "31"),
    "r": ("0.5f", "-2.25f", "3.0f", "0.1f", "1.0f", "0.0f", "-0.0f", "1e-30f"),
}
HOLES = frozenset({*_FORMS, *_CONSTANTS})


def expression(hole: str, rng: random.Random, depth: int) -> Node | str:
    if hole in _CONSTANTS:
        return rng.choice(_CONSTANTS[hole])
    if depth <= 0:
        return Node(hole, (rng.choice(_LEAVES[hole]),))
    pieces = re.split(r"\$(\w)", rng.choice(_FORMS[hole]))
    parts = (
        expression(piece, rng, rng.randrange(depth)) if at % 2 else piece
        for at, piece in enumerate(pieces)
    )
    return Node(hole, tuple(parts))

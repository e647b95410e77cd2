"""The parameters and locals that any statement may name. A kernel has only those that it uses.

A thread owns `io[g]`, `s[t]`, `local`, 24 words from `a[row]` and from `b[row]`, and its rows of
the other buffers. It may touch those at any time. A shape that reads what another thread owns
synchronises before and after.
"""

import random
from dataclasses import dataclass

from fuzz.launch import LARGE_GRID, Argument, Pointer


@dataclass(frozen=True)
class Local:
    start: str
    end: str = ""  # stores its last value


# Each may use those before it.
LOCALS = {
    "t": Local("const int t = threadIdx.x;"),
    "B": Local("const int B = blockDim.x;"),
    "g": Local("const int g = blockIdx.x * blockDim.x + t;"),
    "row": Local("const int row = g * 32;"),
    "slab": Local("Slab *const slab = slabs + (blockIdx.x * 8 + t % 8) * 2;"),  # if t < 8
    "turn": Local("u32 turn = 0;"),
    "met": Local("u32 met = 0;"),
    "x": Local("u32 x = in[g];", "out[g] = x;"),
    "y": Local("u32 y = in[g + 512];", "out[g + 512] = y;"),
    "z": Local("u32 z = g * 0x9e3779b9u;", "out[g + 1024] = z;"),
    "w": Local("u64 w = wide[g];", "out[g + 1536] = w, out[g + 2048] = w >> 32;"),
    "f": Local("float f = reals[g];", "out[g + 2560] = bits(f);"),
    "e": Local("float e = reals[g + 512];", "out[g + 3072] = bits(e);"),
    "h": Local("double h = doubles[g];", "out[g + 3584] = bits(h);"),
    "s": Local("__shared__ u32 s[128]; s[t] = g * 77u + 5;", "out[g + 4096] = s[t];"),
    "local": Local("u32 local[8] = {1, 2, 3, (u32)g};", "out[g + 4608] = local[t & 7];"),
    **{f"v{at}": Local(f"const float v{at} = values[g + {512 * at}];") for at in range(6)},
    "total": Local("float total = 0;", "out[g] = bits(total);"),
}

PARAMETERS = {
    "out": "u32 *",
    "in": "const u32 *",
    "counts": "const u32 *",
    "wide": "const u64 *",
    "reals": "const float *",
    "doubles": "const double *",
    "values": "const float *",
    "big": "const u32 *",
    "bytes": "u8 *",
    "io": "u32 *",
    "halves": "u16 *",
    "vectors": "uint4 *",
    "records": "Record *",
    "spread": "u32 *",
    "slabs": "Slab *",
    "sums": "u32 *",
    "ignored": "u32 *",
    "a": "u32 *",
    "b": "u32 *",
    "flags": "u32 *",
    "board": "u32 *",
    "view": "const u32 *__restrict__ ",  # of `board`
    "settings": "Settings ",
    "n": "int ",
    "m": "int ",
    "length": "int ",
    "size": "int ",
    "divisor": "int ",
    "mode": "int ",
    "zero": "int ",
}
MAY_RESTRICT = [
    name
    for name, kind in PARAMETERS.items()
    if kind.endswith("*") and name not in ("a", "b", "flags", "board")
]


def arguments(rng: random.Random) -> dict[str, Argument]:
    start = 4 * rng.choice((0, 0, 0, 1, 2, 3))
    scalars: dict[str, Pointer | int] = {
        **{name: Pointer(name) for name, kind in PARAMETERS.items() if kind.endswith("*")},
        "in": Pointer("in", 4 * rng.choice((0, 0, 0, 1, 2))),
        "halves": Pointer("halves", 2 * rng.choice((0, 0, 1, 4))),
        "a": Pointer("a", start),
        "b": Pointer("a", start + 4 * rng.choice((0, 0, 1, 1, 2, 3, 4, 8))),
        "view": Pointer("board"),
        "n": rng.choice((0, 1, 16, *range(2, 24))),
        "m": rng.randint(1, 9),
        "length": rng.choice((rng.randrange(600), rng.randrange(8000), 4096)),
        "size": LARGE_GRID - rng.randrange(300),
        "divisor": rng.choice((1, 2, 4, 16, 64, 2**30, 3, 7, 24, 1000)),
        "mode": rng.randrange(8),
        "zero": 0,
    }
    settings: Argument = (Pointer("from"), Pointer("to"), *rng.choices(range(20), k=6))
    return {"settings": settings, **{name: (value,) for name, value in scalars.items()}}

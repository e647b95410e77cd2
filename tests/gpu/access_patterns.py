"""Generates kernels whose accesses the pipeline reorders, widens and unrolls."""

import random

TYPES = ("unsigned char", "unsigned short", "unsigned", "unsigned long", "float", "double")

# Each thread keeps to its own slice of memory, in which its two pointers may overlap.
_KERNEL = """
__global__ void k{number}(char *first, char *second, unsigned long *out,
                          int pitch, int n, int step) {{
  using T = {type};
  T *a = (T *)(first + threadIdx.x * pitch), *b = (T *)(second + threadIdx.x * pitch);
  unsigned long h = threadIdx.x;
  {body}
  out[threadIdx.x] = h;
}}
"""


def _statement(pick: random.Random, depth: int, index: str) -> str:
    p, q = pick.choice("ab"), pick.choice("ab")
    start, count = pick.randrange(5), pick.choice([1, 2, 3, 4, 8, 17])
    places = [f"[{index} + {start + at}]" for at in range(count)]
    choices = [
        " ".join(f"h = h * 31 + bits({p}{place});" for place in places),
        " ".join(f"{p}{place} = T(h++ & 127);" for place in places),
        " ".join(f"{p}{place} = {q}{place};" for place in places),
        "h += bits(sqrtf(h & 1023) / float(n + 1));",
        "h += bits(expf(h & 7));",
        " ".join(f"h += bits(float({p}{place}) / float(n + step));" for place in places[:4]),
        f"h += bits(double(h & 4095) / (step + 2.5) / 7) + (n > 9 ? h >> 3 : bits({q}[1]));",
        " ".join(f"if (n > {7 * at}) h = h * 31 + bits({p}{x});" for at, x in enumerate(places)),
        "h += h & 1 || (h & 2 && h > n) ? 3 : h & 8 ? h >> 5 : 7;",
        f"{{ T own[24] = {{}}; own[h % 24] = *{p}; h += bits(own[{start}] + own[n % 24]); }}",
        f"if (h & 2) {p}[h & 3] = T(1); h += bits({q}[{start}]); {p}[1] = {q}[n & 3];",
        "for (unsigned v = h; v; h += 3) v &= v - 1;",
        f"{{ using S = Several<T, {pick.choice([3, 4])}>; S s = *(S *){p}; *(S *){q} = s; }}",
        # No overlap here: nvcc drops the temporary of a large struct, and copies forwards.
        f"{{ using S = Several<T, {20 + 5 * start}>; S s = *(S *){p}; *(S *)({p} + 64) = s; }}",
    ]
    if depth < 2:
        i = f"i{depth}"
        heads = [
            "if (h & 4)",
            f"if (n & {pick.choice([1, 2, 4])})",
            f"for (int {i} = 0; {i} < n; {i}++)",
            f"for (int {i} = threadIdx.x & 3; {i} < n; {i} += step)",
            f"for (unsigned {i} = 1; {i} < n; {i} += step * blockDim.y)",
        ]
        for head in heads:
            if pick.random() < 0.4:
                inner = _block(
                    pick, depth + 1, i if head[0] == "f" else index, pick.choice([1, 1, 2])
                )
                choices += [f"{head} {{ {inner} }}"] * 3
    return pick.choice(choices)


def _block(pick: random.Random, depth: int, index: str, length: int) -> str:
    return "\n  ".join(_statement(pick, depth, index) for _ in range(length))


def generate(seed: int, count: int) -> str:
    pick = random.Random(seed)
    kernels = [
        _KERNEL.format(number=number, type=pick.choice(TYPES), body=_block(pick, 0, "0", 5))
        for number in range(count)
    ]
    calls = "".join(f"  check(k{number});\n" for number in range(count))
    return f'#include "access_patterns.cuh"\n{"".join(kernels)}\nint main() {{\n{calls}}}\n'

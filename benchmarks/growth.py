"""Compiles generated inputs of growing size, and sets nvshim's CPU time beside nvcc's.

.venv/bin/python benchmarks/growth.py [INPUT ...] [--scale 1 10] [--write FOLDER]
"""

import argparse
import compileall
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from builds import ROOT, SHIM, real_nvcc, side_by_side


def kernel(lines: list[str], name: str = "k") -> str:
    head = f"__global__ void {name}(float *y, const float *x, int n, int stride) {{"
    start = ["int t = blockIdx.x * blockDim.x + threadIdx.x;", "float sum = 0;"]
    return "\n  ".join([head, *start, *lines, "y[t] += sum;"]) + "\n}\n"


def statements(count: int) -> str:
    """Strided statements in one kernel."""
    line = "y[t + {0} * stride] = x[t + {0} * stride] * {0}.5f + n;"
    return kernel([line.format(i) for i in range(count)])


def sums(count: int) -> str:
    """Strided terms of one sum."""
    return kernel([f"sum += x[t * {i % 7 + 1} + {i} * stride] * {i}.5f;" for i in range(count)])


def branches(count: int) -> str:
    """Guarded statements in one kernel."""
    line = "if (x[t + {0}] > sum) {{ sum += {0}.5f; y[t + {0} * stride] = sum; }}"
    return kernel([line.format(i) for i in range(count)])


def loops(count: int) -> str:
    """Loops in one kernel."""
    line = "for (int i = 0; i < n; i++) sum += x[t + i * stride + {0}] * {0}.5f;"
    return kernel([line.format(i) for i in range(count)])


def kernels(count: int) -> str:
    """Small kernels."""
    line = "if (t < n) sum = x[t] * {0}.5f + x[t + {0}];"
    return "".join(kernel([line.format(i)], f"k{i}") for i in range(count))


def loop_kernels(count: int) -> str:
    """Small kernels with a loop and a square root."""
    line = "for (int i = t; i < n; i += {0} + 1) sum += x[i] * x[i + {0}];"
    return "".join(kernel([line.format(i), "sum = sqrtf(sum);"], f"k{i}") for i in range(count))


def instances(count: int) -> str:
    """Instances of a template kernel."""
    template = """template <int N> __global__ void k(float *y, const float *x, int n) {
  __shared__ float partial[256];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += x[i] * N + x[i + N];
  partial[threadIdx.x] = sum;
  __syncthreads();
  for (int half = 128; half; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0) y[blockIdx.x] = partial[0];
}
"""
    line = "template __global__ void k<{}>(float *, const float *, int);\n"
    return template + "".join(map(line.format, range(count)))


def table(count: int, kind: str = "unsigned", suffix: str = "u") -> str:
    """Constants in one table."""
    items = ",\n".join(f"{i * 2654435761 % 1000003}{suffix}" for i in range(count))
    definition = f"__device__ const {kind} table[{count}] = {{{items}}};\n"
    return definition + kernel([f"sum = table[(unsigned)t % {count}];"])


def float_table(count: int) -> str:
    """Floats in one table."""
    return table(count, "float", ".25f")


INPUTS: dict[str, tuple[Callable[[int], str], int]] = {
    "statements": (statements, 2000),
    "sums": (sums, 2000),
    "branches": (branches, 1000),
    "loops": (loops, 800),
    "kernels": (kernels, 1000),
    "loop-kernels": (loop_kernels, 400),
    "instances": (instances, 300),
    "table": (table, 500_000),
    "float-table": (float_table, 500_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", default=INPUTS, help=", ".join(INPUTS))
    parser.add_argument("--scale", type=float, nargs="+", default=[1], help="of the usual size")
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--write", type=Path, help="only write the sources, to this folder")
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "nvshim", quiet=1)
    with TemporaryDirectory() as scratch:
        for name in options.inputs:
            generate, usual = INPUTS[name]
            for count in (round(usual * scale) for scale in options.scale):
                source = Path(options.write or scratch, f"{name}-{count}.cu")
                source.write_text(generate(count))
                if options.write:
                    continue
                words = [f"-arch={options.arch}", "-c", source, "-o", Path(scratch, "out.o")]
                commands = [[program, *words] for program in (real_nvcc(), SHIM)]
                theirs, ours = (each.cpu for each in side_by_side(commands, options.repeat))
                print(f"{name} {count}: CPU {ours / theirs:.2f} (nvcc {theirs:.1f} s)", flush=True)


if __name__ == "__main__":
    main()

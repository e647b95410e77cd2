"""Measures -dlto: `lto.py kernel` needs a GPU, and `lto.py scaling` does not."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "lto"
SHIM = SOURCES.parent.parent / "bin/nvcc"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def kernel(nvcc: str, arch: str, folder: Path) -> None:
    forms = {
        "nvcc, one file": (nvcc, "-DSINGLE_FILE"),
        "nvcc -rdc": (nvcc, "-rdc=true"),
        "nvcc -dlto": (nvcc, "-dlto"),
        "nvshim, one file": (SHIM, "-DSINGLE_FILE"),
        "nvshim -rdc": (SHIM, "-rdc=true"),
        "nvshim -dlto": (SHIM, "-dlto"),
    }

    def build(form: str) -> Path:
        compiler, option = forms[form]
        program = folder / str(list(forms).index(form))
        names = ["kernel"] if option == "-DSINGLE_FILE" else ["kernel", "helper"]
        objects = [program.with_suffix(f".{name}.o") for name in names]
        for name, output in zip(names, objects, strict=True):
            mode = "-c" if len(names) == 1 else "-dc"
            run(compiler, arch, option, mode, SOURCES / f"{name}.cu", "-o", output)
        # nvshim hands nvcc's LTO-IR to nvlink -dlto, and finds libnvvm even in NVIDIA's wheels.
        run(SHIM, arch, option, *objects, "-o", program)
        return program

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        programs = dict(zip(forms, pool.map(build, forms), strict=True))
    times = {form: float(run(program)) for form, program in programs.items()}
    print(f"{'build':18}{'ms':>8}{'of nvshim -dlto':>17}")
    for form, milliseconds in times.items():
        print(f"{form:18}{milliseconds:8.3f}{milliseconds / times['nvshim -dlto']:17.3f}")


def scaling(counts: list[int], arch: str, folder: Path) -> None:
    def build(number: int) -> Path:
        macros = f"-DUNIT={number}", f"-DPREVIOUS={max(number - 1, 0)}"
        output = folder / f"{number}.o"
        run(SHIM, arch, "-dc", "-dlto", *macros, SOURCES / "unit.cu", "-o", output)
        return output

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(build, range(max(counts))))
    print(f"{'units':>6}{'link, s':>10}{'largest process, MB':>21}")
    for count in counts:
        command = [SHIM, arch, "-dlto", "-dlink", *objects[:count], "-o", folder / "linked.o"]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(SHIM, command, os.environ), 0)
        if status:
            sys.exit(f"the link of {count} units failed")
        print(f"{count:6}{time.perf_counter() - start:10.2f}{usage.ru_maxrss / 1024:21.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["kernel", "scaling"])
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--nvcc", default="nvcc", help="NVIDIA's nvcc")
    parser.add_argument("--units", type=int, nargs="+", default=[2, 20, 200])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.measure == "kernel":
            kernel(arguments.nvcc, f"-arch={arguments.arch}", Path(folder))
        else:
            scaling(arguments.units, f"-arch={arguments.arch}", Path(folder))


if __name__ == "__main__":
    main()

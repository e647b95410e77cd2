"""Measures -dlto: `lto.py kernel` needs a GPU, and `lto.py scaling` does not."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from nvshim.binaries import embed
from nvshim.formats import container
from nvshim.formats.elf import Elf
from nvshim.ir import llvm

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


def make_units(count: int, arch: str, folder: Path) -> list[Path]:
    """Compiles one unit and renames its symbols, which is far quicker than compiling each."""
    run(SHIM, arch, "-dc", "-dlto", SOURCES / "unit.cu", "-o", folder / "unit.o")
    (part,) = container.read(folder / "unit.o")
    (code,) = part.code
    module_id = bytes(Elf(part.data).contents_of("__nv_module_id")).rstrip(b"\0")
    ir = llvm.from_bitcode(code.ir[0].bitcode)
    objects = [folder / f"{number}.o" for number in range(count)]
    for number, path in enumerate(objects):
        own, other = f"{number:04}", f"{number ^ 1:04}"
        host = part.data.replace(module_id, module_id[:-4] + own.encode())
        bitcode = llvm.to_bitcode(ir.replace("SELF", own).replace("PEER", other))
        renamed = [replace(code.ir[0], bitcode=bitcode)]
        host = host.replace(b"SELF", own.encode())
        path.write_bytes(embed.with_fatbin(host, bytes(code.fatbin.stored), renamed))
    return objects


def scaling(counts: list[int], arch: str, folder: Path) -> None:
    objects = make_units(max(counts), arch, folder)
    print(f"{'units':>6}{'wall, s':>10}{'CPU, s':>10}{'largest process, MB':>21}")
    for count in counts:
        command = [SHIM, arch, "-dlto", "-dlink", *objects[:count], "-o", folder / "linked.o"]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(SHIM, command, os.environ), 0)
        if status:
            sys.exit(f"the link of {count} units failed")
        wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        print(f"{count:6}{wall:10.2f}{cpu:10.2f}{usage.ru_maxrss / 1024:21.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["kernel", "scaling"])
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--nvcc", default="nvcc", help="NVIDIA's nvcc")
    parser.add_argument("--units", type=int, nargs="+", default=[2, 20, 200], help="even counts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.measure == "kernel":
            kernel(arguments.nvcc, f"-arch={arguments.arch}", Path(folder))
        else:
            scaling(arguments.units, f"-arch={arguments.arch}", Path(folder))


if __name__ == "__main__":
    main()

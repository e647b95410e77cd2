"""Times compiles with nvshim beside nvcc, on two cores.

.venv/bin/python benchmarks/builds.py [small thrust cub three-arch start-up]
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from nvshim.toolkit.locate import find_nvcc  # noqa: E402

SHIM = ROOT / "bin/nvcc"
KERNELS = ROOT / "benchmarks/kernels"
FILES = {
    "small": [ROOT / "fixtures/saxpy.cu", "-arch=sm_90"],
    "thrust": [KERNELS / "thrust_sort.cu", "-arch=sm_90"],
    "cub": [KERNELS / "cub_radix_scan.cu", "-arch=sm_90"],
    "three-arch": [
        KERNELS / "attention.cu",
        *(f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (80, 86, 90)),
    ],
}
PASS = """import nvshim

@nvshim.device_pass(at="optimized")
def edit(module):
    module.text += "@edit_{} = addrspace(1) global i32 0\\n"
"""


@dataclass(frozen=True)
class Times:
    wall: float
    cpu: float


def timed(command: list) -> Times:
    start = time.perf_counter()
    quiet = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
    pid = os.posix_spawn(command[0], command, os.environ, file_actions=[quiet])
    _, status, usage = os.wait4(pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Times(time.perf_counter() - start, usage.ru_utime + usage.ru_stime)


def side_by_side(commands: list[list], repeat: int) -> list[Times]:
    """The median times of each command. They take turns, so that drift hits all alike."""
    rounds = [[timed(command) for command in commands] for _ in range(repeat)]
    return [
        Times(median(run.wall for run in runs), median(run.cpu for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def peak_megabytes(command: list) -> float:
    """The largest sum of resident sizes in the process tree. Sampling disturbs a timed run."""
    child = subprocess.Popen(command, start_new_session=True)
    peak = 0
    while child.poll() is None:
        pages = 0
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError, IndexError):
                fields = stat.read_text().rpartition(")")[2].split()
                if int(fields[3]) == child.pid:
                    pages += int(fields[21])
        peak = max(peak, pages)
        time.sleep(0.01)
    return peak * os.sysconf("SC_PAGE_SIZE") / 1e6


def compile_time(commands: list[list], repeat: int) -> str:
    theirs, ours = side_by_side(commands, repeat)
    ratios = f"wall {ours.wall / theirs.wall:.2f}, CPU {ours.cpu / theirs.cpu:.2f}"
    return f"{ratios} (nvcc {theirs.wall:.2f} s)"


def compile_memory(commands: list[list], _repeat: int) -> str:
    theirs, ours = map(peak_megabytes, commands)
    return f"memory {ours / theirs:.2f} (nvcc {theirs:.0f} MB)"


def cached_rebuild(commands: list[list], repeat: int) -> str:
    nvcc, shim = commands
    walls = []
    for number in range(repeat + 1):  # the first fills the cache
        Path("edit.py").write_text(PASS.format(number))
        walls.append(timed([*shim, "--nvshim-cache=cache", "--nvshim-pass=edit.py"]).wall)
    (theirs,) = side_by_side([nvcc], repeat)
    return f"cached rebuild after editing a pass {median(walls[1:]) / theirs.wall:.2f}"


MEASURES = {"memory": compile_memory, "time": compile_time, "cache": cached_rebuild}


def start_up(nvcc: Path, repeat: int) -> None:
    timed([nvcc, "-c", *FILES["small"], "-o", "out.o"])
    for name, arguments in (("--version", ["--version"]), ("link", ["-arch=sm_90", "out.o"])):
        theirs, ours = side_by_side([[nvcc, *arguments], [SHIM, *arguments]], 5 * repeat)
        added = (ours.wall - theirs.wall) * 1000
        print(f"{name}: nvcc {theirs.wall * 1000:.0f} ms; nvshim adds {added:.0f} ms")


def real_nvcc() -> Path:
    return find_nvcc(Path(name) if (name := os.environ.get("NVSHIM_NVCC")) else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*FILES, "start-up"])
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--measure", action="append", choices=MEASURES, help="default: all")
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "nvshim", quiet=1)  # as after set-up, whatever was edited since
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    nvcc = real_nvcc()
    for case in options.cases:
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            if case == "start-up":
                start_up(nvcc, options.repeat)
            else:
                commands = [[program, "-c", *FILES[case]] for program in (nvcc, SHIM)]
                for measure in options.measure or MEASURES:
                    print(f"{case}: {MEASURES[measure](commands, options.repeat)}", flush=True)


if __name__ == "__main__":
    main()

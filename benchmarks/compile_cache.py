"""Times `nvshim.compile` of a file: the first call, and repeats in this process and in new ones."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nvshim


def timed():
    file, *options = (each for each in sys.argv[1:] if each != "--once")
    start = time.perf_counter()
    nvshim.compile(Path(file), "sm_90", options)
    return time.perf_counter() - start


def main():
    if len(sys.argv) < 2:
        sys.exit(f"{__doc__}\nUsage: compile_cache.py FILE [NVCC-OPTIONS...]")
    with TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        print(f"first: {timed():.2f} s")
        print(f"repeat: {statistics.median(timed() for _ in range(9)):.3f} s")
        command = [sys.executable, *sys.argv, "--once"]
        anew = statistics.median(float(subprocess.check_output(command)) for _ in range(5))
        print(f"repeat in a new process, with nvshim's imports: {anew:.3f} s")


if __name__ == "__main__":
    print(timed()) if "--once" in sys.argv else main()

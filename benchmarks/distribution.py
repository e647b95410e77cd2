"""The CPU time that a distributed compile leaves on the client, beside that of a local compile.

sudo .venv/bin/python benchmarks/distribution.py [small thrust cub three-arch]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from builds import FILES, ROOT, SHIM, timed

sys.path.insert(0, str(ROOT / "scripts"))

import cluster

SETTINGS = {"no settings": [], "pass=count": ["--nvshim-pass=count"]}


def cpu_seconds(pid: int) -> float:
    """Of a process and of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def on_client(command: list, server: int) -> float:
    before = cpu_seconds(server)
    return timed([shutil.which("sccache"), *command]).cpu + cpu_seconds(server) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*FILES])
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--settings", action="append", choices=SETTINGS, help="default: all")
    options = parser.parse_args()
    if why := cluster.obstacle():
        sys.exit(why)
    with cluster.started() as started, TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(started.variables, SCCACHE_RECACHE="1")
        for name in options.settings or SETTINGS:
            for case in options.cases:
                # As CMake does, ask for dependencies, which costs sccache one more preprocessing.
                flags = ["-c", "-o", "out.o", "-MD", "-MF", "out.d", *SETTINGS[name]]
                command, server = [SHIM, *FILES[case], *flags], started.client.pid
                on_client(command, server)  # sends the toolchains, and learns what passes read
                rounds = [
                    (timed(command).cpu, on_client(command, server)) for _ in range(options.repeat)
                ]
                local, left = map(median, zip(*rounds, strict=True))
                times = f"local {local:.2f} s, client {left:.2f} s"
                print(f"{case}, {name}: {times}, share {left / local:.0%}", flush=True)
        report = subprocess.check_output(["sccache", "--show-stats", "--stats-format=json"])
        if fallbacks := json.loads(report)["stats"]["dist_errors"]:
            sys.exit(f"{fallbacks} jobs fell back to the client, so these figures are too high")


if __name__ == "__main__":
    main()

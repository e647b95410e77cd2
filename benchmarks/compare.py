"""Compares the kernel time of nvshim's builds with nvcc's, for any folder of programs."""

import json
import math
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from options import Options, shared_options
from programs import Program
from results import REFERENCE, Results, Run, summary, table_row

from nvshim.toolkit.locate import find_nvcc

HERE = Path(__file__).resolve().parent
NVSHIM = HERE.parent / "bin/nvcc"
_FAILURE = re.compile(r"\bFAIL(ED)?\b", re.IGNORECASE)


@dataclass(frozen=True)
class Bench:
    work: Path
    nvcc: Path
    flags: tuple[str, ...]
    variants: dict[str, list[str]]  # the words that start each compiler
    timeout: float
    rounds: int = 1
    patience: float = math.inf
    together: int = 1  # programs that run at once

    @property
    def timer(self) -> Path:
        return self.work / "kernel_time.so"

    def executable(self, program: Program, variant: str) -> Path:
        return self.work / program.name / variant

    def build_timer(self) -> None:
        libraries = self.nvcc.resolve().parent.parent / "lib64"
        flags = ["-shared", "-cudart=none", "-Xcompiler=-fPIC", f"-Xlinker=-rpath={libraries}"]
        command = [self.nvcc, *flags, HERE / "kernel_time.cpp", "-lcupti", "-o", self.timer]
        if subprocess.run(list(map(str, command)), check=False).returncode:
            raise click.ClickException("cannot build the timer, which needs the toolkit's CUPTI")

    def build(self, program: Program, variant: str) -> None:
        output = self.executable(program, variant)
        output.parent.mkdir(exist_ok=True)
        output.unlink(missing_ok=True)
        words = [*self.variants[variant], *self.flags, *program.sources, *program.flags]
        result = subprocess.run(
            [*words, "-o", output], cwd=program.folder, capture_output=True, check=False
        )
        messages = result.stderr.decode(errors="replace").splitlines()
        notes = [line for line in messages if result.returncode or line.startswith("nvshim:")]
        for line in notes[:5]:
            click.echo(f"{program.name} ({variant}): {line}", err=True)

    def run(self, program: Program, variant: str) -> Run:
        executable = self.executable(program, variant)
        if not executable.exists():
            return Run(problem="not built")
        times = executable.with_suffix(".times")
        times.write_text("")
        timing = {"CUDA_INJECTION64_PATH": str(self.timer), "KERNEL_TIME_OUT": str(times)}
        if self.together > 1:
            timing["KERNEL_TIME_LOCK"] = str(self.work / "gpu.lock")
        start = time.monotonic()
        try:
            result = subprocess.run(
                [executable, *program.arguments],
                cwd=executable.parent,
                env=os.environ | timing,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=self.timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Run(problem="timed out")
        if result.returncode or _FAILURE.search(result.stdout.decode(errors="replace")):
            return Run(problem=f"failed with status {result.returncode}")
        nanoseconds = sum(int(line.split()[0]) for line in times.read_text().splitlines())
        problem = None if nanoseconds else "ran no kernel"
        return Run(nanoseconds / 1e6, round(time.monotonic() - start, 2), problem)

    def measure(self, program: Program) -> dict[str, Run]:
        """The quickest of each variant's runs, taken in turn. One bad run counts as bad."""
        runs: list[dict[str, Run]] = []
        deadline = time.monotonic() + self.patience
        while not runs or (len(runs) < self.rounds and time.monotonic() < deadline):
            runs.append({name: self.run(program, name) for name in self.variants})
        return {
            name: min((each[name] for each in runs), key=lambda run: run.kernel_ms)
            for name in self.variants
        }


def _variants(texts: tuple[str, ...], nvcc: Path) -> dict[str, list[str]]:
    variants = {REFERENCE: [str(nvcc)]}
    for text in texts or ("nvshim=",):
        name, _, flags = text.partition("=")
        if not re.fullmatch(r"\w[\w-]*", name) or name in variants:
            raise click.BadParameter(f"{text!r} needs a new name before '='", param_hint="variant")
        variants[name] = [str(NVSHIM), *shlex.split(flags)]
    return variants


def describe_machine(nvcc: Path) -> str:
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        gpu = subprocess.check_output(query, text=True).splitlines()[0]
    except (OSError, subprocess.CalledProcessError) as error:
        raise click.ClickException("timing needs a GPU; --stage=build does not") from error
    version = re.search(r"V([\d.]+)", subprocess.check_output([nvcc, "--version"], text=True))
    return f"{gpu}, nvcc {version[1] if version else 'of unknown version'}"


@click.command()
@shared_options
@click.option("--variant", multiple=True, metavar="NAME=FLAGS", help="Build with these flags too.")
@click.option("--work", default="build/compare", type=click.Path(path_type=Path), show_default=True)
@click.option("--patience", default=math.inf, help="Seconds after which no new round starts.")
def main(variant: tuple[str, ...], work: Path, patience: float, **shared: Any) -> None:
    """Build each program of FOLDER with nvcc and with nvshim, and compare their kernel times.

    A run is bad if it exits with an error or prints FAIL. For example:

    compare.py benchmarks/kernels --variant lifted=--nvshim-frontend=ptx
    """
    options = Options(**shared)
    programs, nvcc = options.programs(), find_nvcc(None)
    flags, variants = tuple(shlex.split(options.flags)), _variants(variant, nvcc)
    limits = options.timeout, options.rounds, patience, options.together
    bench = Bench(work.resolve(), nvcc, flags, variants, *limits)
    if options.stage != "run":
        bench.work.mkdir(parents=True, exist_ok=True)
        bench.build_timer()
        with ThreadPoolExecutor(options.jobs) as pool:
            builds = [
                pool.submit(bench.build, p, name) for p in programs for name in bench.variants
            ]
        for build in builds:
            build.result()
    if options.stage != "build":
        sys.exit(_run_all(bench, programs, options.heading, options.output))


def _run_all(bench: Bench, programs: list[Program], title: str, output: Path | None) -> int:
    arguments = {each.name: shlex.join(each.arguments) for each in programs if each.arguments}
    results = Results(title, describe_machine(bench.nvcc), arguments, {})
    with ThreadPoolExecutor(bench.together) as pool:
        for program, runs in zip(programs, pool.map(bench.measure, programs), strict=True):
            results.programs[program.name] = runs
            click.echo(table_row(program.name, runs))
            if output:
                output.write_text(json.dumps(results.as_json(), indent=1) + "\n")
    click.echo(results.machine)
    for name in results.variants:
        click.echo(f"{name}: {summary(results.ratios(name))}")
    return any(run.problem for runs in results.programs.values() for run in runs.values())


if __name__ == "__main__":
    main()

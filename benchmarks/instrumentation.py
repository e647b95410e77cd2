"""Times the count and fpcheck passes, and compute-sanitizer, against the plain kernels."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import click

HERE = Path(__file__).resolve().parent
NVSHIM = HERE.parent / "bin/nvshim"
BUILDS = {"plain": [], "count": ["--pass=count"], "fpcheck": ["--pass=fpcheck"]}
WRAP = "-Xlinker=--wrap=__cudaPushCallConfiguration,--wrap=cudaDeviceSynchronize"


def build(sources: tuple[Path, ...], work: Path, jobs: int) -> None:
    timer = work / "launch_timer.o"
    subprocess.run([NVSHIM, "-c", HERE / "launch_timer.cpp", "-o", timer], check=True)
    commands = [
        [
            NVSHIM,
            *flags,
            "-O3",
            "-arch=native",
            WRAP,
            source,
            timer,
            "-o",
            work / f"{source.stem}.{name}",
        ]
        for source in sources
        for name, flags in BUILDS.items()
    ]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(subprocess.check_call, commands))


def kernel_time(*command: str | Path, work: Path) -> float:
    # Eager loading keeps the sanitizer's patching of the code out of the figure.
    environment = os.environ | {
        "CUDA_MODULE_LOADING": "EAGER",
        "NVSHIM_RESULTS": str(work / "results"),
    }
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    time = re.search(r"kernel ms: (\S+)", result.stdout)
    if result.returncode or not time:
        raise click.ClickException(f"{command[-1]} failed:\n{result.stdout}{result.stderr}")
    return float(time[1])


@click.command()
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--work", default="build/instrumentation", type=click.Path(path_type=Path))
@click.option("--stage", type=click.Choice(["all", "build", "run"]), default="all")
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Builds at once.")
def main(sources: tuple[Path, ...], work: Path, stage: str, jobs: int) -> None:
    """Build and time SOURCES: self-checking programs that wait with cudaDeviceSynchronize."""
    work = work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    if stage != "run":
        build(sources, work, jobs)
    if stage == "build":
        return
    ratios: dict[str, list[float]] = {"count": [], "fpcheck": [], "compute-sanitizer": []}
    for source in sources:
        times = {name: kernel_time(work / f"{source.stem}.{name}", work=work) for name in BUILDS}
        plain = work / f"{source.stem}.plain"
        times["compute-sanitizer"] = kernel_time("compute-sanitizer", plain, work=work)
        for name, found in ratios.items():
            found.append(times[name] / times["plain"])
        cells = "".join(f"  {name} {found[-1]:6.2f}" for name, found in ratios.items())
        click.echo(f"{source.stem:20}{times['plain']:9.3f} ms{cells}")
    for name, found in ratios.items():
        click.echo(f"{name}: geometric mean {geometric_mean(found):.2f}, worst {max(found):.2f}")


if __name__ == "__main__":
    main()

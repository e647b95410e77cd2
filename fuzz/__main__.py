"""Compares nvshim with nvcc on random kernels, on a GPU. See docs/fuzzing.md."""

import argparse
import os
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fuzz import probes, processes
from fuzz.campaign import Campaign
from fuzz.comparison import Comparison
from fuzz.compilers import Compiler
from fuzz.generator.flavours import FILE_KERNELS, FLAVOURS
from fuzz.generator.templates import shapes
from fuzz.gpu.driver import DriverError
from fuzz.gpu.runner import Runner
from fuzz.probes.fixes import FIXES
from fuzz.summary import Summary
from fuzz.verdicts import WRONG_RESULTS, Verdict
from nvshim.support.errors import NvshimError
from nvshim.toolkit.locate import find_nvcc

_SEED_KERNELS = 1_000_000
_PATIENCE = 3  # times nvcc's limit, for the tested compiler


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="its first kernel's number is a million times this")
    add("--first", type=int, metavar="NUMBER", help="start from this kernel instead")
    add("--kernels", type=int, help=f"default: 1000, or {FILE_KERNELS} for each undone fix")
    add("--jobs", type=int, default=os.cpu_count(), help="files built at once")
    add("--out", type=Path, default=Path("fuzz-out"), help="for summary.json and saved kernels")
    add("--seconds", type=float, default=0, help="stop and report after this long")
    add("--build-seconds", type=float, default=60, help="nvcc's time for one file")
    add("--shrink", type=int, default=4, metavar="N", help="shrink at most so many failures")
    add("--frontend", choices=("auto", "source", "ptx"))
    add("--flags", type=shlex.split, default=[], help="for both compilers, as --flags='-O1 -G'")
    add("--flavour", choices=FLAVOURS, help="of every file; `fusing` builds with -fmad=true")
    add("--shapes", type=lambda text: text.split(","), default=[], help="one is in each kernel")
    add("--coverage", action="store_true", help="count the kernels that each transform changes")
    add("--undo", choices=["all", *FIXES], help="build without this fix, and expect a failure")
    add("--compiler", type=shlex.split, help="an nvcc-like command to test in place of bin/nvcc")
    add("--build-only", metavar="sm_XX", help="build for this architecture, and run nothing")
    options = parser.parse_args()
    known = {name for each in shapes().values() for name in (each.name, each.family)}
    if unknown := set(options.shapes) - known:
        parser.error(f"no such shape or family: {', '.join(sorted(unknown))}")
    if options.compiler and (options.coverage or options.undo):
        parser.error("--coverage and --undo need this checkout's nvshim, not --compiler")
    if options.undo and options.build_only:
        parser.error("--undo needs a GPU, and cannot go with --build-only")
    if options.seconds < 0 or options.build_seconds <= 0:
        parser.error("--seconds and --build-seconds must be positive")
    if options.jobs < 1 or (options.kernels is not None and options.kernels < 1):
        parser.error("--jobs and --kernels must be at least 1")
    return options


def _campaign(options: argparse.Namespace, runner: Runner | None, undo: str | None) -> Campaign:
    command = options.compiler or probes.command(options.coverage, undo)
    if options.frontend:
        command = [*command, f"--nvshim-frontend={options.frontend}"]
    flags = (f"-arch={runner.architecture if runner else options.build_only}", *options.flags)
    nvcc = find_nvcc(Path(name) if (name := os.environ.get("NVSHIM_NVCC")) else None)
    reference = Compiler((str(nvcc),), flags, options.build_seconds, is_reference=True)
    tested = Compiler(tuple(command), flags, options.build_seconds * _PATIENCE)
    first = options.seed * _SEED_KERNELS if options.first is None else options.first
    return Campaign(
        Comparison(reference, tested, runner),
        range(first, first + (options.kernels or (FILE_KERNELS if undo else 1000))),
        FLAVOURS.get(options.flavour),
        options.shapes,
        options.jobs,
        options.shrink,
        options.out,
    )


def _undo(options: argparse.Namespace, runner: Runner | None) -> bool:
    """Whether each fault was found again."""

    def finds(name: str) -> bool:
        fix, summary = FIXES[name], Summary()
        campaign = _campaign(options, runner, name)
        flavour, folder = FLAVOURS[fix.flavour], options.out / name
        with suppress(KeyboardInterrupt):
            replace(campaign, flavour=flavour, focus=fix.shapes, folder=folder).run(summary)
        counts = ", ".join(f"{n} {verdict}" for verdict, n in summary.verdicts.most_common())
        signs = [Verdict.NVCC_DISAGREES] if fix.is_like_debug else WRONG_RESULTS
        is_found = any(summary.verdicts[each] for each in signs)
        print(f"{name}: {'found' if is_found else 'NOT FOUND'} ({counts})", flush=True)
        return is_found

    with ThreadPoolExecutor(options.jobs) as pool:
        return all(list(pool.map(finds, FIXES if options.undo == "all" else [options.undo])))


def _transforms() -> list[str]:
    from fuzz.probes.transforms import TRANSFORMS  # which alone needs nvshim's dependencies

    return TRANSFORMS


def main() -> int:
    options = _parse()
    # Each build then ends its compiler and raises KeyboardInterrupt, and the report still follows.
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
        signal.signal(each, lambda *_: processes.stopping.set())
    signal.setitimer(signal.ITIMER_REAL, options.seconds)
    try:
        runner = None if options.build_only else Runner()
        if options.undo:
            return int(not _undo(options, runner))
        summary = Summary(_transforms() if options.coverage else ())
        with suppress(KeyboardInterrupt):
            _campaign(options, runner, None).run(summary)
    except KeyboardInterrupt:
        sys.exit("fuzz: error: stopped before the GPU was ready")
    except DriverError as error:
        sys.exit(f"fuzz: error: cannot use a GPU ({error}); --build-only needs none")
    except (NvshimError, OSError) as error:
        sys.exit(f"fuzz: error: {error}")
    print(summary, flush=True)
    if runner:
        restarts = "".join(f"; {n} times {reason}" for reason, n in runner.failures.items())
        print(f"The GPU was in use for {runner.seconds:.1f} s{restarts}", flush=True)
    return int(summary.has_failures)


if __name__ == "__main__":
    sys.exit(main())

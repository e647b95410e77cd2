"""Measures what each transform is worth, by timing programs that are built without it."""

import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
from compare import NVSHIM, Bench, describe_machine
from gains import CONTROL, DEFAULT, Gains, without
from options import Options, shared_options
from programs import Program
from results import Run

from nvshim.formats import container, fatbin
from nvshim.formats.elf import Elf
from nvshim.toolkit.locate import find_nvcc

_NAMES = "transforms.json"  # in the work folder, for a run on a machine that cannot build
_LEADERS = 2  # more than one, since noise may have put the first there


def _transforms(chosen: tuple[str, ...]) -> list[str]:
    listed = subprocess.check_output([NVSHIM.with_name("nvshim"), "transforms", "--json"])
    names = [each["name"] for each in json.loads(listed)]
    if unknown := sorted(set(chosen) - set(names)):
        raise click.BadParameter(f"{unknown[0]!r} is unknown", param_hint="transform")
    return [name for name in names if not chosen or name in chosen]


def _machine_code(executable: Path) -> list[bytes]:
    """Without symbols, which may differ from one compile to the next."""
    entries = [e for code in container.read(executable)[0].code or () for e in code.fatbin.entries]
    cubins = [Elf(each.code()) for each in entries if each.kind == fatbin.CUBIN]
    texts = [c.contents(s) for c in cubins for s in c.sections if s.name.startswith(".text.")]
    return sorted(map(bytes, texts))


def build(bench: Bench, program: Program, transforms: Collection[str]) -> None:
    """Leaves the default build, and one without each transform that changes its machine code."""

    def built(variant: str, setting: str) -> Path:
        words = [str(NVSHIM), f"--nvshim-cache={bench.work / 'cache'}", f"--nvshim-{setting}"]
        replace(bench, variants={variant: words}).build(program, variant)
        return bench.executable(program, variant)

    dump = bench.executable(program, "dump")
    shutil.rmtree(dump.parent, ignore_errors=True)
    default = built(DEFAULT, f"dump-ir={dump}")
    if not default.exists():
        return
    units = [json.loads(path.read_text()) for path in dump.glob("*/*/unit.json")]
    fired = {each["transform"] for unit in units for each in unit["remarks"] if each["fired"]}
    code = _machine_code(default)
    for variant in [without(each) for each in transforms if each in fired]:
        executable = built(variant, variant)
        if executable.exists() and _machine_code(executable) == code:
            executable.unlink()


def time_round(bench: Bench, number: int, program: Program, variants: list[str]) -> dict[str, Run]:
    """The default runs in the middle, and every other round backwards, so that drift cancels."""
    middle = len(variants) // 2
    order = [*variants[:middle], DEFAULT, *variants[middle:]][:: -1 if number % 2 else 1]
    return {v: bench.run(program, DEFAULT if v == CONTROL else v) for v in order}


def _everything(bench: Bench, gains: Gains, program: Program) -> list[str]:
    variants = [v for v in map(without, gains.transforms) if bench.executable(program, v).exists()]
    return [*variants, CONTROL]


def _extremes(gains: Gains, program: Program) -> Iterator[str]:
    """The variants for which the table names this program, or nearly does."""
    for variant in (*map(without, gains.transforms), CONTROL):
        ranked = list(gains.of(variant))
        if program.name in (*ranked[:_LEADERS], *ranked[-1:]):
            yield variant


def _time_all(bench: Bench, programs: list[Program], options: Options, repeats: int) -> Gains:
    arguments = {each.name: shlex.join(each.arguments) for each in programs if each.arguments}
    transforms = json.loads((bench.work / _NAMES).read_text())
    gains = Gains(options.heading, describe_machine(bench.nvcc), arguments, transforms, {})
    for number in range(options.rounds + repeats):
        choose = partial(_everything, bench) if number < options.rounds else _extremes
        chosen = {each: variants for each in programs if (variants := [*choose(gains, each)])}
        with ThreadPoolExecutor(bench.together) as pool:
            rounds = pool.map(partial(time_round, bench, number), chosen, chosen.values())
            for program, runs in zip(chosen, rounds, strict=True):
                gains.rounds.setdefault(program.name, []).append(runs)
                if options.output:
                    gains.save(options.output)
    return gains


@click.command()
@shared_options
@click.option("--transform", multiple=True, metavar="NAME", help="Build only without these.")
@click.option("--work", default="build/worth", type=click.Path(path_type=Path), show_default=True)
@click.option(
    "--repeats",
    type=click.IntRange(0),
    default=2,
    show_default=True,
    help="Further rounds, for each transform's best and worst programs.",
)
def main(transform: tuple[str, ...], work: Path, repeats: int, **shared: Any) -> None:
    """Build each program of FOLDER without each transform in turn, and compare kernel times.

    A gain of 10% means that the kernels take 10% longer without the transform. For example:

    worth.py benchmarks/kernels --transform unswitch --transform vectorize
    """
    options = Options(**shared)
    programs, flags = options.programs(), tuple(shlex.split(options.flags))
    bench = Bench(
        work.resolve(), find_nvcc(None), flags, {}, options.timeout, together=options.together
    )
    if options.stage != "run":
        transforms = _transforms(transform)
        bench.work.mkdir(parents=True, exist_ok=True)
        (bench.work / _NAMES).write_text(json.dumps(transforms))
        bench.build_timer()
        with ThreadPoolExecutor(options.jobs) as pool:
            list(pool.map(lambda program: build(bench, program, transforms), programs))
    elif not (bench.work / _NAMES).exists():
        raise click.ClickException(f"{work} holds no builds; run --stage=build first")
    if options.stage != "build":
        gains = _time_all(bench, programs, options, repeats)
        click.echo("\n".join([*sorted(gains.problems()), gains.machine, gains.table()]))
        sys.exit(bool(gains.problems()))


if __name__ == "__main__":
    main()

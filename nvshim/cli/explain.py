"""`nvshim explain`: each kernel's route, resources, loops and remarks, beside nvcc's."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from nvshim.analysis.selection import Patterns
from nvshim.cli.options import json_option, kernel_option
from nvshim.cli.table import aligned
from nvshim.cli.view import studied
from nvshim.config.setting_table import LOG_VARIABLE
from nvshim.device.listing import Frame
from nvshim.plan.arguments import VALUE_OPTIONS, scan, take_settings
from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import NVSHIM
from nvshim.view import dumps, explanation
from nvshim.view.flow import Loop
from nvshim.view.kernels import Figures, Kernel, Unit
from nvshim.view.mix import KINDS
from nvshim.view.names import abridged

_OWN_FLAGS = ("--json", "-h", "--help")
_OUTPUTS = ("output-file", "output-directory", "dependency-output", "run-args")
_LINKS = ("-link", "--link", "-lib", "--lib", "-run", "--run", "-dlink", "--device-link")
_COMPILES = (
    *("-c", "--compile", "-dc", "--device-c", "-dw", "--device-w"),
    *("-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin"),
)
_RESOURCES = ("registers", "stack", "spills", "shared")


class _Command(click.Command):
    """click would take the h of -arch for its own option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own, rest, words = [], [], iter(args)
        for word in words:
            if word == "--kernel":
                own += [word, *filter(None, [next(words, None)])]
            elif word in _OWN_FLAGS or word.startswith("--kernel="):
                own.append(word)
            elif word in VALUE_OPTIONS:
                rest += [word, *filter(None, [next(words, None)])]
            elif word != "--":
                rest.append(word)
        return super().parse_args(ctx, [*own, *["--"] * bool(rest), *rest])


@click.command(cls=_Command)
@click.argument("words", nargs=-1, required=True, metavar="NVCC-ARGUMENTS... | DUMP...")
@kernel_option
@json_option
def explain(words: Sequence[str], patterns: Patterns, as_json: bool) -> None:
    """Say what became of each kernel: its route, resources, loops and remarks, beside nvcc's.

    With nvcc's arguments and any settings it compiles, but leaves no output. It needs no GPU.

    \b
    Examples:
      nvshim explain -arch=sm_90 attention.cu
      nvshim explain --no-vectorize --kernel=attend -arch=sm_90 attention.cu
      nvshim explain --json nvshim-ir
    """
    with TemporaryDirectory(prefix="nvshim-") as scratch:
        if all(map(os.path.isdir, words)):
            folders, nvcc = [each for word in words for each in _dumps_in(Path(word))], None
        else:
            folders = _compile(words, Path(scratch))
            nvcc = dict(take_settings(words, short=True)[0]).get("nvcc")
        units = studied(folders, patterns, Path(nvcc) if nvcc else None, with_ir=False)
        if as_json:
            click.echo(json.dumps(explanation.of_units(units), indent=2))
        else:
            text = "\n\n".join(part for unit in units for part in _unit(unit))
            click.echo(text.encode(errors="surrogateescape"))


def _dumps_in(root: Path) -> list[Path]:
    if folders := dumps.folders_in(root):
        return folders
    raise NvshimError(f"no dump in {root}; `nvshim --dump-ir ...` writes one")


def _compile(words: Sequence[str], scratch: Path) -> list[Path]:
    """As far as device code is made, and with every output in the scratch folder."""
    kept, output, remaining = list[str](), "a.out", iter(words)
    for word in remaining:
        spelling, equals, value = word.partition("=")
        name = VALUE_OPTIONS.get(spelling)
        values = [next(remaining, "")] if name and not equals else []
        if name == "output-file":
            output = Path(value or "".join(values)).name or output
        if name not in _OUTPUTS and word not in _LINKS:
            kept += word, *values
    phase = ["-odir", str(scratch)]
    if set(kept).isdisjoint(_COMPILES):
        options = scan(kept, os.environ).options
        is_lto = any(n in ("dlink-time-opt", "lto") or "lto_" in v for n, v in options)
        phase = ["-dlink", "-o", str(scratch / output)] if is_lto else ["-c", *phase]
    (log := scratch / "log").mkdir()
    command = [*NVSHIM, *phase, *kept, f"--dump-ir={scratch}/ir"]
    environment = {**os.environ, LOG_VARIABLE: str(log)}  # which also keeps it out of the ledger
    if status := process.wait(process.spawn(command, (0, 2, 2), environment)):
        sys.exit(status if status > 0 else 128 - status)
    if not (folders := dumps.folders_in(scratch / "ir")):
        raise NvshimError("these arguments compile no device code")
    return folders


def _unit(unit: Unit) -> Iterator[str]:
    title = f"{_relative(unit.dump.source)} ({unit.dump.options.arch})"
    if unit.dump.frontend == "link":
        title = f"the link of {Path(unit.dump.source).name} ({unit.dump.options.arch})"
    yield title if unit.kernels else f"{title} has no kernels"
    for kernel in unit.kernels:
        where = f" at {_where(kernel.at, unit)}" if kernel.at else ""
        yield f"{abridged(kernel.name)}{where}\n  {kernel.route}: {kernel.reason}"
        parts = _figures(kernel), _loops(kernel, unit), _remarks(kernel, unit)
        yield from filter(None, ("\n".join(part) for part in parts))


def _figures(kernel: Kernel) -> Iterator[str]:
    def cells(title: str, figures: Figures) -> list[str]:
        numbers = (getattr(figures, name) for name in _RESOURCES)
        occupancy = "-" if figures.occupancy is None else f"{int(100 * figures.occupancy)}%"
        resources = ("-" if each is None else str(each) for each in numbers)
        return [title, *resources, occupancy, str(figures.instructions)]

    rows = [["", *_RESOURCES, "occupancy", f"{kernel.ours.counted_in.upper()} instructions"]]
    rows += [cells("nvshim", kernel.ours), *([cells("nvcc", kernel.nvccs)] if kernel.nvccs else [])]
    return aligned(rows, left=(0,))


def _loops(kernel: Kernel, unit: Unit) -> Iterator[str]:
    pairs = kernel.paired_loops
    used = {kind for pair in pairs for loop in pair if loop for kind in loop.mix}
    kinds = [each for each in KINDS if each in used]

    def cells(loop: Loop | None) -> list[str]:
        if loop is None:
            return ["", "none", *[""] * len(kinds)]
        return [str(loop.depth), str(loop.instructions), *(str(loop.mix.get(k, "")) for k in kinds)]

    rows = [["loop", "", "depth", "instructions", *kinds]]
    for ours, nvccs in pairs:
        at = next(each.at for each in (ours, nvccs) if each)
        rows.append([_where(at, unit) if at else "no line", "nvshim", *cells(ours)])
        rows += [["", "nvcc", *cells(nvccs)]] * bool(kernel.nvccs)
    return aligned(rows, left=(0, 1)) if pairs else iter(())


def _remarks(kernel: Kernel, unit: Unit) -> Iterator[str]:
    last: Frame | None = None
    for remark in kernel.remarks:
        if (at := (remark.file or unit.dump.source, remark.line)) != last:
            lines = unit.sources.get(at[0], "").split("\n", at[1])[at[1] - 1 : at[1]]
            yield f"  {_where(at, unit)}  {''.join(lines).strip()}".rstrip()
            last = at
        yield f"    [{remark.transform}] {'' if remark.fired else 'missed: '}{remark.message}"


def _where(at: Frame, unit: Unit) -> str:
    """The unit's own file is named in full above."""
    file = Path(at[0]).name if at[0] == unit.dump.source else _relative(at[0])
    return f"{file}:{at[1]}" if at[1] else file


def _relative(file: str) -> str:
    return file.removeprefix(f"{Path.cwd()}/")

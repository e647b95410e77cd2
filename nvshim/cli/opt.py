"""`nvshim opt`: chosen transforms, on a file of IR."""

import json
import sys
from dataclasses import fields, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nvshim.cli.isolated import run_isolated
from nvshim.cli.options import find_ptxas
from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.device import dump
from nvshim.device.dump_folder import RECORD
from nvshim.device.isolation import isolated
from nvshim.device.remarks import show
from nvshim.formats.arch import Arch
from nvshim.formats.binary import raw
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError, report
from nvshim.toolkit.architectures import architecture

if TYPE_CHECKING:
    from nvshim.pipeline.journal import Journal
    from nvshim.pipeline.trials import Job

_STREAM = Path("-")
_DEFAULT_ARCH = "sm_90"
_NOT_IR = (".cu", ".ptx", ".o", ".a", ".so", ".cubin", ".fatbin")


@click.command(
    epilog="\b\nExamples:\n  nvshim opt --transform=unroll-partial --remarks loop.ll\n"
    "  nvshim opt --transform=llvm-optimize,llvm-infer-spaces,speculate-loads 00-frontend.ll\n"
    "  nvshim extract saxpy.o | nvshim opt --transform=l2-hints - -o saxpy.ptx"
)
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "--transform",
    "names",
    metavar="NAME,...",
    multiple=True,
    help="Any that `nvshim transforms --all` lists. Repeatable; they run in the order given.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, allow_dash=True),
    default=_STREAM,
    help="Write here, and not to standard output.",
)
@click.option("--remarks", is_flag=True, help="Say on standard error what fired, or why not.")
@click.option("--arch", metavar="sm_NN", help=f"By default the dump's, or else {_DEFAULT_ARCH}.")
@click.option("--ftz/--no-ftz", default=None, help="As nvcc's -ftz: floats flush denormals.")
@click.option("--fmad/--no-fmad", default=None, help="As nvcc's -fmad: products may be fused.")
@click.option(
    "--rdc/--no-rdc", "relocatable", default=None, help="As nvcc's -rdc: other units may follow."
)
@click.option(
    "--choose-only",
    is_flag=True,
    help="Let unroll-arrays and unroll-partial mark their loops, and leave out LLVM's unrolling.",
)
@click.option(
    "--reference",
    type=click.Path(path_type=Path, exists=True, dir_okay=False),
    help=f"nvcc's PTX, which retry-lean compares with. By default the dump's {dump.REFERENCE}.",
)
def opt(
    file: Path,
    names: tuple[str, ...],
    output: Path,
    remarks: bool,
    arch: str | None,
    choose_only: bool,
    reference: Path | None,
    **switches: bool | None,
) -> None:
    """Run transforms on FILE, a .ll or .bc or - for standard input, and print the IR.

    The options of a dump come from the unit.json beside it. The transforms that work on PTX
    (predicated-add, l2-hints, pool-literals, limit-registers and retry-lean) generate code first,
    and print PTX.

    Most transforms expect optimised IR, and those that move or widen accesses need address spaces,
    which 00-frontend.ll lacks. Name llvm-optimize and llvm-infer-spaces before them, or start from
    50-optimized.ll. llvm-lower brings addresses into the form that vectorize looks for.
    """
    from nvshim.pipeline import by_hand, catalogue
    from nvshim.pipeline.journal import Journal

    words = [word for each in names for word in each.replace(",", " ").split()]
    if names and not words:
        raise click.BadParameter("needs a name", param_hint="--transform")
    steps = [catalogue.find(word).step for word in words]
    if file.suffix in _NOT_IR:
        raise NvshimError(
            f"{file} is not IR; --dump-ir writes that of a source, and `nvshim extract` a binary's"
        )
    title = "<stdin>" if file == _STREAM else str(file)
    data = sys.stdin.buffer.read() if file == _STREAM else file.read_bytes()
    options = _options(file, arch, {k: v for k, v in switches.items() if v is not None})
    if not reference and file != _STREAM and (file.parent / dump.REFERENCE).exists():
        reference = file.parent / dump.REFERENCE
    if "retry-lean" in words and not reference:
        report("note", "retry-lean changes nothing without nvcc's PTX; give it with --reference")

    def work(scratch: Path) -> None:
        ir = by_hand.read(data, title, options)
        journal = Journal()
        job = cache(partial(_job, ir, options, journal, reference, scratch))
        result = raw(by_hand.run(steps, ir, options, journal, job, unrolls=not choose_only))
        shown = Settings(remarks=("all",) * remarks)
        show(list(dict.fromkeys(journal.remarks)), shown, Path(title), options.arch)
        if output == _STREAM:
            sys.stdout.buffer.write(result)
        else:
            write_atomically(output, result)

    run_isolated(f"transforming {title}", lambda scratch: isolated(partial(work, scratch)))


def _options(file: Path, arch: str | None, switches: dict[str, bool]) -> CodeOptions:
    options, record = CodeOptions(_DEFAULT_ARCH), file.parent / RECORD
    if file != _STREAM and record.exists():
        try:
            stored = json.loads(record.read_bytes())["options"]
            known = {
                each.name: stored[each.name] for each in fields(options) if each.name in stored
            }
            known["ptxas_options"] = tuple(known.get("ptxas_options", ()))
            options = replace(options, **known)
            Arch.parse(options.arch)
        except (ValueError, KeyError, TypeError, NvshimError) as error:
            raise NvshimError(f"cannot read the options in {record}: {error}") from error
    if arch:
        if architecture((wanted := Arch.parse(arch)).sm).sm > wanted.sm:
            raise NvshimError(f"{wanted} is older than any architecture that nvshim knows")
        options = replace(options, arch=str(wanted), ptxas_arch=None)
    return replace(options, **switches)  # type: ignore[arg-type]


def _job(
    ir: str, options: CodeOptions, journal: "Journal", reference: Path | None, scratch: Path
) -> "Job":
    from nvshim.device.assemble import newest_ptx_version
    from nvshim.pipeline.trials import Job, Reference

    ptxas = find_ptxas()
    return Job(
        *(options, Settings(), newest_ptx_version(ptxas), ptxas, scratch),
        reference=lambda: Reference(reference, options.relocatable) if reference else None,
        frontend_ir=ir,
        journal=journal,
    )

"""`nvshim inject`: other device code in an object."""

from pathlib import Path

import click

from nvshim.cli.isolated import run_isolated
from nvshim.cli.options import find_ptxas
from nvshim.formats.arch import Arch

_SUFFIXES = (".ll", ".bc", ".ptx", ".cubin")


@click.command(
    epilog="\b\nExamples:\n  nvshim extract saxpy.o -o saxpy.ll && nvshim inject saxpy.o saxpy.ll\n"
    "  nvshim inject --arch=sm_90 kernels.o tuned.cubin"
)
@click.argument("host_object", metavar="OBJECT", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Write here, and leave OBJECT as it is."
)
@click.option("--arch", metavar="sm_NN", help="Replace this architecture's code and keep the rest.")
@click.option(
    "--optimize",
    is_flag=True,
    help="Let nvshim move and widen the loads and stores of a .ll or .bc.",
)
def inject(
    host_object: Path, file: Path, output: Path | None, arch: str | None, optimize: bool
) -> None:
    """Replace the device code of OBJECT with FILE, a .ll, .bc, .ptx or .cubin.

    The object may come from plain nvcc. Its kernels, their parameters and the variables that its
    host code registers must all be the same in FILE.
    """
    if file.suffix not in _SUFFIXES:
        raise click.BadParameter(f"must end in {', '.join(_SUFFIXES)}", param_hint="FILE")
    if optimize and file.suffix not in (".ll", ".bc"):
        raise click.UsageError("--optimize needs a .ll or .bc file")
    wanted = Arch.parse(arch) if arch else None

    def work(scratch: Path) -> None:
        from nvshim.binaries.inject import Injection, inject

        target = output or host_object
        inject(Injection(host_object, file, target, wanted, find_ptxas(), scratch, optimize))

    run_isolated(f"compiling {file}", work)

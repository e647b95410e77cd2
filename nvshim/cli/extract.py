"""`nvshim extract`: the device IR of a file."""

import sys
from pathlib import Path

import click

from nvshim.cli.isolated import run_isolated
from nvshim.formats.arch import Arch
from nvshim.formats.binary import raw
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError


@click.command(
    epilog="\b\nExamples:\n  nvshim extract saxpy.o -o saxpy.ll\n"
    "  nvshim extract --arch=sm_90 libkernels.so -o kernels.bc"
)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A .ll or .bc file. By default the text goes to standard output.",
)
@click.option("--arch", metavar="sm_NN", help="By default the latest that the file has.")
def extract(file: Path, output: Path | None, arch: str | None) -> None:
    """Write the linked device IR of an object, archive, shared library or program.

    Units built with embed-ir or -dlto give their own IR. For any other, nvcc's too, the PTX is
    lifted.
    """
    wanted = Arch.parse(arch) if arch else None
    if output and output.exists() and file.exists() and output.samefile(file):
        raise NvshimError(f"{output} is the input; name another file for the IR")

    def work(_scratch: Path) -> None:
        from nvshim.binaries.extract import extract
        from nvshim.ir import llvm

        ir = extract(file, wanted)
        if output is None:
            sys.stdout.buffer.write(raw(ir))
        else:
            write_atomically(output, llvm.to_bitcode(ir) if output.suffix == ".bc" else raw(ir))

    run_isolated(f"extracting the IR of {file}", work)

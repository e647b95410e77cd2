"""`nvshim view`: dumps and results as one page."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from nvshim.analysis import selection
from nvshim.analysis.selection import Patterns
from nvshim.cli.options import kernel_option
from nvshim.support.atomic import write_atomically
from nvshim.support.demangle import demangle, full_name
from nvshim.support.errors import NvshimError, report
from nvshim.support.table import Table
from nvshim.view import dumps, kernels, sass
from nvshim.view.kernels import Unit

_NAMES_SHOWN = 3


@click.command()
@click.argument("paths", nargs=-1, metavar="DUMP... [RESULTS...]", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    default="nvshim-view.html",
    show_default=True,
    type=click.Path(path_type=Path, dir_okay=False),
    help="The page to write.",
)
@kernel_option
def view(paths: Sequence[Path], output: Path, patterns: Patterns) -> None:
    """Write one page with the source, IR, PTX and SASS of each kernel, beside nvcc's.

    A DUMP is a folder that --dump-ir wrote; the default is nvshim-ir. RESULTS are a tool's folders
    or JSON files, and appear on the source lines. The page needs no server and no network.

    \b
    Examples:
      nvshim --dump-after=all -arch=sm_90 -c k.cu && nvshim view nvshim-ir -o page.html
      nvshim view ir nvshim-results --kernel='gemm*' -o page.html
    """
    from nvshim.view import page, results

    folders = {path: dumps.folders_in(path) for path in paths or [Path("nvshim-ir")]}
    if missing := next((path for path in folders if not path.exists()), None):
        raise NvshimError(f"{missing} does not exist; `nvshim --dump-ir ...` writes a dump")
    if not any(folders.values()):
        raise NvshimError(f"no dump in {next(iter(folders))}; `nvshim --dump-ir ...` writes one")
    if output.is_file() and output.suffix not in (".html", ".htm"):
        raise NvshimError(f"{output} exists, and is no page; give -o a name that ends in .html")
    tables = [table for path in folders if not folders[path] for table in results.tables(path)]
    units = studied([each for some in folders.values() for each in some], patterns)
    write_atomically(output, page.render(_watched(units, tables), tables).encode())


def _watched(units: Iterable[Unit], tables: Sequence[Table]) -> Iterator[Unit]:
    """Warns at the end of results that belong to none of these units."""
    known = {""}
    for unit in units:
        known.update(unit.sources, (demangle(each.symbol) for each in unit.kernels))
        yield unit
    for table in tables:
        named = {name for row in table.rows for name in (row.kernel, *dict(row.places))}
        if table.rows and known.isdisjoint(named):
            report("warning", f"the results of {table.tool} are for other kernels than the page's")


def studied(
    folders: Iterable[Path], patterns: Patterns, nvcc: Path | None = None, with_ir: bool = True
) -> Iterator[Unit]:
    """The units that have any of these kernels. Says what each lacks."""
    found = [dumps.read(each) for each in {e.resolve(): e for e in folders}.values()]
    for pattern in patterns or ():
        symbols = [symbol for each in found for symbol in each.symbols]
        if not any(selection.matches((pattern,), each) for each in symbols):
            names = ", ".join(selection.nearest(pattern, map(full_name, symbols), _NAMES_SHOWN))
            hint = names and f"; the nearest: {names}"
            raise NvshimError(f"--kernel={pattern} matches no kernel{hint}")
    tools = sass.find_tools(nvcc)
    if tools is None:
        report("note", "without ptxas there are no registers and no SASS; install the `cuda` extra")
    elif tools.nvdisasm is None:
        report("note", "without nvdisasm there is no SASS; `pip install nvidia-cuda-nvdisasm`")
    for unit in kernels.study(found, tools, patterns, with_ir):
        for note in unit.notes:
            report("note", f"{Path(unit.dump.source).name} ({unit.dump.options.arch}): {note}")
        if unit.kernels or not patterns:
            yield unit

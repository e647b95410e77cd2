"""`nvshim inspect`: the device code in a file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from nvshim.cli.table import aligned
from nvshim.formats import container, fatbin, ptx
from nvshim.formats.binary import reading, text
from nvshim.formats.container import DeviceCode, Part
from nvshim.formats.cubin import Cubin
from nvshim.formats.fatbin import Entry
from nvshim.support.demangle import demangle

_JSON_VERSION = 1
_RESOURCES = ("registers", "stack", "shared")

Record = dict[str, Any]


@click.command(
    epilog="\b\nExamples:\n  nvshim inspect saxpy.o\n  nvshim inspect --json libkernels.so"
)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
def inspect(file: Path, as_json: bool) -> None:
    """List the device code in an object, archive, library, program, fatbin or cubin.

    Shows each fatbin's PTX, cubins and embedded IR, and each kernel's registers and bytes of
    stack and static shared memory. It reads what plain nvcc built, too.
    """
    parts = container.read_known(file)
    fatbins = [_fatbin(part, code) for part in parts for code in part.code or ()]
    if as_json:
        click.echo(
            json.dumps({"version": _JSON_VERSION, "file": str(file), "fatbins": fatbins}, indent=2)
        )
    else:
        tables = ["\n".join(_table(file, *numbered)) for numbered in enumerate(fatbins, 1)]
        click.echo("\n\n".join(tables) or f"{file}: no device code")


def _fatbin(part: Part, code: DeviceCode) -> Record:
    with reading(part.name):
        images = [_image(entry, part.name) for entry in code.fatbin.entries]
    return {
        "member": part.member,
        "relocatable": code.relocatable,
        "size": len(code.fatbin.stored),
        "ir": [
            {"arch": ir.options.arch, "source": ir.source, "link_time": ir.link_time}
            for ir in code.ir
        ],
        "images": images,
    }


def _image(entry: Entry, name: str) -> Record:
    kernels = []
    if entry.kind == fatbin.CUBIN:
        kernels = [
            _kernel(kernel.symbol, kernel.registers, kernel.stack, kernel.shared)
            for kernel in Cubin(entry.code()).kernels
        ]
    elif entry.kind == fatbin.PTX:
        module = ptx.parse(text(entry.code()), f"{name}: PTX for {entry.arch}")
        kernels = [_kernel(kernel.name, None, None, None) for kernel in module.kernels]
    return {
        "kind": entry.kind_name,
        "arch": str(entry.arch),
        "size": entry.size,
        "compressed": entry.compressed,
        "kernels": sorted(kernels, key=lambda kernel: kernel["name"]),
    }


def _kernel(symbol: str, *resources: int | None) -> Record:
    return {
        "symbol": symbol,
        "name": demangle(symbol),
        **dict(zip(_RESOURCES, resources, strict=True)),
    }


def _table(file: Path, number: int, record: Record) -> Iterator[str]:
    place = f"{file}({record['member']})" if record["member"] else file
    archs = [ir["arch"] + " (for -dlto)" * ir["link_time"] for ir in record["ir"]]
    yield (
        f"fatbin {number} in {place}: {'relocatable, ' * record['relocatable']}"
        f"{record['size']} bytes, embedded IR: {', '.join(archs) or 'none'}"
    )
    rows = [["image", "arch", "bytes", *_RESOURCES, "kernel"]]
    for image in record["images"]:
        start = [image["kind"], image["arch"], str(image["size"])]
        for kernel in image["kernels"] or [{"name": "-"}]:
            resources = (kernel.get(name) for name in _RESOURCES)
            rows.append(
                [*start, *("-" if r is None else str(r) for r in resources), kernel["name"]]
            )
            start = [""] * len(start)
    yield from aligned(rows, left=(0, 1, len(rows[0]) - 1))

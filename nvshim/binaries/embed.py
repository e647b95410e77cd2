"""Puts fatbins and IR into host objects."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import Template
from struct import iter_unpack

from nvshim.config.unit import Unit
from nvshim.formats import elf_edit, fatbin, ir_section
from nvshim.formats.arch import Arch
from nvshim.formats.binary import FormatError, reading
from nvshim.formats.elf import Elf
from nvshim.formats.fatbin import Linkage
from nvshim.formats.fatbinary import Input, Request
from nvshim.formats.ir_section import UnitIr
from nvshim.support.atomic import write_atomically

_PLACEHOLDER = fatbin.write([])
_QUADS_PER_LINE = 4
_LARGEST_RAW_CUBIN = 10_000_000  # bytes, as in NVIDIA's fatbinary


def write_fatbin(request: Request, output: Path) -> None:
    """Do the work of `fatbinary --create`."""
    write_atomically(output, fatbin.write([_entry(image, request) for image in request.inputs]))


def _entry(image: Input, request: Request) -> bytes:
    code, arch, style = image.file.read_bytes(), Arch.parse(image.arch), request.style
    with reading(image.file):
        if image.kind == "ptx":
            return fatbin.ptx_entry(code, arch, style)
        if not request.compress_cubins and len(code) <= _LARGEST_RAW_CUBIN:
            style = replace(style, zstd_level=None)
        return fatbin.cubin_entry(code, arch, style)


def unit_ir(unit: Unit) -> UnitIr | None:
    """What to embed for a compiled unit, if it was asked for bitcode and has IR."""
    if unit.bitcode is None or not unit.bitcode.exists():
        return None
    frontend = json.loads(unit.record.read_bytes())["frontend"]
    ir = UnitIr(unit.source.name, unit.options, frontend, unit.link_time, unit.bitcode.read_bytes())
    if unit.origin.exists():
        ir = replace(ir, packed_origin=ir_section.pack_origin(unit.origin.read_bytes()))
    if not unit.link_time:
        return ir
    nvcc_ir = unit.nvcc_ir.read_bytes() if unit.nvcc_ir.exists() else b""
    return replace(ir, nvcc_ir=nvcc_ir, **json.loads(unit.link_facts.read_bytes()))


def write_source(
    path: Path,
    linkage: Linkage,
    fatbin: Path | None = None,
    ir: Sequence[UnitIr] = (),
    hook: str | None = None,
) -> None:
    """Write the `X.fatbin.c` that the host stub includes.

    Without `fatbin` it holds a placeholder for `patch_object`. `hook` names a C function that
    the program calls, if it is defined, with the fatbin's handle while it registers the fatbin.
    """
    data = fatbin.read_bytes() if fatbin else _PLACEHOLDER
    lines = [f'.section {linkage.section}, \\"a\\"', ".balign 8", "fatbinData:", *_quads(data)]
    if ir:
        lines += [f'.section {ir_section.NAME}, \\"\\"', ".balign 8", *_quads(_records(ir, data))]
    source = Template(Path(__file__).with_name("fatbin.c.in").read_text()).substitute(
        assembly="\n".join(f'"{line}\\n"' for line in lines),
        relocatable=int(linkage is Linkage.RELOCATABLE),
        linked=int(linkage is Linkage.LINKED),
        hooked=int(hook is not None),
        hook=hook,
    )
    write_atomically(path, source.encode())


def _quads(data: bytes) -> list[str]:
    quads = [f"{quad:#018x}" for (quad,) in iter_unpack("<Q", data)]
    starts = range(0, len(quads), _QUADS_PER_LINE)
    return [".quad " + ",".join(quads[start : start + _QUADS_PER_LINE]) for start in starts]


def _records(ir: Sequence[UnitIr], fatbin_data: bytes) -> bytes:
    return b"".join(ir_section.record(unit, fatbin_data) for unit in ir)


def patch_object(host_object: Path, output: Path, fatbin: Path, ir: Sequence[UnitIr] = ()) -> None:
    """Write the object that was compiled with a placeholder, with its real fatbin and its IR."""
    with reading(host_object):
        write_atomically(output, with_fatbin(host_object.read_bytes(), fatbin.read_bytes(), ir))


def with_fatbin(host_object: bytes, fatbin_data: bytes, ir: Sequence[UnitIr]) -> bytes:
    """The object with another fatbin in place of its only one, and this IR in place of any."""
    file = Elf(host_object)
    names = [linkage.section for linkage in Linkage if file.section(linkage.section)]
    if not names:
        raise FormatError("the host compiler left no fatbin section to fill in")
    contents = {names[0]: fatbin_data}
    if ir or file.section(ir_section.NAME):
        contents[ir_section.NAME] = _records(ir, fatbin_data)
    return elf_edit.with_sections(file, contents)

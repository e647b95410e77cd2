"""nvshim's fatbins against those of NVIDIA's fatbinary, and its reader on both."""

import re
from pathlib import Path

import pytest

from nvshim.binaries import embed
from nvshim.formats import fatbin, fatbinary
from nvshim.formats.arch import Arch
from nvshim.formats.fatbin import Linkage

PTX = """\
// A comment.
.version 8.8   // another
.target sm_{arch}
/* and a
   long one */ .address_size   64
\t.file 1 "two  blanks // and slashes.cu"

.visible .global .align 4 .b8 table[4096];
.visible .entry  kernel ( )   {{
\t ret\t ;  /* the end */
}}
"""
STYLES = [
    [],
    ["--device-c", "--cmdline=--compile-only  "],
    ["-link", "--ident=lto"],
    ["-g", "--ident=8 bytes.", "--cmdline= -g --return-at-end "],
    ["-compress-all", "--ident=é.cu"],
    ["-compress=false", "--device-c"],
    ["--compress-mode=size"],
    ["--compress-mode=none", "-g"],
]


@pytest.fixture
def tool(toolkit_bin, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, *arguments: run(toolkit_bin / name, *arguments)


def images(tool, arch):
    Path("k.ptx").write_text(PTX.format(arch=arch))
    tool("ptxas", f"-arch=sm_{arch}", "k.ptx", "-o", "k.cubin")
    return [f"--image3=kind=elf,sm={arch},file=k.cubin", f"--image3=kind=ptx,sm={arch},file=k.ptx"]


def entries(path):
    (only,) = fatbin.read_all(Path(path).read_bytes())
    return only.entries


def expanded(entry):
    """All of an entry but the compressed stream, which differs between versions of zstd."""
    header = entry.header._replace(payload_size=0, compressed_size=0)
    return header, bytes(entry.stored[64 : header.size]), entry.code()


@pytest.mark.parametrize("arch", ["75", "90", "90a", "100", "100f", "120a"])
def test_fatbins_match_fatbinarys(tool, arch):
    if re.search(r"release 12\.", tool("fatbinary", "--version").stdout):
        pytest.skip("nvshim leaves CUDA 12's fatbins to fatbinary")
    inputs = images(tool, arch)
    for style in STYLES:
        arguments = ["--create=theirs", "-64", "--cicc-cmdline=-ftz=0 ", *style, *inputs]
        tool("fatbinary", *arguments)
        embed.write_fatbin(fatbinary.parse(arguments), Path("ours"))
        if any(entry.compressed for entry in entries("theirs")):
            assert [*map(expanded, entries("ours"))] == [*map(expanded, entries("theirs"))], style
        else:
            assert Path("ours").read_bytes() == Path("theirs").read_bytes(), style


@pytest.mark.parametrize("size", [10_000_000, 10_000_001])
def test_a_large_cubin_is_compressed_unasked(tool, size):
    if re.search(r"release 12\.", tool("fatbinary", "--version").stdout):
        pytest.skip("nvshim leaves CUDA 12's fatbins to fatbinary")
    arguments = ["--create=theirs", "-64", images(tool, "90")[0]]
    Path("k.cubin").write_bytes(Path("k.cubin").read_bytes().ljust(size, b"\0"))
    tool("fatbinary", *arguments)
    embed.write_fatbin(fatbinary.parse(arguments), Path("ours"))
    assert entries("ours")[0].compressed == (size > 10_000_000)
    assert [*map(expanded, entries("ours"))] == [*map(expanded, entries("theirs"))]


@pytest.mark.parametrize("mode", ["none", "speed", "balance", "size"])
def test_the_reader_expands_every_compression_mode(tool, mode):
    inputs = images(tool, "90a")
    tool("fatbinary", "--create=out", "-64", "-compress-all", f"--compress-mode={mode}", *inputs)
    cubin, ptx = entries("out")
    assert cubin.code() == Path("k.cubin").read_bytes()
    assert cubin.compressed == (mode != "none")
    assert b".visible .entry kernel ( ) {\nret\t;" in ptx.code()
    assert [(e.kind_name, str(e.arch)) for e in (cubin, ptx)] == [
        ("cubin", "sm_90a"),
        ("ptx", "sm_90a"),
    ]


def test_cuobjdump_gets_the_cubin_back(tool, cuobjdump):
    embed.write_fatbin(fatbinary.parse(["--device-c", *images(tool, "90")]), Path("k.fatbin"))
    Path("out").mkdir()
    cuobjdump("--extract-elf", "all", "../k.fatbin", cwd="out")
    assert [file.read_bytes() for file in Path("out").iterdir()] == [Path("k.cubin").read_bytes()]


@pytest.mark.parametrize(
    "argument",
    [
        "--image3=kind=nvvm,sm=90,file=a.ltoir",
        "--compress-mode=speed",
        "--no-asm",
        "-32",
        "--ident",
        "--from-the-future=1",
        "stray",
    ],
)
def test_anything_unknown_is_left_to_fatbinary(argument):
    known = ["-64", "--image3=kind=elf,sm=90,file=a.cubin"]
    assert fatbinary.parse(known) is not None
    assert fatbinary.parse([*known, argument]) is None


def test_the_default_compression_of_cuda_12_is_left_to_fatbinary():
    assert fatbinary.parse(["-64"], cuda_major=12) is None


def test_linkage_is_read_from_any_arguments():
    assert fatbinary.linkage_of(["--no-asm"]) is Linkage.PLAIN
    assert fatbinary.linkage_of(["--cmdline=-c", "--device-c"]) is Linkage.RELOCATABLE
    assert fatbinary.linkage_of(["--cmdline=--compile-only", "-link"]) is Linkage.LINKED


@pytest.mark.parametrize(
    ("code", "target", "compiles", "runs"),
    [
        ("80", "86", True, True),
        ("80", "90", True, False),
        ("90", "80", False, False),
        ("90", "90a", True, True),
        ("90a", "90a", True, True),
        ("90a", "100", False, False),
        ("100f", "103", True, True),
        ("100f", "120", False, False),
        ("100a", "103", False, False),
    ],
)
def test_which_code_suits_which_architecture(code, target, compiles, runs):
    code, target = Arch.parse(code), Arch.parse(target)
    assert (code.compiles_for(target), code.runs_on(target)) == (compiles, runs)

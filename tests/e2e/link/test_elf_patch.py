"""The patched object under other people's compilers, linkers and ELF tools."""

import random
import re
import shutil
from pathlib import Path

import pytest

from nvshim.binaries import embed
from nvshim.config.unit import CodeOptions
from nvshim.formats import archive, container, elf_edit, fatbin
from nvshim.formats.arch import Arch
from nvshim.formats.elf import Elf
from nvshim.formats.fatbin import Linkage
from nvshim.formats.ir_section import UnitIr
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError

# Stands in for the host stub: the program writes out the fatbin that it would register.
STUB = """
#define __SKIP_INTERNAL_FATBINARY_HEADERS
#define FATBIN_CONTROL_SECTION_NAME ".nvFatBinSegment"
enum { FATBINC_MAGIC = 0x466243B1, FATBINC_VERSION = 1 };
struct __fatBinC_Wrapper_t { int magic, version; const unsigned long long *data; void *more; };
#include "UNIT.fatbin.c"
extern "C" int printf(const char *, ...);
__attribute__((constructor)) static void show() {
    const unsigned long long *data = __fatDeviceText.data;
    for (unsigned long long at = 0; at < 2 + data[1] / 8; at++) printf("%016llx", data[at]);
    printf("\\n");
}
__attribute__((weak)) int main() {}
"""


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def code(name):
    noise = random.Random(name).randbytes(2000).hex().encode()
    entry = fatbin.ptx_entry(b".version 8.0\n" + noise, Arch(90), fatbin.Style())
    return fatbin.write([entry])


def ir(name):
    options = CodeOptions("sm_90", ftz=True, ptxas_options=("-O2",))
    return UnitIr(f"{name}.cu", options, "source", True, name.encode() * 99)


def printed(name):
    data = code(name)
    return "".join(data[at : at + 8][::-1].hex() for at in range(0, len(data), 8))


def contents(path):
    found = [code for part in container.read(Path(path)) for code in part.code]
    return [(bytes(code.fatbin.stored), code.ir) for code in found]


def expected(*names):
    return [(code(name), (ir(name),)) for name in names]


@pytest.fixture
def build(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def patched(name, compiler="g++", *options, extra=""):
        Path(f"{name}.cpp").write_text(STUB.replace("UNIT", name) + extra)
        Path(f"{name}.fatbin").write_bytes(code(name))
        embed.write_source(Path(f"{name}.fatbin.c"), Linkage.PLAIN)
        run(need(compiler), "-c", "-Wall", "-Wextra", "-Werror", *options, f"{name}.cpp")
        embed.patch_object(Path(f"{name}.o"), Path(f"{name}.o"), Path(f"{name}.fatbin"), [ir(name)])
        return f"{name}.o"

    return patched


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_linkers_and_strip_keep_the_fatbins_and_the_ir(build, run, compiler, linker):
    need(f"ld.{linker}")
    objects = [build(name, compiler, "-g", "-O2", "-ffunction-sections") for name in "ab"]
    run(f"ld.{linker}", "-r", *objects, "-o", "both.o")
    assert contents("both.o") == expected("a", "b")
    for inputs in (objects, ["both.o"]):
        run("g++", f"-fuse-ld={linker}", "-Wl,--gc-sections,--fatal-warnings", *inputs)
        run("strip", "a.out")
        assert run("./a.out").stdout.split() == [printed("a"), printed("b")]
        assert contents("a.out") == expected("a", "b")


def section_sizes(run, file):
    result = run("readelf", "--sections", "--wide", file)
    assert result.stderr == ""
    rows = re.findall(r"\] (\.nv\S+) +PROGBITS +\w+ (\w+) (\w+)", result.stdout)
    assert all(int(offset, 16) % 8 == 0 for _, offset, _ in rows)
    return {name: int(size, 16) for name, _, size in rows}


def test_readelf_and_strip_accept_the_object(build, run):
    build("a", "g++", "-g")
    assert run("readelf", "--all", "--wide", "a.o").stderr == ""
    assert section_sizes(run, "a.o")[".nv_fatbin"] == len(code("a"))
    run("strip", "--strip-unneeded", "a.o")
    assert contents("a.o") == expected("a")


def test_aarch64_objects(build, run):
    compiler = "aarch64-linux-gnu-g++"
    objects = [build(name, compiler) for name in "ab"]
    assert section_sizes(run, "a.o")[".nv_fatbin"] == len(code("a"))
    run(compiler, "-Wl,--gc-sections", *objects)
    assert "AArch64" in run("readelf", "--file-header", "a.out").stdout
    assert contents("a.out") == expected("a", "b")


@pytest.mark.thorough
def test_extended_section_numbering(build, run):
    def with_sections(count):
        sections = "".join(f".section .s{number}\\n" for number in range(count))
        build("a", extra=f'asm("{sections}.text");')
        return len(Elf(Path("a.o").read_bytes()).sections)

    others = with_sections(0)
    # At the first of these counts, it is the section of IR that takes the object over the limit.
    for total in (elf_edit.SHN_LORESERVE, 66000):
        assert with_sections(total - others) >= total
        assert section_sizes(run, "a.o")[".nv_fatbin"] == len(code("a"))
        assert contents("a.o") == expected("a")
    run("g++", "a.o", "-Wl,--gc-sections")
    assert run("./a.out").stdout.split() == [printed("a")]


def test_source_with_the_real_fatbin_needs_no_patch(build, run):
    build("a")
    embed.write_source(Path("a.fatbin.c"), Linkage.PLAIN, Path("a.fatbin"), [ir("a")])
    run("g++", "-flto", "a.cpp")
    assert run("./a.out").stdout.split() == [printed("a")]
    assert contents("a.out") == expected("a")


def test_an_object_without_the_section_is_refused_and_kept(build):
    with pytest.raises(NvshimError, match=r"a\.o: .* no fatbin section"):
        build("a", "g++", "-flto")
    assert Elf(Path("a.o").read_bytes()).section(".nvshim_ir") is None


def test_ir_does_not_outlive_its_fatbin(build):
    build("a")
    changed = elf_edit.with_sections(Elf(Path("a.o").read_bytes()), {".nv_fatbin": code("b")})
    Path("a.o").write_bytes(changed)
    assert contents("a.o") == [(code("b"), ())]


@pytest.mark.parametrize("flags", ["rc", "rcS", "rcT"])
def test_archives_with_long_names_and_thin_ones(build, run, flags):
    names = ["a", "a name of more than sixteen bytes, é"]
    Path("lib").mkdir()
    run("ar", flags, "lib/x.a", *map(build, names))
    assert contents("lib/x.a") == expected(*names)


def test_ar_reads_a_written_archive(run, tmp_path):
    members = [("odd.o", b"123"), ("a name of more than sixteen bytes.o", b"45")]
    (tmp_path / "x.a").write_bytes(archive.write(members))
    assert run("ar", "t", tmp_path / "x.a").stdout.splitlines() == [name for name, _ in members]
    assert run("ar", "p", tmp_path / "x.a").stdout == "12345"


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o640)
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [link, target]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_symbols_are_renamed_and_weakened(build, run, compiler):
    build("a", compiler, extra='extern "C" { int old(); int strong() { return old(); } }')
    renamed = elf_edit.rename_symbol(Elf(Path("a.o").read_bytes()), "old", "a_longer_name")
    Path("a.o").write_bytes(elf_edit.weaken_symbols(Elf(renamed), {"strong"}))
    symbols = {tuple(line.split()[-2:]) for line in run("nm", "a.o").stdout.splitlines()}
    assert {("U", "a_longer_name"), ("W", "strong")} <= symbols
    assert ("U", "old") not in symbols
    assert contents("a.o") == expected("a")

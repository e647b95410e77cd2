"""Damaged files give a clear error, in bounded memory, and stay as they are."""

import json
import random
import struct
import tracemalloc

import pytest
from click.testing import CliRunner

from nvshim.binaries import embed
from nvshim.cli.inspect import inspect
from nvshim.formats import archive, compression, container, ir_section
from nvshim.formats.binary import FormatError
from nvshim.formats.elf import Elf
from nvshim.support.errors import NvshimError

EXTREMES = [b"\0" * 8, b"\xff" * 8, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\x40", b"\x01"]


@pytest.fixture(scope="module")
def samples(compiled, run, toolkit_bin, tmp_path_factory):
    unit = compiled("link/linkage/twice.cu", "source", "-dc", "-dlto", "-DVARIANT=1")
    code = container.read(unit)[0].code[0]
    cubin = next(entry for entry in code.fatbin.entries if entry.kind_name == "cubin").code()
    folder = tmp_path_factory.mktemp("lz4")
    (folder / "k.cubin").write_bytes(cubin)
    options = ["-64", "-compress-all", "--compress-mode=speed", "--create=k.fatbin"]
    image = "--image3=kind=elf,sm=90,file=k.cubin"
    run(toolkit_bin / "fatbinary", *options, image, cwd=folder)
    return {
        "object": unit.read_bytes(),
        "archive": archive.write([("a unit with a long name.o", unit.read_bytes())]),
        "fatbin": bytes(code.fatbin.stored),
        "lz4 fatbin": (folder / "k.fatbin").read_bytes(),
        "cubin": cubin,
    }


KINDS = ["object", "archive", "fatbin", "lz4 fatbin", "cubin"]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        # Headers and tables, where damage matters most, lie at the two ends.
        near = rng.randrange(min(len(data), rng.choice([200, 2500])))
        at = rng.choice([near, len(data) - 1 - near, rng.randrange(len(data))])
        patch = rng.choice([*EXTREMES, rng.randbytes(1), rng.randbytes(3)])
        data[at : at + len(patch)] = patch
    return bytes(data)


def refusal(path, data):
    """The message with which `inspect` refuses the data, if it does."""
    path.write_bytes(data)
    result = CliRunner().invoke(inspect, ["--json", str(path)])
    assert path.read_bytes() == data
    if result.exception is None:
        assert "fatbins" in json.loads(result.output)
        return None
    if not isinstance(result.exception, NvshimError):
        raise result.exception
    assert path.name in str(result.exception)
    return str(result.exception)


@pytest.mark.parametrize("kind", KINDS)
def test_random_damage(samples, kind, tmp_path):
    rng = random.Random(kind)
    tracemalloc.start()
    try:
        refused = [refusal(tmp_path / "input", damaged(samples[kind], rng)) for _ in range(100)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(map(bool, refused)) >= 10
    assert peak < 20e6


@pytest.mark.parametrize("kind", KINDS)
def test_truncation_is_always_noticed(samples, kind, tmp_path):
    data, rng = samples[kind], random.Random(kind)
    for size in [0, 3, 9, 17, 63, len(data) - 2, *rng.sample(range(200, len(data) - 2), 40)]:
        assert refusal(tmp_path / "input", data[:size]), size


def test_patching_a_damaged_object_fails_cleanly(samples):
    rng, refused = random.Random(1), 0
    for _ in range(400):
        try:
            embed.with_fatbin(damaged(samples["object"], rng), samples["fatbin"], [])
        except FormatError:
            refused += 1
    assert refused >= 10


def test_any_damage_to_embedded_ir_is_noticed(samples):
    section = bytes(Elf(samples["object"]).contents_of(ir_section.NAME))
    for at in range(0, len(section) - 8, 7):
        with pytest.raises(FormatError, match="embedded IR"):
            list(ir_section.read(section[:at] + bytes([section[at] ^ 4]) + section[at + 1 :]))


def test_ir_of_another_version_says_what_to_do(samples):
    section = bytes(Elf(samples["object"]).contents_of(ir_section.NAME))
    with pytest.raises(FormatError, match=r"format version 99.*compile it again"):
        list(ir_section.read(section[:8] + struct.pack("<I", 99) + section[12:]))


def test_sizes_past_the_limit_are_refused():
    with pytest.raises(FormatError, match="limit is 2 GiB"):
        compression.expand_zstd(compression.compress_zstd(b"x", 1), 1 << 40)


@pytest.mark.parametrize(
    "command",
    [
        ["inspect", "cut.o"],
        ["extract", "cut.o", "-o", "out"],
        ["inject", "cut.o", "k.ptx"],
        ["-arch=sm_90", "-dlto", "-dlink", "cut.o", "-o", "out"],
    ],
    ids=lambda command: command[0],
)
def test_every_command_names_the_damaged_file(samples, nvshim, tmp_path, command):
    (tmp_path / "cut.o").write_bytes(cut := samples["object"][:-100])
    result = nvshim(*command, check=False)
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "nvshim: error: cut.o: truncated or corrupt: the section table is out of bounds"
    ]
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [cut]

"""`cache=DIR`."""

import os
import random

import pytest

from nvshim.config import cache, digests


@pytest.fixture
def cached(shim, tmp_path):
    """Compiles with a cache, and gives the object, the messages and whether g++ compiled."""
    compiler, log = tmp_path / "g++", tmp_path / "log"
    compiler.write_text('#!/bin/sh\ncase "$*" in *cudafe1.cpp*) touch log;; esac\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    (tmp_path / "value.h").write_text("#define VALUE 1\n")
    (tmp_path / "a.cu").write_text(
        '#include "value.h"\n__global__ void k(float *p) { int unused; '
        "for (int i = 0; i < 4; i++) p[i] = VALUE * p[i] / 3; }\n"
    )

    def compile_(*arguments):
        log.unlink(missing_ok=True)
        settings = ["--nvshim-cache=cache", "--nvshim-frontend=source"]
        messages = shim("-c", "a.cu", "-ccbin", compiler, *settings, *arguments).stderr
        return (tmp_path / "a.o").read_bytes(), messages, log.exists()

    return compile_


def entries(folder):
    return {path: path.stat().st_size for path in folder.rglob("*") if path.is_file()}


def test_reuse_replays_warnings_and_follows_every_change(cached, tmp_path):
    first, warnings, compiled = cached()
    assert compiled and '"unused" was declared' in warnings
    stored = entries(tmp_path / "cache")
    assert cached() == (first, warnings, False)
    assert entries(tmp_path / "cache") == stored

    (tmp_path / "nothing.py").write_text("import nvshim\n@nvshim.device_pass()\ndef f(m): pass\n")
    for setting in ("--nvshim-opt=0", "--nvshim-pass=nothing.py"):
        assert cached(setting)[1:] == (warnings, False)
    assert cached("--nvshim-opt=0")[0] != first
    assert cached("-prec-div=false")[0] != first
    (tmp_path / "value.h").write_text("#define VALUE 2\n")
    assert cached()[0] != first


def test_a_header_that_only_the_host_compiler_reads_is_covered(cached, tmp_path):
    (tmp_path / "include").mkdir()
    header = tmp_path / "include/fatbinary_section.h"
    header.write_text("#include_next <fatbinary_section.h>\n")
    cached("-Iinclude")
    header.write_text("#include_next <fatbinary_section.h>\nint new_symbol;\n")
    assert b"new_symbol" in cached("-Iinclude")[0]


def test_a_damaged_entry_is_a_miss(tmp_path):
    generator = random.Random(1)
    assert cache.remember(tmp_path, ["key"], lambda: b"value") == b"value"
    assert cache.remember(tmp_path, ["key"], lambda: b"other") == b"value"
    assert cache.remember(tmp_path, ["k", "ey"], lambda: b"other") == b"other"
    for _ in range(50):
        for path in entries(tmp_path):
            data = bytearray(path.read_bytes())
            place = generator.randrange(len(data)) if data else 0
            data[place:] = generator.choice([b"", b"\xff" + data[place + 1 :], data[place:] + b"x"])
            path.write_bytes(data)
        fresh = generator.randbytes(8).hex().encode()
        assert cache.remember(tmp_path, ["key"], lambda: fresh) == fresh  # noqa: B023


def test_the_size_is_bounded_and_entries_in_use_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("NVSHIM_CACHE_LIMIT", "1")
    (tmp_path / "0").mkdir()
    (tmp_path / "0/not ours").write_text("x")
    cache.remember(tmp_path, ["used"], lambda: b"kept")
    for number in range(300):
        for path in entries(tmp_path):
            os.utime(path, (1, path.stat().st_mtime - 10))
        assert cache.remember(tmp_path, ["used"], lambda: b"lost") == b"kept"
        cache.remember(tmp_path, [str(number)], lambda: bytes(20_000))
    assert 1 << 19 < sum(entries(tmp_path).values()) <= 1 << 20
    assert (tmp_path / "0/not ours").exists()


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert cache.remember(tmp_path / "file", ["key"], lambda: b"value") == b"value"
    assert "warning: the cache is not updated" in capsys.readouterr().err


def test_any_file_of_nvshim_is_part_of_the_key(root, monkeypatch, tmp_path):
    seen = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(digests, "of_file", lambda file: seen.append(file) or "")
    digests.of_nvshim.__wrapped__()
    assert set((root / "nvshim").rglob("*.py")) <= set(seen)


@pytest.mark.parametrize("names_itself", [False, True])
def test_checkouts_share_entries_unless_the_code_names_its_file(names_itself, shim, tmp_path):
    def build(name):
        (folder := tmp_path / name / "build").mkdir(parents=True)
        source = folder.parent / "a.cu"
        value = "__FILE__" if names_itself else '"text"'
        source.write_text(f"__global__ void k(const char **p) {{ *p = {value}; }}\n")
        settings = f"--nvshim-cache={tmp_path}/cache", "--nvshim-frontend=source"
        shim("-c", "-lineinfo", "--no-compress", source, *settings, cwd=folder)
        return (folder / "a.o").read_bytes(), set(entries(tmp_path / "cache"))

    (_, before), (code, after) = build("first"), build("the second")
    assert b"/first/" not in code and b"/the second/a.cu" in code
    assert (before != after) == names_itself

"""What a released nvshim has stored still opens whole. The samples are in fixtures/formats."""

import json
import platform
import shutil

import pytest

from nvshim.formats import container
from nvshim.ir import llvm
from nvshim.replay import saved, tables
from nvshim.support.errors import NvshimError

links_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the objects are for x86-64")


@pytest.fixture(scope="module")
def samples(root):
    return root / "fixtures/formats"


@pytest.mark.parametrize("version", [1, 2])
def test_embedded_ir(samples, nvshim, version):
    path = samples / f"embedded-ir-{version}/tiny.o"
    (code,) = container.read(path)[0].code
    (ir,) = code.ir
    assert (ir.source, ir.options.arch, ir.frontend) == ("tiny.cu", "sm_90", "source")
    assert "%factor" in llvm.from_bitcode(ir.bitcode)
    assert "%factor" in nvshim("extract", path).stdout  # lifted PTX would not have the name
    assert bool(ir.packed_origin) == (version == 2)
    if version == 2:
        assert "NVIDIA NVVM Compiler" in ir.origin.reference and "LLVM NVPTX" in ir.origin.ptx
        assert "%factor" in ir.origin.ir and ir.origin.settings["opt"] == 3


@links_x86
def test_check_takes_version_2_and_tells_the_owner_of_version_1_to_rebuild(
    device, samples, real_nvcc
):
    for version in (1, 2):
        device.build(
            samples / f"embedded-ir-{version}/tiny.o", "-o", f"v{version}", compiler=real_nvcc
        )
    result = device.nvshim("check", "--", "./v1", check=False)
    assert (result.returncode, result.stdout) == (1, "42\n")
    assert result.stderr.count("\n") == 1 and "rebuild it with --embed-ir" in result.stderr
    (row,) = device.json("check", "--", "./v2")[0]["kernels"]
    assert row["verdict"] == "identical"
    (stored,) = json.loads((samples / "check-1.json").read_text())["kernels"]
    assert row.keys() >= stored.keys() - {"difference"}

    device.run("objcopy", "--remove-section=.nvshim_ir", "v2", "plain")
    result = device.nvshim("tune", "--", "./plain", check=False)
    assert result.stderr == "nvshim: error: ./plain has no embedded IR; build it with --embed-ir\n"


@links_x86
def test_version_1_is_merged_at_a_dlto_link(samples, nvshim):
    link = nvshim("run", "--", "nvcc", "-dlto", "-arch=sm_90", samples / "embedded-ir-1/tiny-lto.o")
    assert "1 merged at a -dlto link" in link.stderr


def test_inspect_gives_the_same_json(samples, nvshim):
    found = nvshim("inspect", "--json", "tiny.o", cwd=samples / "embedded-ir-1").stdout
    assert json.loads(found) == json.loads((samples / "inspect-1.json").read_text())


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("check-1.json", ("1", "100%", "1.60 ±0.00", "32 (32)", "different")),
        (
            "tune-1.json",
            ("100%", "0.95", "0.00", "specialised on grid, block, alignment, argument"),
        ),
        ("tuning-1.json", ("0.80", "0.90", "nvcc's code")),
    ],
)
def test_reports_become_tables(samples, name, cells):
    (table,) = tables.of_path(samples / name)
    assert table.rows[-1].cells == cells


def test_a_saved_launch_runs_with_an_edit(device, samples):
    ir = (samples / "launch-1/kernel.ll").read_text()
    (device.folder / "edited.ll").write_text(ir.replace("= mul ", "= add "))
    result = device.nvshim("replay", samples / "launch-1", "--ir=edited.ll", check=False)
    assert result.returncode == 1
    assert [line.split()[-1] for line in result.stdout.splitlines()[3:5]] == [
        "identical",
        "different",
    ]
    assert "argument 1 (value), offset 0: 23 instead of 42" in result.stdout


def test_an_edit_that_never_ends_is_given_up(on_gpu, device, samples):
    on_gpu("true")  # the emulator's launches return only when they are done
    loop = 'call void asm sideeffect "{ again: nanosleep.u32 100; bra again; }", ""()'
    ir = (samples / "launch-1/kernel.ll").read_text()
    (device.folder / "edited.ll").write_text(ir.replace("ret void", f"{loop}\n  ret void"))
    result = device.nvshim("replay", samples / "launch-1", "--ir=edited.ll", check=False)
    assert result.returncode == 1 and "does not end within" in result.stdout


@pytest.mark.parametrize("name", ["launch.json", "memory.bin", "units.ir"])
def test_a_saved_launch_that_is_cut_short_is_refused(samples, tmp_path, name):
    folder = shutil.copytree(samples / "launch-1", tmp_path / "launch")
    (folder / name).write_bytes((folder / name).read_bytes()[:3])
    with pytest.raises(NvshimError, match=f"{folder} is damaged"):
        saved.Saved(folder)

"""Kernels that keep nvcc's PTX, and the settings that must leave the machine code as it is."""

import json
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import pytest
from elftools.elf.elffile import ELFFile

SOURCE = Path(__file__).with_name("keeping.cu")
REASON = "tensor-core code that is scheduled by hand"
IDLE_PASSES = """
import nvshim

@nvshim.device_pass(at="frontend")
def early(module):
    module.track_origins()

@nvshim.device_pass()
def late(module):
    module.text = str(module.to_llvmlite())
"""


class Build(NamedTuple):
    code: dict[str, bytes]  # by kernel
    record: dict
    messages: str

    @property
    def candidates(self):
        return {each["symbol"]: each["candidate"] for each in self.record["replaced"]}


def machine_code(cubin):
    with cubin.open("rb") as file:
        sections = (each for each in ELFFile(file).iter_sections() if each.name[:6] == ".text.")
        return {each.name[6:]: each.data() for each in sections}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keeping")
    (folder / "idle.py").write_text(IDLE_PASSES)
    return folder


@pytest.fixture(scope="module")
def build(run, root, folder):
    from nvshim.config.setting_table import LOG_VARIABLE

    def build(*flags, source=SOURCE):
        log = Path(mkdtemp(dir=folder))
        words = (root / "bin/nvcc", "-arch=sm_90", "-cubin", source, "-o", "k.cubin", *flags)
        messages = run(*words, cwd=folder, env={LOG_VARIABLE: str(log)}).stderr
        (record,) = log.iterdir()
        return Build(machine_code(folder / "k.cubin"), json.loads(record.read_text()), messages)

    return build


@pytest.fixture(scope="module")
def plain(build):
    return build()


def test_the_choice_is_recorded_and_silent(plain):
    (kept,) = (each for each in plain.record["replaced"] if each["candidate"] == "nvcc")
    assert (kept["symbol"], kept["reason"]) == ("tensor", REASON)
    assert plain.record["frontend"] == "source" and plain.messages == ""


def test_a_kernel_that_calls_printf_is_still_built_again(plain):
    assert plain.candidates["hungry"] in ("lean", "ptx")


def test_a_unit_over_its_budget_builds_no_kernel_twice(build, folder):
    terms = "".join(f"p[{i}] = p[N + {i}] * 3;" for i in range(200))
    instances = "".join(f"template __global__ void many<{n}>(float *);" for n in range(200, 209))
    template = f"template <int N> __global__ void many(float *p) {{ {terms} }}"
    (source := folder / "many.cu").write_text(f'#include "{SOURCE}"\n{template}\n{instances}')
    record = build(source=source).record
    (hungry,) = (each for each in record["replaced"] if each["symbol"] == "hungry")
    assert record["frontend"] == "source"
    assert hungry["candidate"] == "nvcc" and "against nvcc's" in hungry["reason"]
    assert build("--nvshim-opt=3@hungry", source=source).candidates["hungry"] != "nvcc"


def test_both_kinds_share_their_variables(shim, runnable, on_gpu):
    shim("-arch=sm_90", SOURCE, *runnable, "-o", "both")
    assert on_gpu("./both").stdout == "64 97\n"


@pytest.mark.parametrize("flag", ["-lineinfo", "--nvshim-pass=idle.py", "--nvshim-embed-ir"])
def test_the_code_does_not_depend_on(flag, build, plain):
    other = build(flag)
    assert other.code == plain.code and other.candidates == plain.candidates


def test_a_dump_has_the_ir_and_an_edit_of_it_counts(build, plain, folder):
    dumped = build("--nvshim-dump-ir=ir", "--nvshim-remarks=candidate")
    assert dumped.code == plain.code
    assert f"[candidate] nvcc ({REASON}), in tensor" in dumped.messages
    file = Path(dumped.record["dump"], "50-optimized.ll")
    assert "mma.sync" in file.read_text()
    file.write_text(file.read_text().replace("mma.sync.aligned", "pmevent 7; mma.sync.aligned"))
    edited = build("--nvshim-override-ir=ir")
    assert edited.candidates.keys() == {"hungry"} and edited.code["tensor"] != plain.code["tensor"]


def test_a_pass_on_one_kernel_leaves_the_others_their_builds(build, plain):
    counted = build("--nvshim-pass=count", "--nvshim-kernel=plain")
    assert counted.candidates == plain.candidates and counted.code["plain"] != plain.code["plain"]


@pytest.mark.parametrize("setting", ["frontend=source", "opt=3@tensor", "pass=count"])
def test_the_kernel_is_nvshims_own_with(setting, build):
    assert build("-DALONE", f"--nvshim-{setting}").candidates == {}


def test_a_unit_of_such_kernels_is_nvccs_and_so_is_its_ptx_as_an_input(build, nvcc, tmp_path):
    nvcc("-arch=sm_90", "-cubin", "-DALONE", "--keep", SOURCE, "-o", "k.cubin")
    theirs, alone = machine_code(tmp_path / "k.cubin"), build("-DALONE")
    assert (alone.code, alone.record["frontend"], alone.messages) == (theirs, "nvcc", "")
    assert build("--nvshim-dump-ir=lifted", source=tmp_path / "keeping.ptx").code == theirs

"""`dump-ir` and `override-ir`."""

import json
import re
import shutil

import pytest

from nvshim.device.dump import folder_name

KERNELS = """\
namespace shapes {
__global__ void scale(float4 *out, const float4 *in) {
  float4 value = in[threadIdx.x];
  value.x = sqrtf(value.x) * 17.0f;
  out[threadIdx.x] = value;
}
}
__global__ void other(int *out) { atomicAdd(out, 4242); }
"""
STAGES = ["00-frontend.ll", "50-optimized.ll", "90-device.ptx", "unit.json"]
VIEWS = ["80-final.ll", "reference.ptx"]
COMPILE = ("-arch=sm_90", "-ptx", "k.cu")


@pytest.fixture(autouse=True)
def source(tmp_path):
    (tmp_path / "k.cu").write_text(KERNELS)


@pytest.fixture
def dumped(tmp_path, shim):
    shim(*COMPILE, "--nvshim-dump-ir=ir", "--nvshim-frontend=source")
    (folder,) = tmp_path.glob("ir/k-*/sm_90")
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_dump_has_every_stage_and_describes_the_unit(dumped, tmp_path):
    assert sorted(path.name for path in dumped.iterdir()) == sorted([*STAGES, *VIEWS, "lines.json"])
    assert (dumped / "90-device.ptx").read_text() == (tmp_path / "k.ptx").read_text()
    record = json.loads((dumped / "unit.json").read_text())
    facts = {key: record[key] for key in ("version", "source", "arch", "frontend", "reason")}
    assert list(facts.values()) == [1, str(tmp_path / "k.cu"), "sm_90", "source", None]
    assert {
        "symbol": "_Z5otherPi",
        "name": "other(int*)",
        "parameters": [{"size": 8, "align": 8}],
    } in record["kernels"]

    frontend = (dumped / "00-frontend.ll").read_text()
    assert "; shapes::scale(float4*, float4 const*)" in frontend
    assert "call float @__nv_sqrtf" in frontend.replace("contract ", "")
    assert "atomicrmw add" in frontend
    assert not re.search("alloca|__nvvm_reflect|__cuda_local_var|tid.y", frontend)
    optimized = (dumped / "50-optimized.ll").read_text()
    assert re.search(r"load <4 x (float|i32)>, ptr addrspace\(1\)", optimized)


def test_lines_are_beside_the_code_and_never_change_it(dumped, tmp_path, shim):
    shim(*COMPILE, "-o", "plain.ptx", "--nvshim-frontend=source")
    assert (dumped / "90-device.ptx").read_text() == (tmp_path / "plain.ptx").read_text()
    assert ".loc\t" not in (dumped / "reference.ptx").read_text()
    lines = json.loads((dumped / "lines.json").read_text())
    assert lines["files"] == [{"path": str(tmp_path / "k.cu"), "text": KERNELS}]
    for version in lines["functions"]["_Z5otherPi"]:
        (at,) = (
            at for at, each in enumerate(version["opcodes"]) if each.startswith(("atom", "red"))
        )
        assert lines["places"][version["places"][at]] == [[0, 8]]


def test_llvm_22_reads_the_dump(dumped, run):
    opt = shutil.which("opt-22") or pytest.skip("opt-22 is not installed")
    for name in STAGES[:2] + VIEWS[:1]:
        assert "ptx_kernel" in run(opt, "-O2", "-S", dumped / name).stdout


def test_kernel_limits_the_dump_but_not_the_output(tmp_path, shim):
    shim(*COMPILE, "--nvshim-dump-ir=ir", "--nvshim-kernel=*scale*")
    for name in STAGES[:3] + VIEWS:
        text = next(tmp_path.glob(f"ir/*/sm_90/{name}")).read_text()
        assert "scale" in text
        assert "4242" not in text
    assert "4242" in (tmp_path / "k.ptx").read_text()


def test_fallback_is_recorded_with_its_reason(tmp_path, shim):
    (tmp_path / "k.cu").write_text("__global__ void k(__int128 *p) { *p *= 3; }")
    for flags, frontend in ((), "ptx"), (("-G",), "nvcc"):
        (note,) = shim(*COMPILE, *flags, "--nvshim-dump-ir=ir").stderr.splitlines()
        record = json.loads(next(tmp_path.glob("ir/*/*/unit.json")).read_text())
        assert record["frontend"] == frontend
        assert "128-bit" in record["reason"]
        assert record["reason"] in note
        (last,) = (each for each in record["remarks"] if each["transform"] == "candidate")
        assert last["message"].startswith(frontend) and last["line"] == 1
    assert not list(tmp_path.glob("ir/*/*/*.ll"))


@pytest.mark.parametrize("stage", STAGES[:3])
@pytest.mark.thorough(every=2)
def test_edited_stage_is_used_and_survives_another_dump(stage, dumped, tmp_path, shim):
    edit(dumped / stage, "4242", "777")
    (dumped / stage).write_bytes(
        b"\xef\xbb\xbf" + (dumped / stage).read_bytes().replace(b"\n", b"\r\n")
    )
    for _ in range(2):
        result = shim(*COMPILE, "--nvshim-override-ir=ir", "--nvshim-dump-ir=ir")
        assert (
            f"using the edited {(dumped / stage).relative_to(tmp_path)}"
            in result.stderr.replace(f"{tmp_path}/", "")
        )
        assert "777" in (tmp_path / "k.ptx").read_text()


def test_bad_edits_are_refused_and_kept(dumped, tmp_path, shim):
    def refusal():
        result = shim(*COMPILE, "--nvshim-override-ir=ir", "--nvshim-dump-ir=ir", check=False)
        assert result.returncode != 0
        assert "Traceback" not in result.stderr
        return result.stderr

    edit(dumped / "80-final.ll", "4242", "777")
    assert "80-final.ll is edited, but no later stage is made from it" in refusal()
    (dumped / "80-final.ll").unlink()
    edit(dumped / "50-optimized.ll", "_Z5otherPi", "renamed")
    assert "_Z5otherPi is missing" in refusal()
    edit(dumped / "50-optimized.ll", "ret void", "nonsense")
    assert "50-optimized.ll" in refusal()
    edit(tmp_path / "k.cu", "17.0f", "18.0f")
    assert "made from other source" in refusal()
    assert "nonsense" in (dumped / "50-optimized.ll").read_text()


def test_a_dump_of_the_first_release_can_be_edited(root, tmp_path, shim):
    stored = root / "fixtures/dump-0.1.0"
    shutil.copy(stored / "k.ptx", tmp_path)
    folder = tmp_path / "ir" / folder_name(tmp_path / "k.ptx", tmp_path / "k.cubin", "sm_90")
    shutil.copytree(stored / "sm_90", folder)
    edit(folder / "50-optimized.ll", "4242", "777")
    shim("-arch=sm_90", "-cubin", "k.ptx", "--nvshim-override-ir=ir", "--nvshim-dump-ir=ir")
    assert "777" in (folder / "90-device.ptx").read_text()


def test_dumping_again_never_loses_an_edit(dumped, tmp_path, shim):
    edit(stage := dumped / "50-optimized.ll", "4242", "777")
    (dumped / "50-optimized.mine.ll").write_text("a copy")
    assert "50-optimized.ll is kept" in shim(*COMPILE, "--nvshim-dump-ir=ir").stderr
    assert "777" in stage.read_text() and "777" not in (tmp_path / "k.ptx").read_text()
    shim(*COMPILE, "--nvshim-override-ir=ir")
    assert "777" in (tmp_path / "k.ptx").read_text()

    edit(tmp_path / "k.cu", "17.0f", "18.0f")
    assert "edited-1-50-optimized.ll" in shim(*COMPILE, "--nvshim-dump-ir=ir").stderr
    assert "777" in (dumped / "edited-1-50-optimized.ll").read_text()
    assert "4242" in stage.read_text() and (dumped / "50-optimized.mine.ll").exists()
    assert "is not used" in shim(*COMPILE, "--nvshim-override-ir=ir").stderr


def test_what_a_failed_compile_dumped_is_no_edit(dumped, tmp_path, shim):
    edit(tmp_path / "k.cu", "17.0f", "18.0f")
    assert shim(*COMPILE, "--nvshim-dump-ir=ir", "--nvshim-pass-command=false", check=False).stderr
    assert shim(*COMPILE, "--nvshim-dump-ir=ir", "--nvshim-override-ir=ir").stderr == ""


def test_an_edit_is_used_for_any_output_or_else_the_reason_is_given(dumped, tmp_path, shim, nvshim):
    edit(dumped / "50-optimized.ll", "4242", "777")
    for root in ("ir", dumped):
        shim(*COMPILE, "-o", "other.ptx", f"--nvshim-override-ir={root}")
        assert "777" in (tmp_path / "other.ptx").read_text()
    for flags, reason in (
        (("-arch=sm_80",), "this compile is for sm_80"),
        (("-arch=sm_90", "-Dother=renamed"), "it was made from other source or with other options"),
    ):
        messages = shim("-ptx", "k.cu", "-o", "o.ptx", *flags, "--nvshim-override-ir=ir").stderr
        assert f"50-optimized.ll is not used: {reason}" in messages
    (tmp_path / "sub").mkdir()
    messages = nvshim("run", "--override-ir=../ir", "--", "true", cwd=tmp_path / "sub").stderr
    assert f"is not used: this build has not compiled {tmp_path}/k.cu" in messages

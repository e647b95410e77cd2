"""`nvshim check` and `nvshim replay` on programs that are right."""

import shutil
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from emulated_or_real import by_name

from nvshim.driver.context import find_toolchain
from nvshim.replay.stage import Stage


def verdicts(report):
    return {name: row["verdict"] for name, row in by_name(report).items()}


@pytest.fixture(scope="module")
def replayed(device, root):
    device.build("--nvshim-embed-ir", root / "fixtures/tools/replayed.cu", "-o", "replayed")
    return device.json("check", "--save", "saved", "--", "./replayed")


def test_the_program_goes_on_with_its_own_results_and_prints_once(replayed):
    assert replayed[1] == "once\nok\n"


def test_every_way_to_reach_memory_is_replayed(replayed):
    same = "add scale in_struct in_memory variables reversed whole_grid printing"
    assert verdicts(replayed[0]) == {
        **dict.fromkeys(same.split(), "identical"),
        **dict.fromkeys(("allocating", "through_pointer", "waiting"), "not checked"),
        "timed": "varies under nvcc too",
    }


def test_a_row_counts_all_launches_and_samples_a_few(replayed):
    rows = by_name(replayed[0])
    assert [rows[name]["launches"] for name in ("add", "scale", "timed")] == [5, 2, 1]
    assert rows["add"]["samples"] == 2
    assert all(rows["add"][key] > 0 for key in ("ratio", "registers", "nvcc_registers"))
    assert sum(each["share"] for each in rows.values()) == pytest.approx(1)
    left_out = sum(each["share"] for each in rows.values() if not each["samples"])
    assert replayed[0]["checked_share"] == pytest.approx(1 - left_out)


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        ("allocating", "calls malloc or free"),
        ("through_pointer", "addresses of functions"),
        ("waiting", "wait for the host"),
    ],
)
def test_what_is_not_replayed_has_a_reason(replayed, kernel, reason):
    (given,) = by_name(replayed[0])[kernel]["not_replayed"]
    assert reason in given


def test_a_run_in_which_nothing_is_checked_fails(device, replayed):
    result = device.nvshim("check", "--kernel=allocating", "--", "./replayed", check=False)
    assert result.returncode == 1
    assert "Not replayed: allocating: it calls malloc" in result.stdout
    assert result.stdout.endswith("Nothing was checked.\n")


def test_saved_launches_keep_their_pointers_and_variables(device, replayed):
    found, _ = device.json("replay", "saved", "--kernel=in_memory,variables")
    assert [each["builds"][1]["verdict"] for each in found["launches"]] == ["identical"] * 2


@pytest.mark.parametrize(
    ("factor", "verdict", "status"),
    [("0x3FE0000020000000", "within rounding", 0), ("2.0", "different", 1)],
)
def test_edited_ir_runs_beside_the_others(device, replayed, factor, verdict, status):
    (ir,) = device.folder.glob("saved/scale-*/kernel.ll")
    edited = "\ufeff" + ir.read_text().replace("5.000000e-01", factor).replace("\n", "\r\n")
    (device.folder / "edited.ll").write_text(edited, "utf-8")
    found, _ = device.json("replay", ir.parent, "--ir=edited.ll", status=status)
    _, own, changed = found["launches"][0]["builds"]
    assert (own["verdict"], changed["verdict"]) == ("identical", verdict)
    if status:
        assert changed["difference"]["where"] == "argument 1 (y)"
    else:
        assert 0 < changed["largest_error"] < 2e-7


RECORDS = """struct Record { float weight; int id; };
__global__ void label(Record *r, float x) {
  r[threadIdx.x].weight = x * 0.5f, r[threadIdx.x].id = 1000000000 + threadIdx.x;
}
int main() {
  Record *r;
  cudaMalloc(&r, 512), label<<<1, 64>>>(r, 3);
  return cudaDeviceSynchronize();
}"""


def test_an_integer_beside_floats_never_passes_as_rounding(device):
    (device.folder / "records.cu").write_text(RECORDS)
    device.build("--nvshim-embed-ir", "--nvshim-frontend=source", "records.cu", "-o", "labels")
    device.nvshim("check", "--save=records", "--", "./labels")
    (ir,) = device.folder.glob("records/*/kernel.ll")
    for old, new, status in (
        ("5.000000e-01", "0x3FE0000020000000", 0),
        ("1000000000", "1000001024", 1),
    ):
        (device.folder / "edited.ll").write_text(ir.read_text().replace(old, new))
        found, _ = device.json("replay", "records", "--ir=edited.ll", status=status)
        assert (
            found["launches"][0]["builds"][2]["verdict"] == ("within rounding", "different")[status]
        )


def test_linked_units_a_shared_library_and_two_processes(device, root):
    sources, library = root / "fixtures/tools/spread", device.folder / "libspread.so"
    device.build(
        "--nvshim-embed-ir", "-shared", "-Xcompiler=-fPIC", sources / "library.cu", "-o", library
    )
    units = sources / "main.cu", sources / "callee.cu"
    device.build("--nvshim-embed-ir", "-rdc=true", *units, library, "-o", "spread")
    report, output = device.json(
        "check", "--", "sh", "-c", "./spread & ./spread; wait; exit 3", status=3
    )
    assert output.startswith("ok\nok\n") and "ended with status 3" in output
    rows = sorted((e["kernel"], e["launches"], e["verdict"]) for e in report["kernels"])
    assert rows == [
        ("across_units(int*)", 4, "identical"),
        ("doubled(int*)", 2, "identical"),
        *[("namesake(int*)", 2, "identical")] * 2,
    ]


@pytest.mark.parametrize("command", ["check", "tune"])
def test_without_a_gpu_it_says_so_in_a_line(nvshim, command):
    result = nvshim(command, "--", "true", env={"CUDA_VISIBLE_DEVICES": ""}, check=False)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and "this needs a GPU" in result.stderr


def test_clusters_graphs_surfaces_and_kernels_that_wait(on_gpu, device, root):
    on_gpu("true")
    device.build("--nvshim-embed-ir", root / "fixtures/tools/launch_paths.cu", "-o", "paths")
    report, output = device.json("check", "--", "./paths")
    assert output == "ok\n"
    reasons = {"in_graph": "graph", "to_surface": "surface", "consumer": "another kernel"}
    assert verdicts(report) == {
        **dict.fromkeys(
            ("fixed_cluster", "given_cluster", "large_shared", "producer"), "identical"
        ),
        **dict.fromkeys(reasons, "not checked"),
    }
    for name, reason in reasons.items():
        assert reason in by_name(report)[name]["not_replayed"][0]


def test_a_pytorch_extension(on_gpu, device, root, real_nvcc):
    on_gpu("true")
    if not (find_spec("torch") and shutil.which("ninja")):
        pytest.skip("torch or ninja is not installed")
    variables = {"CUDA_HOME": str(find_toolchain(real_nvcc).home)}
    variables |= {"PYTORCH_NVCC": str(root / "bin/nvcc"), "NVSHIM_EMBED_IR": "1"}
    variables["TORCH_EXTENSIONS_DIR"] = str(device.folder.parent / "torch-extensions")
    script = root / "fixtures/tools/torch_extension.py"
    report, output = device.json("check", "--", sys.executable, script, env=variables)
    assert "sum 3200.0\n" in output
    own = by_name(report).pop("doubled")
    assert (own["launches"], own["verdict"]) == (5, "identical")
    others = [each["not_replayed"] for each in report["kernels"] if each is not own]
    assert others and all(each == ["it has no embedded IR"] for each in others)


def test_the_device_runtimes_free_counts_as_a_use_of_the_heap(nvcc, tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(void *p) { cudaFree(p); }")
    nvcc("-arch=sm_90", "-rdc=true", "-ptx", "a.cu")
    assert Stage(None, SimpleNamespace(text=(tmp_path / "a.ptx").read_text()), None).uses_heap

"""memcheck, racecheck and memprofile, on programs whose comments give the answers."""

import os
import random
import re
import shutil
import sys
from collections import Counter
from importlib.util import find_spec
from itertools import chain, product

import pytest

from nvshim.driver.context import find_toolchain
from nvshim.instrument.reports.memprofile import MEASURES

pytestmark = pytest.mark.gpu

FOUND_ERRORS = "nvshim: memcheck found errors; `nvshim report` shows them\n"
FOUND_RACES = "nvshim: racecheck found races; `nvshim report` shows them\n"


@pytest.fixture(scope="module")
def sources(root):
    return root / "fixtures/tools"


@pytest.mark.parametrize("flags", ["--frontend=source", "--frontend=ptx", "-rdc=true"])
def test_memcheck_names_and_skips_each_planted_fault(device, sources, marks, flags):
    if "source" not in flags:
        device.must_be_real()
    lines = marks(sources / "bad_memory.cu")
    line_of = {text: at for at, text in lines.items()}
    program = device.build("--pass=memcheck", flags, sources / "bad_memory.cu")
    result = device.run(program)
    assert result.stdout == "64 run, 0 wrote to a neighbour, no error\n"
    assert (result.returncode, result.stderr) == (1, FOUND_ERRORS)
    report = device.report()
    errors = {f"{lines[e['line']].partition(':')[0]}: {e['error']}": e for e in report["memcheck"]}
    planted = {each for each in line_of if each[0].isdigit()}
    if "ptx" in flags:  # from one local array into the next
        assert {each[:2] for each in planted ^ errors.keys()} <= {"41", "42", "44", "45"}
        assert "local arrays" in report["unchecked"][0]
        return
    assert errors.keys() == planted and len(report["memcheck"]) == 64
    assert not report["unchecked"]

    def facts(number):
        (error,) = (each for mark, each in errors.items() if mark.startswith(f"{number}:"))
        found = error["object"]
        places = [each["line"] for each in found["made"] + found["freed"]]
        return found["name"] or found["memory"], found["size"], error["offset"], places

    assert facts(3) == ("device", 512, -4, [line_of["allocating"]])
    assert facts(48) == ("device", 512, 4, [line_of["allocating"], line_of["freeing"]])
    assert facts(54) == ("heap", 20, 20, [line_of["54: out of bounds"]])
    assert facts(33) == ("near", 128, 128, [])
    kinds = {26: "managed", 28: "pinned", 29: "stream-ordered", 31: "pooled"}
    assert {number: facts(number)[0] for number in kinds} == kinds
    assert errors["5: out of bounds"]["inlining"][1][1] == line_of["calling"]
    assert errors["16: out of bounds"]["thread"] == [31, 0, 0]
    assert errors["49: use after free"]["events"] == 128

    assert device.run(program, "17").stdout.startswith("1 run")
    (alone,) = device.report()["memcheck"]
    assert alone["kernel"].startswith("fault17(") and alone["object"]["made"]
    program.touch()  # as if it was built again
    assert not device.report()["memcheck"][0]["object"]["made"]


def test_memchecks_one_test_of_a_loop_hides_no_fault_and_changes_no_sum(device, sources):
    output = device.run(device.build("--pass=memcheck", sources / "loops.cu")).stdout
    shapes = {name: (int(n), int(wrong)) for name, n, wrong in map(str.split, output.splitlines())}
    events = Counter()
    for error in device.report()["memcheck"]:
        events[error["kernel"]] += error["events"]
    assert len(shapes) == 20 and shapes == {name: (n, 0) for name, n in events.items()}


@pytest.mark.parametrize("frontend", ["source", "ptx"])
def test_racecheck_finds_the_planted_pairs_and_no_others(device, sources, marks, frontend):
    if frontend == "ptx":
        device.must_be_real()
    flags = "--pass=racecheck:shadow=16", f"--frontend={frontend}"
    result = device.run(device.build(*flags, sources / "races.cu"))
    assert (result.stdout, result.stderr, result.returncode) == ("no error\n", FOUND_RACES, 1)
    lines, races = marks(sources / "races.cu"), device.report()["racecheck"]
    planted = [[at for at in lines if lines[at] == mark] for mark in set(lines.values())]
    assert sorted(sorted({e["line"] for e in r["accesses"]}) for r in races) == sorted(planted)
    races = {lines[each["accesses"][0]["line"]]: each for each in races}
    assert [(races[e]["between"], races[e]["memory"]) for e in ("lanes", "no fence")] == [
        ("lanes", "shared"),
        ("blocks", "global"),
    ]
    first, second = (each["thread"][0] for each in races["missing barrier"]["accesses"])
    assert first + second == 63


@pytest.mark.parametrize("frontend", ["source", "ptx"])
def test_memprofile_is_exact(device, sources, marks, frontend):
    program = device.build("--pass=memprofile", f"--frontend={frontend}", sources / "patterns.cu")
    assert device.run(program).returncode == 0
    report = device.report()["memprofile"]
    found = {each["line"]: each for each in report}
    for line, mark in marks(sources / "patterns.cu").items():
        measure, *figures = mark.split()
        wanted = [4 * int(each) for each in figures]
        assert [found[line][each] for each in MEASURES[measure].fields] == wanted, line
    assert report[0]["sectors_fetched"] == 4 * 144


GATHER = """const int table[] = {TABLE};
__global__ void gather(float *data, const int *table, int one) {
  if (int at = table[blockIdx.x * 32 + threadIdx.x]; at >= 0)
    data[4096] = data[at] + data[at + 3 * one] + data[at + 6 * one];
}
int main() {
  float *data;
  int *copy;
  cudaMalloc(&data, 1 << 16), cudaMalloc(&copy, sizeof table);
  cudaMemcpy(copy, table, sizeof table, cudaMemcpyHostToDevice);
  gather<<<sizeof table / 128, 32>>>(data, copy, 1);
  return cudaDeviceSynchronize();
}"""


def test_memprofile_counts_the_sectors_of_any_shifted_pattern(device, tmp_path):
    rng, warps = random.Random(1), []
    for span, period, order in product((3, 40, 300, 4000), (4, 16, 32), (sorted, list)):
        row = order(rng.choices(range(span), k=period)) * (32 // period)
        warps += [row, [rng.choice((at, at, -1)) for at in row]]
    (source := tmp_path / "gather.cu").write_text(
        GATHER.replace("TABLE", str([*chain(*warps)])[1:-1])
    )
    assert (
        device.run(device.build("--pass=memprofile", "--frontend=source", source)).returncode == 0
    )
    (line,) = (each for each in device.report()["memprofile"] if each["line"] == 4)
    active = [set(each) - {-1} for each in warps]
    used = sum(3 * -(-len(each) // 8) + 1 for each in active)
    fetched = sum(len({(at + by) // 8 for at in each}) for each in active for by in (0, 3, 6))
    assert (line["sectors_used"], line["sectors_fetched"]) == (used, fetched + len(active))


BANKS = """const int table[] = {TABLE};
template <class T> __device__ T read(int at) {
  __shared__ T tile[512];
  tile[threadIdx.x] = {};
  __syncwarp();
  return at < 0 ? T{} : tile[at];
}
template <class T> __global__ void gather(T *out, const int *table) {
  out[threadIdx.x] = read<T>(table[blockIdx.x * 32 + threadIdx.x]);
}
int main() {
  int *copy, *out, warps = sizeof table / 128;
  cudaMalloc(&out, 512), cudaMalloc(&copy, sizeof table);
  cudaMemcpy(copy, table, sizeof table, cudaMemcpyHostToDevice);
  gather<<<warps, 32>>>(out, copy), gather<<<warps, 32>>>((double *)out, copy);
  return cudaDeviceSynchronize();
}"""


def test_memprofile_counts_the_conflicts_of_any_pattern(device, tmp_path):
    rng, warps = random.Random(2), []
    for span, stride, order in product((3, 16), (1, 2, 11, 32), (sorted, list)):
        row = order(stride * each for each in rng.choices(range(span), k=32))
        warps += [row, [rng.choice((at, at, -1)) for at in row]]
    (source := tmp_path / "banks.cu").write_text(
        BANKS.replace("TABLE", str([*chain(*warps)])[1:-1])
    )
    program = device.build("--pass=memprofile", "--frontend=source", source)
    assert device.run(program).returncode == 0
    found = [each["bank_conflicts"] for each in device.report()["memprofile"] if each["line"] == 6]

    def conflicts(lanes):  # of so many that go together, and that have as many banks
        parts = (set(w[at : at + lanes]) - {-1} for w in warps for at in range(0, 32, lanes))
        return sum(max(Counter(each % lanes for each in part).values()) - 1 for part in parts)

    assert sorted(found) == sorted([conflicts(32), conflicts(16)])


def test_tools_follow_a_call_between_the_units_of_a_loaded_library(device, sources, marks):
    flags = ["--pass=memcheck", "--pass=racecheck:shadow=16", "--frontend=ptx", "-rdc=true"]
    flags += ["-maxrregcount=64", "-shared", "-Xcompiler=-fPIC"]
    library = device.build(*flags, sources / "caller.cu", sources / "callee.cu", output="lib.so")
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).run())"
    result = device.run(sys.executable, "-c", script, library)
    assert (result.stdout, result.returncode) == ("0\n", 1)
    report = device.report()
    (error,), (race,) = report["memcheck"], report["racecheck"]
    assert [error["line"]] == [race["accesses"][0]["line"]] == [*marks(sources / "callee.cu")]
    assert [each["line"] for each in error["object"]["made"]] == [*marks(sources / "caller.cu")]
    assert (error["thread"], error["offset"], race["between"]) == ([31, 0, 0], 256, "lanes")


def test_kernel_limits_a_tool_which_then_says_what_it_missed(device, sources, tmp_path):
    (tmp_path / "main.cpp").write_text('extern "C" int run(); int main() { return run(); }')
    files = sources / "caller.cu", sources / "callee.cu", tmp_path / "main.cpp"
    program = device.build("--pass=memcheck:pool=torch", "--kernel=overrun", "-rdc=true", *files)
    result = device.run(program)
    assert result.returncode == 0 and "did not have PyTorch's headers" in result.stderr
    (note,) = device.report()["unchecked"]
    assert re.search(r"caller.cu:3: put\(int\*, int\) is in another unit", note)


def test_an_overflow_is_no_use_after_free_for_a_later_release(device, sources):
    assert device.run(device.build("--pass=memcheck", sources / "bugs.cu")).returncode == 1
    (error,) = device.report()["memcheck"]
    assert (error["error"], error["object"]["freed"]) == ("out of bounds", [])


def test_memcheck_sees_a_heap_block_that_the_optimiser_could_delete(device, tmp_path):
    body = "int *p = (int *)malloc(16);\np[n] = 1;\nfree(p);\nfree(p);"
    main = "int main() { k<<<1, 1>>>(4); cudaDeviceSynchronize(); }"
    (source := tmp_path / "heap.cu").write_text(f"__global__ void k(int n) {{ {body} }} {main}")
    assert device.run(device.build("--pass=memcheck", "--frontend=source", source)).returncode == 1
    found = [(each["line"], each["error"]) for each in device.report()["memcheck"]]
    assert found == [(2, "out of bounds"), (4, "double free")]


def test_memcheck_leaves_a_loop_that_ends_on_data_no_wait_to_ptxas(shim, tmp_path, run, cuda_tool):
    """At a YIELD, lanes that have left the loop run on alone."""
    loop = "int i = 0; for (int left = threadIdx.x; left >= p[i]; i++) left -= p[i]; p[-i] = i;"
    (tmp_path / "k.cu").write_text(f"__global__ void k(int *p) {{ {loop} }}")
    shim("-arch=sm_90", "-cubin", "k.cu", "--nvshim-pass=memcheck", "--nvshim-frontend=source")
    code = run(cuda_tool("nvdisasm"), "-c", tmp_path / "k.cubin").stdout
    assert "REDG" in code and "YIELD" not in code


def test_racecheck_lets_a_whole_warp_run_a_shuffle_for_half_of_it(device, tmp_path):
    device.must_be_real()
    (source := tmp_path / "half.cu").write_text("""
    __global__ void k(int *p) { int t = threadIdx.x; p[t] = __shfl_up_sync(0xFFFF, t, 16); }
    int main() { int *p; cudaMalloc(&p, 128); k<<<1, 32>>>(p); return cudaDeviceSynchronize(); }""")
    program = device.build("--pass=racecheck:shadow=16", "--frontend=source", source)
    assert device.run(program).returncode == 0


def test_racecheck_may_follow_memcheck_in_a_kernel_that_starts_with_a_loop(shim, tmp_path):
    loop = "for (int i = 0; i < n; i++) p[i] = q[i];"
    (tmp_path / "k.cu").write_text(f"__global__ void k(int *p, int *q, int n) {{ {loop} }}")
    shim("-arch=sm_90", "-ptx", "k.cu", "--nvshim-pass=memcheck", "--nvshim-pass=racecheck")
    ptx = (tmp_path / "k.ptx").read_text()
    assert "_memcheck$slot" in ptx and "_racecheck$slot" in ptx


IN_PROCESS = """
from ctypes import *
import nvshim
source = "__global__ void k(int *p) { p[threadIdx.x + 1] = 1; }"
result = nvshim.compile(source, arch="sm_90", passes=["memcheck"], cache=False)
cuda = CDLL("libcuda.so.1")
context, module, kernel, p = (c_void_p() for _ in range(4))
assert not any([
    cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context),
    cuda.cuModuleLoadData(byref(module), result.ptx.encode()),
    cuda.cuModuleGetFunction(byref(kernel), module, result.kernels["k"].encode()),
    cuda.cuMemAlloc_v2(byref(p), c_size_t(128)),
])
for _ in range(2):
    assert not cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, byref(pointer(p)), None)
    print(result.report())
"""


def test_memcheck_reports_within_python(device, root):
    result = device.run(sys.executable, "-c", IN_PROCESS, PYTHONPATH=import_path(root))
    pattern = r"(\d) times?, first by thread 31,0,0.*\n  just after the end of 128 bytes"
    assert re.findall(pattern, result.stdout) == ["1", "2"], result.stderr


def import_path(root):
    return os.pathsep.join(filter(None, (str(root), os.environ.get("PYTHONPATH"))))


def test_memcheck_knows_each_tensor_of_pytorchs_pool(device, root, sources, real_nvcc):
    device.must_be_real()
    if not (find_spec("torch") and shutil.which("ninja")):
        pytest.skip("torch or ninja is not installed")
    result = device.run(
        *(sys.executable, sources / "tensors.py"),
        PYTHONPATH=import_path(root),
        CUDA_HOME=str(find_toolchain(real_nvcc).home),
        TORCH_EXTENSIONS_DIR=str(device.folder / "extensions"),
    )
    assert result.stdout.endswith("neighbour 0.0\n") and result.returncode == 1, result.stderr
    found = {
        e["kernel"].partition("(")[0]: (e["error"], e["object"]["memory"], e["object"]["size"])
        for e in device.report()["memcheck"]
    }
    assert found == {
        "early": ("out of bounds", "pooled", 512),
        "late": ("out of bounds", "pooled", 400),
        "dangling": ("use after free", "pooled", 400),
    }


CORRECT = """#include <cstdio>
#include <cstdint>
struct Pair { int *p[2]; };
__global__ void from_the_end(int *end) { end[-1 - (int)threadIdx.x] += 1; }
__global__ void backwards(int *first, int *end) {
  for (int *p = end - 1 - threadIdx.x; p >= first; p -= 32) *p += 2;
}
__global__ void chosen(Pair pair) { pair.p[threadIdx.x & 1][127 - threadIdx.x] += 4; }
__global__ void rebased(int *p, int *q, int one) {
  ((int *)((uintptr_t)q + ((uintptr_t)p - (uintptr_t)q) * one))[127] += 8;
}
__global__ void in_ptx(int *p) {
  int value;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(p + 127));
  p[127] = value + 16;
}
int main() {
  int *p, *q;
  cudaMallocManaged(&p, 512), cudaMallocManaged(&q, 512), p[127] = 0;
  from_the_end<<<1, 32>>>(p + 128), backwards<<<1, 32>>>(p, p + 128), chosen<<<1, 32>>>({p, q});
  rebased<<<1, 1>>>(p, q, 1), in_ptx<<<1, 1>>>(p);
  cudaDeviceSynchronize(), printf("%d", p[127]);
}"""


@pytest.mark.parametrize("frontend", ["source", "ptx"])
def test_odd_but_correct_pointers_get_no_report(device, tmp_path, frontend):
    (source := tmp_path / "correct.cu").write_text(CORRECT)
    flags = "--pass=memcheck", "--pass=memprofile", f"--frontend={frontend}"
    result = device.run(device.build(*flags, source))
    assert (result.stdout, result.stderr, result.returncode) == ("31", "", 0)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_lanes_that_part_at_a_lookup_meet_again(tool, shim, run, cuda_tool, tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(int *p, int *q) { p[threadIdx.x] = *q; }")
    shim("-arch=sm_90", "-cubin", f"--nvshim-pass={tool}", "--nvshim-frontend=source", "a.cu")
    code = run(cuda_tool("cuobjdump"), "-sass", tmp_path / "a.cubin").stdout
    before_the_first_branch = code.partition(" BRA ")[0]
    assert "LDG.E.128" in before_the_first_branch and "BSSY" in before_the_first_branch

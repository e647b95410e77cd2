"""count, fpcheck and hooks in real programs."""

import json
import re

import pytest

N = 64


def marked(path):
    """The text after each "// @", by line number."""
    lines = enumerate(path.read_text().splitlines(), 1)
    return {number: line.partition("// @")[2] for number, line in lines if "// @" in line}


@pytest.fixture
def examples(root):
    return root / "fixtures/passes"


@pytest.fixture
def instrumented(nvshim, on_gpu):
    """Builds and runs a program with and without passes, and returns the report."""

    def run(source, flags, passes, *arguments):
        nvshim("-arch=sm_80", *flags, *passes, source, "-o", "instrumented")
        output = on_gpu("./instrumented", *arguments)
        assert output.stderr == ""
        nvshim("-arch=sm_80", *flags, source, "-o", "plain")
        assert output.stdout == on_gpu("./plain").stdout
        return json.loads(nvshim("report", "--json").stdout)

    return run


@pytest.mark.parametrize(
    "flags, arguments",
    [
        (["--frontend=source"], []),
        (["--frontend=ptx"], ["reset"]),
        (["--frontend=source", "-rdc=true", "-arch=sm_75"], []),
    ],
    ids=["source", "ptx-reset", "rdc-sm_75"],
)
@pytest.mark.thorough(every=3)
def test_counts_equal_those_worked_out(instrumented, examples, flags, arguments):
    source = examples / "counted.cu"
    report = instrumented(source, flags, ["--pass=count"], *arguments)
    names = marked(source)
    found = {
        (kernel["kernel"].partition("(")[0], names[line["line"]]): (
            line["executions"],
            line["flops"],
            line["bytes"]["global"],
            line["bytes"]["shared"],
        )
        for kernel in report["count"]
        for line in kernel["lines"]
        if line["line"] in names
    }
    rounds = 63 * 64 // 2
    assert found == {
        ("saxpy", "index"): (1024, 0, 0, 0),
        ("saxpy", "saxpy"): (1000, 2000, 12000, 0),
        ("matmul", "tile"): (N**3 // 16, 0, N**3 // 4, N**3 // 4),
        ("matmul", "product"): (N**3, 2 * N**3, 0, 8 * N**3),
        ("matmul", "result"): (N**2, 0, 4 * N**2, 0),
        ("ragged", "ragged"): (rounds, rounds, 4 * rounds, 0),
        ("ragged", "shared_function"): (64, 64, 4 * 48, 4 * 16),
        ("single", "shared_function"): (1, 1, 4, 0),
    }
    intensity = {kernel["kernel"][:5]: kernel["intensity"] for kernel in report["count"]}
    assert intensity["saxpy"] == 2 / 12


@pytest.mark.parametrize(
    "flags",
    [["--frontend=source"], ["--frontend=ptx", "-rdc=true"]],
    ids=["source", "ptx-rdc"],
)
@pytest.mark.thorough(every=2)
def test_fpcheck_finds_the_planted_lines_and_no_others(instrumented, examples, flags):
    source = examples / "special.cu"
    report = instrumented(source, flags, ["--pass=fpcheck", "--pass=count"])
    found = {item["line"]: f"{item['kind']} {item['thread'][0]}" for item in report["fpcheck"]}
    assert found == marked(source)
    assert {item["kernel"].partition("(")[0] for item in report["fpcheck"]} == {"planted"}


@pytest.mark.parametrize("frontend", ["source", "ptx"])
@pytest.mark.thorough(every=2)
def test_the_tutorial_traces_accesses(nvshim, on_gpu, root, examples, frontend):
    passes = [f"--pass={examples}/trace.py", f"--link-ir={examples}/hooks.cu"]
    nvshim(f"--frontend={frontend}", *passes, root / "fixtures/saxpy.cu", "-o", "saxpy")
    output = on_gpu("./saxpy").stdout
    match = re.fullmatch(r"line 7: 4 bytes at (\w+)\n" * 3 + "ok\n", output)
    assert match, output
    assert match[1] != match[2] == match[3]


def test_compute_sanitizer_names_lines_in_an_instrumented_build(
    nvshim, on_gpu, cuda_tool, tmp_path
):
    (tmp_path / "bad.cu").write_text(
        "__global__ void overrun(float *p) {\n"
        "  p[threadIdx.x + 100000] = p[0] * 2;\n"
        "}\n"
        "int main() { float *p; cudaMalloc(&p, 4); overrun<<<1, 1>>>(p); cudaDeviceSynchronize(); }"
    )
    nvshim("--pass=count", "--pass=fpcheck", "-lineinfo", "bad.cu", "-o", "bad")
    result = on_gpu(cuda_tool("compute-sanitizer"), "./bad", check=False)
    assert "bad.cu:2" in result.stdout


UNIT = """
__global__ void NAME(float *p) { p[threadIdx.x] += 1; }
extern "C" void run_NAME() { float *p; cudaMalloc(&p, 128); NAME<<<1, 32>>>(p); }
"""
MAIN = """
#include <dlfcn.h>
#include <thread>
extern "C" void run_first(), run_second(), run_linked();
int main() {
  run_first(), run_second(), run_linked();
  auto load = [] { return (void (*)())dlsym(dlopen("./libloaded.so", RTLD_NOW), "run_loaded"); };
  std::thread([&] { load()(); }).join();
}
"""


@pytest.mark.parametrize("flags", [[], ["-dlto"]], ids=["plain", "lto"])
@pytest.mark.thorough(every=2)
def test_results_come_from_every_unit_and_library(nvshim, on_gpu, tmp_path, flags):
    for name in ("first", "second", "linked", "loaded"):
        (tmp_path / f"{name}.cu").write_text(UNIT.replace("NAME", name))
    (tmp_path / "main.cpp").write_text(MAIN)
    common = ["--pass=count", "-arch=sm_80", *flags, *["-rdc=true"] * bool(flags)]
    nvshim(*common, "-shared", "-Xcompiler=-fPIC", "linked.cu", "-o", "liblinked.so")
    libraries = ["-L.", "-llinked", "-Xlinker=-rpath,."]
    nvshim(*common, "first.cu", "second.cu", "main.cpp", *libraries, "-o", "main")
    on_gpu("true")
    nvshim(*common, "-shared", "-Xcompiler=-fPIC", "loaded.cu", "-o", "libloaded.so")
    assert on_gpu("./main").stderr == ""
    report = json.loads(nvshim("report", "--json").stdout)
    flops = {kernel["kernel"].partition("(")[0]: kernel["flops"] for kernel in report["count"]}
    assert flops == {"first": 32, "second": 32, "linked": 32, "loaded": 32}


@pytest.mark.parametrize("point, flags", [("optimized", []), ("link", ["-dlto", "-rdc=true"])])
@pytest.mark.thorough(every=2)
def test_the_tutorial_hands_a_buffer_to_host_code(
    nvshim, on_gpu, root, examples, tmp_path, point, flags
):
    (tmp_path / "tally.py").write_text(
        (examples / "tally.py").read_text().replace("optimized", point)
    )
    hooks = [f"--link-ir={examples}/tally.cu", f"--link-host={examples}/tally_host.cpp"]
    nvshim(
        "--pass=tally.py", *hooks, *flags, "-arch=native", root / "fixtures/saxpy.cu", "-o", "saxpy"
    )
    assert on_gpu("./saxpy").stdout == "ok\nbytes on device 0: 12000\n"


WARP_HOOK = r"""
#include <cstdio>
__device__ unsigned threads;
extern "C" __device__ void on_access(void *, size_t, int) {
  unsigned lanes = __ballot_sync(__activemask(), true);
  if (threadIdx.x == 0) printf("%u ", atomicAdd(&threads, __popc(lanes)));
}
"""


@pytest.mark.parametrize("rdc, expected", [("false", "0 32 0 32 "), ("true", "0 32 64 96 ")])
@pytest.mark.thorough(every=2)
def test_units_share_a_hooks_variables_only_with_rdc(
    nvshim, on_gpu, examples, tmp_path, rdc, expected
):
    (tmp_path / "hooks.cu").write_text(WARP_HOOK)
    (tmp_path / "first.cu").write_text(UNIT.replace("NAME", "first"))
    main = 'extern "C" void run_first();'
    main += " int main() { run_first(), run_second(); cudaDeviceSynchronize(); }"
    (tmp_path / "second.cu").write_text(UNIT.replace("NAME", "second") + main)
    passes = [f"--pass={examples}/trace.py", "--link-ir=hooks.cu", "--cache=cache"]
    nvshim(*passes, f"-rdc={rdc}", "first.cu", "second.cu", "-o", "both")
    assert on_gpu("./both").stdout == expected

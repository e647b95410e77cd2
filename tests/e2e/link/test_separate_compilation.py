"""Programs of several units, from nvshim and from plain nvcc, linked by either."""

import re
import shutil

import pytest

from nvshim.support.demangle import demangle

RDC, LTO = ("-dc",), ("-dc", "-dlto")
LINKAGE_UNITS = [
    ("link/linkage/main.cu",),
    ("link/linkage/left/unit.cu",),
    ("link/linkage/right/unit.cu",),
    ("link/linkage/twice.cu", "-DVARIANT=1"),
    ("link/linkage/twice.cu", "-DVARIANT=2"),
]


def unit(compiled, source, route, *options):
    """A route is "plain" or a front end, with "+lto" for -dlto."""
    name, _, lto = route.partition("+")
    return compiled(source, name, *(LTO if lto else RDC), *options)


@pytest.fixture
def link(nvcc, shim):
    def linked(driver, *arguments):
        name, _, lto = driver.partition("+")
        result = {"plain": nvcc, "shim": shim}[name](
            "-arch=sm_90", *["-dlto"] * bool(lto), *arguments
        )
        # The size of the stack is unknown with recursion or calls through pointers.
        # Units of two front ends are not merged, and may then need more registers than nvcc's.
        expected = re.compile(
            r"[Ss]tack size|partial LTO|other units in frontend$|a frame of|registers against \d"
        )
        assert [line for line in result.stderr.splitlines() if not expected.search(line)] == []

    return linked


@pytest.mark.parametrize(
    ("caller", "callee", "driver"),
    [
        ("source", "source", "shim"),
        ("source", "plain", "plain"),
        ("plain", "source", "shim"),
        ("plain", "ptx+lto", "shim+lto"),
        ("source+lto", "source+lto", "shim+lto"),
        ("source+lto", "plain", "shim+lto"),
        ("plain", "source+lto", "shim+lto"),
        ("ptx+lto", "source+lto", "shim+lto"),
        ("ptx+lto", "ptx+lto", "shim+lto"),
        ("source+lto", "plain+lto", "shim+lto"),
    ],
)
@pytest.mark.thorough(every=10)
def test_call_abi(compiled, link, on_gpu, caller, callee, driver):
    link(
        driver,
        unit(compiled, "link/abi/caller.cu", caller),
        unit(compiled, "link/abi/callee.cu", callee),
    )
    assert on_gpu("./a.out").stdout == "ok\n"


@pytest.mark.parametrize(
    ("routes", "driver"),
    [
        (["source+lto"] * 5, "shim+lto"),
        (["source+lto"] * 5, "plain"),
        (["source", "plain", "source", "source+lto", "source+lto"], "shim"),
        (["source+lto", "plain", "source", "source+lto", "source+lto"], "shim+lto"),
    ],
    ids=["lto", "lto objects under nvcc", "mixed", "mixed lto"],
)
@pytest.mark.thorough(every=3)
def test_linkage(compiled, link, shim, linked_functions, on_gpu, routes, driver):
    main, *others = (
        unit(compiled, source, route, *options)
        for (source, *options), route in zip(LINKAGE_UNITS, routes, strict=True)
    )
    shim("-lib", *others, "-o", "libunits.a")
    link(driver, main, "-L.", "-lunits")
    names = [demangle(symbol).rpartition("::")[2] for symbol in linked_functions("a.out")]
    assert names.count("bump()") == names.count("multiply()") == 2  # nvlink kept static kernels
    assert on_gpu("./a.out").stdout == "ok\n"


@pytest.mark.parametrize(
    ("parent", "child", "driver"),
    [
        ("source", "source", "shim"),
        ("source", "plain", "plain"),
        ("source+lto", "source+lto", "shim+lto"),
        ("source+lto", "plain", "shim+lto"),
    ],
)
@pytest.mark.thorough(every=3)
def test_device_runtime_and_child_launches(
    compiled, link, run, on_gpu, tmp_path, parent, child, driver
):
    run("ar", "rcs", tmp_path / "child.a", unit(compiled, "link/launch/child.cu", child))
    link(driver, unit(compiled, "link/launch/parent.cu", parent), "child.a")
    assert on_gpu("./a.out").stdout == "ok\n"


def test_device_link_on_its_own_then_a_host_link(compiled, link, on_gpu):
    objects = [unit(compiled, f"link/abi/{name}.cu", "source+lto") for name in ("caller", "callee")]
    link("shim+lto", "-dlink", *objects, "-o", "linked.o")
    link("shim+lto", *objects, "linked.o")  # a second device link finds nothing left to do
    assert on_gpu("./a.out").stdout == "ok\n"


def test_shared_library_from_sources_in_one_call(root, link, run, on_gpu, tmp_path):
    sources = [root / f"fixtures/link/launch/{name}.cu" for name in ("parent", "child")]
    options = ["--nvshim-frontend=source", "-rdc=true", "-shared", "-Xcompiler=-fPIC"]
    link("shim", *options, *sources, "-o", "libwhole.so")
    run("g++", "-L.", "-lwhole", "-Wl,-rpath,$ORIGIN", cwd=tmp_path)
    assert on_gpu("./a.out").stdout == "ok\n"


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
@pytest.mark.thorough
def test_cmake_separable_compilation_with_and_without_ipo(root, run, on_gpu, tmp_path):
    programs = []
    for ipo in ("OFF", "ON"):
        dump = tmp_path / f"ir-{ipo}"
        definitions = [
            f"CMAKE_CUDA_COMPILER={root}/bin/nvcc",
            "CMAKE_CUDA_ARCHITECTURES=90",
            f"IPO={ipo}",
        ]
        run("cmake", "-S", root / "fixtures/link", "-B", tmp_path, *(f"-D{d}" for d in definitions))
        run(
            "cmake",
            "--build",
            tmp_path,
            env={"NVSHIM_FRONTEND": "source", "NVSHIM_DUMP_IR": str(dump)},
        )
        assert len(list(dump.glob("*/sm_90/90-device.ptx"))) == {"OFF": 2, "ON": 4}[ipo]
        assert len(list(dump.glob("*.link"))) == {"OFF": 0, "ON": 2}[ipo]
        shutil.copy(tmp_path / "libwhole.so", dump)
        programs += [shutil.copy(tmp_path / name, dump) for name in ("with_static", "with_shared")]
    for program in programs:
        preload = {"LD_LIBRARY_PATH": program.rpartition("/")[0]}
        assert on_gpu(program, env=preload).stdout == "ok\n"


def test_a_link_so_long_that_nvcc_uses_an_options_file(
    compiled, root, nvcc, shim, run, linked_functions, tmp_path
):
    run("gcc", "-c", "-xc", "/dev/null", "-o", tmp_path / "empty.o")
    fillers = [shutil.copy(tmp_path / "empty.o", tmp_path / f"{n} é.o") for n in range(101)]
    main = unit(compiled, "link/lto/main.cu", "source+lto")
    arguments = ["-arch=sm_90", "-dlto", root / "fixtures/link/lto/helper.cu", main, *fillers]
    assert "nvlink -optf" in nvcc("--dryrun", *arguments).stderr
    shim(*arguments)
    assert linked_functions("a.out") == {"_Z6kernelffbPi"}


def test_an_exported_function_that_calls_a_host_function_traps(shim, tmp_path):
    (tmp_path / "a.cu").write_text(
        "int on_host(int);\n"
        "template <class T> __host__ __device__ T both(T n) { return on_host(n); }\n"
        "__device__ int exported(int n) { return n ? both(n) : 7; }\n"
    )
    shim("--nvshim-frontend=source", "-w", "-arch=sm_90", "-rdc=true", "-ptx", "a.cu")
    ptx = (tmp_path / "a.ptx").read_text()
    assert "trap;" in ptx
    assert "on_host" not in ptx

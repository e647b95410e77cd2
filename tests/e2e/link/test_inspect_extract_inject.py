"""The commands that look into built files and change them."""

import json
import re
import shutil

import pytest

from nvshim.ir import llvm
from nvshim.ir.model import Module

SOURCE = "link/resources.cu"
SCALE, STAGE = "_Z5scalePii", "_Z5stageILi96EEvPfc4Wide"
TWO_ARCHS = (
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=[sm_90,compute_90]",
)


@pytest.fixture
def plain(compiled, tmp_path):
    """nvcc's own object, with cubins for sm_80 and sm_90 and PTX for sm_90."""
    return shutil.copy(compiled(SOURCE, "plain", "-c", *TWO_ARCHS), tmp_path / "plain.o")


@pytest.fixture
def embedded(compiled, tmp_path):
    made = compiled(SOURCE, "source", "-c", "--nvshim-embed-ir", "-Xcompiler=-fPIC", *TWO_ARCHS)
    return shutil.copy(made, tmp_path / "embedded.o")


@pytest.fixture
def inspect(nvshim):
    return lambda file: json.loads(nvshim("inspect", "--json", file).stdout)["fatbins"]


@pytest.fixture
def ptx(plain, cuobjdump):
    text = cuobjdump("--dump-ptx", plain)
    return text[text.index(".version") :]


def images(fatbin):
    return sorted(f"{image['kind']} {image['arch']}" for image in fatbin["images"])


def test_inspect_agrees_with_cuobjdump(plain, embedded, inspect, cuobjdump):
    usage = r"Function (\w+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)"
    for file in (plain, embedded):
        (fatbin,) = inspect(file)
        assert images(fatbin) == ["cubin sm_80", "cubin sm_90", "ptx sm_90"]
        ours = [
            tuple(str(kernel[name]) for name in ("symbol", "registers", "stack", "shared"))
            for image in fatbin["images"]
            for kernel in image["kernels"]
            if image["kind"] == "cubin"
        ]
        assert len(ours) == 4
        assert sorted(ours) == sorted(re.findall(usage, cuobjdump("-res-usage", file)))


def test_inspect_prints_a_table(plain, embedded, nvshim, run, tmp_path):
    run("ar", "rcs", "both.a", plain, embedded, cwd=tmp_path)
    table = nvshim("inspect", "both.a").stdout
    assert re.search(r"fatbin 1 in both.a\(plain.o\): \d+ bytes, embedded IR: none", table)
    assert re.search(r"fatbin 2 in both.a\(embedded.o\): .* embedded IR: sm_80, sm_90", table)
    assert re.search(r"cubin +sm_80 +\d+ +\d+ +0 +0  scale\(int\*, int\)", table)
    assert re.search(r" 256 +384  void stage<96>\(float\*, char, Wide\)", table)


def test_inspect_files_without_device_code(nvshim, root):
    assert "no device code" in nvshim("inspect", shutil.which("sh")).stdout
    for file, cause in [
        (root / "README.md", "not an object"),
        ("absent", "No such"),
        (".", "regular"),
    ]:
        assert cause in nvshim("inspect", file, check=False).stderr


def test_extract_from_objects_libraries_and_programs(embedded, nvcc, nvshim, run, tmp_path):
    nvcc("-arch=sm_90", "--no-device-link", embedded)
    nvcc("-arch=sm_90", "-shared", embedded, "-o", "lib.so")
    run("ar", "rcs", "lib.a", embedded, cwd=tmp_path)
    expected = nvshim("extract", embedded, "--arch=sm_90").stdout
    assert {kernel.name for kernel in Module.parse(expected).kernels} == {SCALE, STAGE}
    assert "%factor" in expected  # the source's own name, which lifted PTX would lack
    for file in ("a.out", "lib.so", "lib.a"):
        assert nvshim("extract", file).stdout == expected


def test_extract_chooses_an_architecture(embedded, nvshim, tmp_path):
    nvshim("extract", embedded, "--arch", "sm_80", "-o", "out.bc")
    ir = llvm.from_bitcode((tmp_path / "out.bc").read_bytes())
    assert len(Module.parse(ir).kernels) == 2
    assert (
        "extracting sm_90; --arch chooses among sm_80, sm_90" in nvshim("extract", embedded).stderr
    )
    missing = nvshim("extract", embedded, "--arch=sm_75", "-o", "out.ll", check=False)
    assert "no IR or PTX for sm_75, only for sm_80, sm_90" in missing.stderr
    assert not (tmp_path / "out.ll").exists()


def test_extract_links_units_and_leaves_out_the_device_runtime(compiled, nvcc, nvshim):
    parent = compiled("link/launch/parent.cu", "source", "-dc", "-dlto")
    nvcc("-arch=sm_90", parent, compiled("link/launch/child.cu", "plain", "-dc"))
    result = nvshim("extract", "a.out")
    assert result.stderr == ""
    functions = Module.parse(result.stdout).functions
    assert not functions["_Z22launch_in_named_streamPi"].is_declaration
    assert functions["_Z6parentPi"].is_kernel
    assert functions["__cudaCDP2GetDevice"].is_declaration


def test_extract_keeps_apart_units_with_the_same_names(plain, embedded, nvshim, run, tmp_path):
    run("ar", "rcs", "both.a", plain, embedded, cwd=tmp_path)
    module = Module.parse(nvshim("extract", "both.a").stdout)
    assert {SCALE, f"{SCALE}$2"} <= {kernel.name for kernel in module.kernels}
    assert module.functions[SCALE].references() != module.functions[f"{SCALE}$2"].references()


def test_extract_says_what_it_cannot_recover(compiled, nvshim, run, tmp_path, plain):
    machine_code = compiled(SOURCE, "plain", "-c", TWO_ARCHS[0])
    assert "neither IR nor PTX" in nvshim("extract", machine_code, check=False).stderr
    other = compiled("link/lto/helper.cu", "source", "-dc", "-dlto")
    run("ar", "rcs", "both.a", machine_code, other, cwd=tmp_path)
    assert "neither IR nor PTX for sm_90: scale(int*, int)" in nvshim("extract", "both.a").stderr
    assert "is the input" in nvshim("extract", plain, "-o", plain, check=False).stderr


@pytest.mark.parametrize(
    ("target", "suffix"),
    [("plain", ".ll"), ("embedded", ".bc"), ("plain", ".ptx"), ("plain", ".cubin")],
)
def test_injected_code_runs(
    request, target, suffix, ptx, nvshim, nvcc, inspect, cuobjdump, on_gpu, tmp_path
):
    target, file = request.getfixturevalue(target), tmp_path / f"edited{suffix}"
    if suffix in (".ll", ".bc"):
        ir = nvshim("extract", target).stdout.replace(", 1000", ", 2000")
        file.write_bytes(ir.encode("utf-8-sig") if suffix == ".ll" else llvm.to_bitcode(ir))
    else:
        file.with_suffix(".ptx").write_text(ptx.replace(", 1000;", ", 2000;"), newline="\r\n")
    if suffix == ".cubin":
        nvcc("-arch=sm_90", "-cubin", "edited.ptx")
    nvshim("inject", target, file, *([] if suffix in (".ll", ".bc") else ["--arch=sm_90"]))
    (fatbin,) = inspect(target)
    assert fatbin["ir"] == []
    assert images(fatbin) == ["cubin sm_80", "cubin sm_90", *["ptx sm_90"] * (suffix != ".cubin")]
    code = cuobjdump("--dump-sass", "-arch=sm_90", "--function", SCALE, target)
    assert hex(2000) in code
    assert hex(1000) not in code
    nvcc("-arch=sm_90", target)
    assert on_gpu("./a.out").stdout == f"{6 * 7 + 2 + 2000}\n"


def test_inject_rewrites_ir_only_on_request(nvcc, nvshim, cuobjdump, tmp_path):
    (tmp_path / "a.cu").write_text('extern "C" __global__ void copy(int *to, int *from) {}')
    (tmp_path / "a.ll").write_text("""target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @copy(ptr %to, ptr %from) {
  %first = load i32, ptr %from
  store i32 %first, ptr %to
  %source = getelementptr i8, ptr %from, i64 64
  %second = load i32, ptr %source
  %target = getelementptr i8, ptr %to, i64 64
  store i32 %second, ptr %target
  ret void
}
""")
    nvcc("-arch=compute_90", "-c", "a.cu")

    def accesses(*flags):
        nvshim("inject", "a.o", "a.ll", *flags)
        return re.findall(r"(ld|st)\.global", cuobjdump("--dump-ptx", tmp_path / "a.o"))

    assert accesses() == ["ld", "st", "ld", "st"]
    assert accesses("--optimize")[:2] == ["ld", "ld"]


def test_inject_into_relocatable_code_drops_its_stale_bitcode(
    compiled, nvshim, shim, on_gpu, tmp_path
):
    helper = compiled("link/lto/helper.cu", "source", "-dc", "-dlto")
    before = helper.read_bytes()
    (tmp_path / "helper.ll").write_text(nvshim("extract", helper).stdout.replace(" contract", ""))
    nvshim("inject", helper, "helper.ll", "-o", "unfused.o")
    assert "fma" not in nvshim("extract", "unfused.o").stdout
    assert helper.read_bytes() == before
    shim(
        "-arch=sm_90", "-dlto", compiled("link/lto/main.cu", "source", "-dc", "-dlto"), "unfused.o"
    )
    assert on_gpu("./a.out", "unfused").stdout == "ok\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            SCALE,
            "_Z5otherPii",
            "other(int*, int) is not in the object\n  kernel scale(int*, int) is missing",
        ),
        (
            f".u32 {SCALE}_param_1",
            f".u64 {SCALE}_param_1",
            "[(0, 8), (8, 8)], not [(0, 8), (8, 4)]",
        ),
        ("[6000]", "[6004]", "(12, 6004)], not [(0, 8), (8, 1), (12, 6000)]"),
        ("offset", "renamed", "variable offset is missing"),
        (".u32 offset", ".u64 offset", "variable offset has 8 bytes, not 4"),
        (".target sm_90", ".target sm_100", "is for sm_100, and cannot replace the sm_90 code"),
        ("ret;", "retire;", "ptxas could not assemble edited.ptx"),
    ],
)
def test_inject_refuses(plain, ptx, nvshim, tmp_path, old, new, message):
    assert old in ptx
    (tmp_path / "edited.ptx").write_text(ptx.replace(old, new))
    before = plain.read_bytes()
    result = nvshim("inject", "--arch=sm_90", plain, "edited.ptx", check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert plain.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bad.ll", "define what", "bad.ll: invalid LLVM IR"),
        ("typo.ll", "\n\nfaddd", "typo.ll:3:1: error"),
        ("host.ll", 'target triple = "x86_64-pc-linux-gnu"', "host.ll: this IR is for x86_64"),
        ("bad.bc", "BC", "bad.bc: invalid LLVM bitcode"),
        ("bad.cubin", "text", "bad.cubin: not an ELF file"),
        ("late.ptx", ".version 8.0\n.target sm_90\n", "--arch replaces the code of one"),
        (
            "abort.ll",
            "define fp128 @f(fp128 %x) {\n%y = frem fp128 %x, %x\nret fp128 %y\n}",
            "abort.ll",
        ),
    ],
)
def test_inject_explains_a_bad_file(plain, nvshim, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    result = nvshim("inject", plain, name, check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr

"""What -dlto merges, what it leaves alone, and what it says when a link cannot work."""

import json
import shutil

import pytest

from nvshim.formats import fatbin
from nvshim.ir.model import Module
from nvshim.link import merge
from nvshim.link.command import Nvlink

HELPER = "_Z12multiply_addfff"
LINK = ("-arch=sm_90", "-dlto")


@pytest.fixture
def main(compiled):
    return compiled("link/lto/main.cu", "source", "-dc", "-dlto")


@pytest.fixture
def helper(compiled):
    def compile_helper(*options, route="source"):
        return compiled("link/lto/helper.cu", route, "-dc", *options)

    return compile_helper


def test_calls_across_units_are_inlined(main, helper, shim, linked_functions, on_gpu, tmp_path):
    inputs = {path: path.read_bytes() for path in (main, helper("-dlto"))}
    shim(*LINK, "--nvshim-dump-ir=ir", *inputs, "-o", "program")
    (dump,) = tmp_path.glob("ir/program-*.link/sm_90")
    assert f"@{HELPER}(" in (dump / "00-frontend.ll").read_text()
    assert f"@{HELPER}(" not in (dump / "50-optimized.ll").read_text()
    assert "call" not in (dump / "90-device.ptx").read_text()
    assert len(json.loads((dump / "unit.json").read_text())["kernels"]) == 1
    assert HELPER not in linked_functions("program")
    assert inputs == {path: path.read_bytes() for path in inputs}
    assert on_gpu("./program").stdout == "ok\n"


def test_without_dlto_the_same_objects_link_as_ordinary_code(main, helper, shim, linked_functions):
    shim("-arch=sm_90", "-dlink", main, helper("-dlto"))
    assert HELPER in linked_functions("a_dlink.o")


@pytest.mark.parametrize("code", ["lto_90", "[lto_90,sm_90]"])
def test_a_fatbin_of_its_own_keeps_nvidias_ir(shim, nvcc, root, tmp_path, code):
    def kinds(compiler):
        source = root / "fixtures/link/lto/helper.cu"
        compiler("-dc", "-fatbin", f"-gencode=arch=compute_90,code={code}", source, "-o", "a")
        (only,) = fatbin.read_all((tmp_path / "a").read_bytes())
        return [each.kind for each in only.entries]

    assert kinds(shim) == (expected := kinds(nvcc)) and fatbin.LTO_IR in expected


def test_the_link_is_reproducible(main, helper, shim, tmp_path):
    for name in ("one.cubin", "two.cubin"):
        shim(*LINK, "-dlink", "-cubin", main, helper("-dlto"), "-o", name)
    assert (tmp_path / "one.cubin").read_bytes() == (tmp_path / "two.cubin").read_bytes()


@pytest.mark.parametrize("form", ["archive twice", "thin archive", "ld -r", "stripped"])
def test_units_are_found_in(form, main, helper, shim, run, linked_functions, tmp_path):
    shutil.copy(helper("-dlto"), tmp_path / "a helper.o")
    command, inputs = {
        "archive twice": (["ar", "rcs", "libh.a"], ["libh.a", main, "-L.", "-lh"]),
        "thin archive": (["ar", "rcsT", "libh.a"], [main, "libh.a"]),
        "ld -r": (["ld", "-r", "-o", "both.o", main], ["both.o"]),
        "stripped": (["strip", "--strip-unneeded"], [main, "a helper.o"]),
    }[form]
    run(*command, "a helper.o", cwd=tmp_path)
    shim(*LINK, "-dlink", *inputs)
    assert linked_functions("a_dlink.o") == {"_Z6kernelffbPi"}


def test_code_lto_for_an_earlier_architecture(main, helper, shim, nvcc, linked_functions):
    early = helper("-gencode=arch=compute_80,code=lto_80")
    shim(*LINK, "-dlink", main, early)
    assert HELPER not in linked_functions("a_dlink.o")
    nvcc("-arch=sm_90", "-dlink", main, early)
    assert HELPER in linked_functions("a_dlink.o")


def test_each_architecture_gets_its_own_link(helper, shim, tmp_path):
    units = helper(*(f"-gencode=arch=compute_{sm},code=lto_{sm}" for sm in ("80", "90a")))
    targets = (f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in ("86", "90a"))
    shim("-dlto", "-dlink", "--nvshim-dump-ir=ir", *targets, units)
    assert sorted(path.name for path in tmp_path.glob("ir/*.link/*")) == ["sm_86", "sm_90a"]


def test_a_unit_without_ir_takes_part(main, helper, shim, linked_functions, on_gpu):
    shim(*LINK, main, helper("-dlto", route="nvcc"))
    assert HELPER in linked_functions("a.out")
    assert on_gpu("./a.out").stdout == "ok\n"


def test_a_unit_with_other_numerics_keeps_them(main, helper, shim, linked_functions, on_gpu):
    result = shim(*LINK, main, helper("-dlto", "-fmad=false"))
    assert "helper.o is linked as ordinary relocatable code" in result.stderr
    assert "fmad" in result.stderr
    assert HELPER in linked_functions("a.out")
    assert on_gpu("./a.out", "unfused").stdout == "ok\n"


def test_a_link_pass_sees_the_whole_program(main, helper, shim, tmp_path):
    (tmp_path / "show.py").write_text(
        "import nvshim\n"
        "@nvshim.device_pass(at='link')\n"
        "def show(module):\n"
        "    open('seen.ll', 'w').write(module.text)\n"
    )
    shim(*LINK, "-dlink", "--nvshim-pass=show.py", main, helper("-dlto"))
    seen = (tmp_path / "seen.ll").read_text()
    assert "@_Z6kernelffbPi(" in seen
    assert "fmul" in seen or "llvm.fm" in seen


def test_an_undefined_symbol_is_named_with_its_unit(compiled, main, shim):
    first = compiled("link/linkage/twice.cu", "source", "-dc", "-dlto", "-DVARIANT=1")
    result = shim(*LINK, first, main, check=False)
    assert result.returncode != 0
    assert f"Undefined reference to '{HELPER}' in '{main}'" in result.stderr


@pytest.mark.parametrize("second", [("-dlto",), ()], ids=["in bitcode", "in ordinary code"])
def test_a_doubly_defined_symbol_is_named_with_both_units(main, helper, shim, tmp_path, second):
    first = helper("-gencode=arch=compute_80,code=lto_80")
    result = shim(*LINK, main, first, helper(*second), check=False)
    assert result.returncode != 0
    for word in ("ultiple definition", HELPER, str(first), str(helper(*second))):
        assert word in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("lto", [("-dlto",), ()])
def test_a_missing_architecture_is_named(main, helper, shim, lto):
    result = shim("-arch=sm_80", *lto, "-dlink", main, helper("-dlto"), check=False)
    assert f"('sm_80') not found in '{main}'" in result.stderr


def merged(*units):
    merger = merge.Merger()
    for number, ir in enumerate(units):
        merger.add(f"{number}.o", ir)
    return merger.merged()


def test_dynamic_shared_memory_gets_the_strictest_alignment():
    def unit(name, alignment):
        return (
            f"@dynamic = external addrspace(3) global [0 x i8], align {alignment}\n"
            f"define ptr addrspace(3) @{name}() {{\n  ret ptr addrspace(3) @dynamic\n}}\n"
        )

    assert merged(unit("a", 4), unit("b", 1024), unit("c", 16)).globals["dynamic"].alignment == 1024


def test_only_what_nothing_outside_names_is_hidden():
    bodies = {
        "hidden void @free": "",
        "void @needed": "",
        "linkonce_odr void @inline": "",
        "void @in_assembly": "",
        "ptx_kernel void @kernel": 'call void asm sideeffect "{\\0Ain_assembly;}", ""()',
    }
    module = Module.parse(
        "".join(f"define {h}() {{\n  {b}\n  ret void\n}}\n" for h, b in bodies.items())
    )
    merge.internalize(module, {"needed", "inline"})
    assert {name: f.linkage for name, f in merged(str(module)).functions.items()} == {
        "free": "internal",
        "needed": "external",
        "inline": "weak_odr",
        "in_assembly": "external",
        "kernel": "external",
    }


def test_nvlinks_command_line():
    words = (
        "-m64 --arch=sm_90a -L/x -lto -lfoo,bar -maxrregcount=40 -split-compile 2 a.o -o b.cubin"
    )
    nvlink = Nvlink.parse(["nvlink", *words.split(), "-Xptxas", "-O2 -v ", "--library-path", "y"])
    assert str(nvlink.arch) == "sm_90a"
    assert (nvlink.values("L"), nvlink.values("l")) == (["/x", "y"], ["foo", "bar"])
    assert [argument.value for argument in nvlink.arguments if not argument.option] == ["a.o"]
    assert nvlink.ptxas_options == ["-O2", "-v", "-maxrregcount=40"]
    assert nvlink.is_whole_program
    assert not Nvlink.parse(["nvlink", "--relocatable-link"]).is_whole_program


def test_a_link_pass_hands_results_to_the_host(main, helper, shim, on_gpu, tmp_path):
    (tmp_path / "hook.cu").write_text(
        'extern "C" __device__ void mark(char *buffer) { *buffer = 42; }\n'
    )
    (tmp_path / "mark.py").write_text(
        "import nvshim\n"
        "@nvshim.device_pass(at='link')\n"
        "def mark(module):\n"
        "    buffer = module.result_buffer('marks', 8)\n"
        "    next(iter(module.kernels[0].instructions())).call_before('mark', buffer)\n"
    )
    shim(*LINK, "--nvshim-pass=mark.py", "--nvshim-link-ir=hook.cu", main, helper("-dlto"))
    assert on_gpu("./a.out", env={"NVSHIM_RESULTS": "results"}).stdout == "ok\n"
    (result,) = tmp_path.glob("results/*/*.bin")
    assert result.read_bytes() == bytes([42]) + bytes(7)


def test_ir_of_the_two_front_ends_is_not_mixed(main, helper, shim, linked_functions):
    result = shim(*LINK, "-dlink", main, helper("-dlto", route="ptx"))
    assert "differs from the other units in frontend" in result.stderr
    assert HELPER in linked_functions("a_dlink.o")

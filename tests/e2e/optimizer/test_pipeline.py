"""What the pipeline makes of small kernels, under each option that steers it."""

import re
from functools import cache
from pathlib import Path

import pytest

from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.formats.cubin import Cubin
from nvshim.pipeline import optimize

SOURCE = Path(__file__).with_name("pipeline.cu")
FROM_SOURCE = ("-arch=sm_90", "--nvshim-frontend=source")


@pytest.fixture(scope="module")
def compiled(run, root, tmp_path_factory):
    """compiled(*flags) -> the text of each kernel, and the folder of the dump."""

    @cache
    def compile_with(*flags):
        folder = tmp_path_factory.mktemp("pipeline")
        words = [*FROM_SOURCE, "--nvshim-dump-ir=ir", *flags, "-ptx", SOURCE, "-o", "out.ptx"]
        messages = run(root / "bin/nvcc", *words, cwd=folder).stderr
        assert not messages or "llvm-option" in str(flags)
        module = ptx.parse((folder / "out.ptx").read_text())
        return {each.name: each.text for each in module.kernels}, next(folder.glob("ir/*/sm_90"))

    return compile_with


def test_the_front_ends_ir_is_canonical(compiled):
    ir = (compiled()[1] / "00-frontend.ll").read_text()
    twice = ir.partition("@twice(")[2].partition("\n}")[0]
    assert twice.count(" call ") == twice.count("@__nv_sinf(") == 2
    assert "alloca" not in twice
    assert "__nvvm_reflect" not in ir


def test_optimised_ir_has_address_spaces_and_whole_vectors(compiled):
    ir = (compiled()[1] / "50-optimized.ll").read_text()
    wide = ir.partition("@wide(")[2].partition("\n}")[0]
    accesses = re.findall(r"(load|store) <4 x \w+>.* ptr addrspace\((\d)\)", wide)
    assert accesses == [("load", "1"), ("store", "3"), ("load", "3"), ("store", "1")]


def test_light_loops_are_unrolled_unless_the_user_forbids_it(compiled):
    kernels, _ = compiled()
    assert kernels["sum"].count("ld.global") >= 8
    assert kernels["rolled"].count("ld.global") == 1
    assert "nounroll" in kernels["rolled"]


def test_a_large_struct_is_copied_in_whole_vectors(compiled):
    accesses = re.findall(r"(?:ld|st)\.global(?:\.L2::256B)?\.(\S+)", compiled()[0]["large_copy"])
    assert accesses
    assert all(each.startswith("v") for each in accesses)


def test_a_pragma_does_not_unroll_without_bound(compiled):
    assert compiled()[0]["huge_pragma"].count("st.global") < 100


def test_a_grid_stride_loop_overlaps_its_loads_without_dividing(compiled):
    kernel = compiled()[0]["grid_stride"]
    assert max(block.count("ld.global") for block in kernel.split("bra")) == 8
    assert "div." not in kernel


def test_neighbouring_loads_become_a_vector_where_all_threads_may_be_aligned(compiled):
    kernels, _ = compiled()
    assert sorted(re.findall(r"ld\.global\.(v4)?", kernels["row"])) == ["", "", "", "", "v4"]
    assert ".v4" not in kernels["window"]


def test_loads_start_before_slow_arithmetic(compiled):
    assert compiled()[0]["late_load"].partition("bra")[0].count("ld.global") == 3


def test_a_loops_loads_overtake_its_stores(compiled):
    assert max(block.count("ld.global") for block in compiled()[0]["scale"].split("bra")) >= 4


def test_nested_short_branches_become_selects(compiled):
    assert "bra" not in compiled()[0]["rank"]


def test_a_parameter_is_tested_before_the_loop(compiled):
    loops = re.findall(r"(\$\w+):[^$]*\bbra\s+\1;", compiled()[0]["blend"])
    assert len(loops) == 2


def test_an_absolute_value_is_known_not_to_be_negative(compiled):
    assert "ld.global" not in compiled()[0]["below_zero"]


def test_a_small_local_array_is_cleared_at_once(compiled):
    assert compiled()[0]["tally"].count("st.local") == 2


def test_a_short_loop_reads_constant_memory_at_fixed_places(compiled):
    assert "bra" not in compiled()[0]["table_sum"]


def test_a_switch_reaches_ptxas_as_tests(compiled):
    assert "brx" not in compiled()[0]["choose"]


def test_counting_bits_is_one_instruction(compiled):
    kernel = compiled()[0]["set_bits"]
    assert "popc" in kernel
    assert "and." not in kernel


def test_a_local_array_moves_to_registers(compiled):
    assert ".local" not in compiled()[0]["array"]


def test_equal_math_calls_are_merged_and_then_inlined(compiled):
    twice = compiled()[0]["twice"]
    assert twice.count("0f3F22F983") == 1  # 2/pi, from the range reduction
    assert "call" not in twice


def test_indices_do_not_wrap_but_hashes_do(compiled):
    kernels, _ = compiled()
    assert re.search(r"\+-4\].*\+4\]", kernels["neighbours"], re.DOTALL)
    assert kernels["hash_is_negative"].count("ld.global") == 9


@pytest.mark.parametrize(
    "flags", [(), ("-fmad=false", "-prec-sqrt=false"), ("-prec-div=false",), ("--use_fast_math",)]
)
@pytest.mark.thorough(every=2)
def test_floating_point_instructions_are_nvccs(compiled, nvcc, tmp_path, flags):
    def operations(text):
        return re.findall(r"\b(?:abs|fma|mul|add|div|rcp|r?sqrt)\.[a-z.]*f32", text)

    nvcc("-arch=sm_90", "-ptx", *flags, SOURCE, "-o", "nvcc.ptx")
    reference = ptx.parse((tmp_path / "nvcc.ptx").read_text()).functions
    for name in ("magnitude", "fused", "quotient", "inverse_root"):
        assert operations(compiled(*flags)[0][name]) == operations(reference[name].text), name


def test_a_float_comparison_stays_one_when_it_flushes_denormals(compiled):
    kernels, _ = compiled("--use_fast_math")
    assert re.search(r"setp?\.eq\.ftz\.[\w.]*f32", kernels["is_zero"])
    assert kernels["wide"].count(".v4.") + kernels["wide"].count(".v2.b64") == 4


def test_lower_levels_do_less(compiled):
    loads = [compiled(f"--nvshim-opt={n}")[0]["sum"].count("ld.global") for n in range(3)]
    assert loads[0] == loads[1] == 1 < loads[2] < compiled()[0]["sum"].count("ld.global")
    dump = compiled("--nvshim-opt=0")[1]
    assert "@__nv_sinf(" in (dump / "50-optimized.ll").read_text()


def test_fast_compile_picks_a_lower_level(compiled, nvcc):
    if "--Ofast-compile" not in nvcc("--help").stdout:
        pytest.skip("this toolkit has no -Ofc")
    # The marks for warps in step follow nvcc's PTX, which -Ofc changes. They print as blank lines.
    fast, plain = (
        {k: text.split() for k, text in compiled(flag)[0].items()}
        for flag in ("-Ofc=max", "--nvshim-opt=0")
    )
    assert fast == plain


def test_an_llvm_option_beats_the_pipelines_own(compiled):
    kernels, _ = compiled("--nvshim-llvm-option=-unroll-max-count=1")
    assert kernels["sum"].count("ld.global") == 1


def test_a_bad_llvm_option_is_refused(shim, tmp_path):
    result = shim("--nvshim-llvm-option=-no-such-thing", "-ptx", SOURCE, check=False)
    assert result.returncode
    assert "llvm-option: Unknown command line argument '-no-such-thing'" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.thorough
def test_every_architecture_of_the_toolkit_builds(nvcc, shim, root, tmp_path):
    architectures = nvcc("--list-gpu-code").stdout.split()
    flags = [f"-gencode=arch=compute_{name[3:]},code={name}" for name in architectures]
    shim(
        "--nvshim-frontend=source",
        "--nvshim-dump-ir=ir",
        "-w",
        *flags,
        "-fatbin",
        root / "fixtures/saxpy.cu",
    )
    built = [ptx.parse(path.read_text()).target for path in tmp_path.glob("ir/*/*/90-device.ptx")]
    assert sorted(built) == sorted(architectures)


def test_ptx_names_an_architecture_and_version_newer_than_llvms():
    ir = 'target triple = "nvptx64-nvidia-cuda"\ndefine ptx_kernel void @k() {\n  ret void\n}'
    module = ptx.parse(optimize.emit_ptx(ir, CodeOptions("sm_137a"), (10, 2)))
    assert (module.target, module.version) == ("sm_137a", (10, 2))


HUNGRY_HOOK = """
extern "C" __device__ void hook(volatile float *p) {
  float held[100];
  _Pragma("unroll") for (int i = 0; i < 100; i++) held[i] = p[i];
  _Pragma("unroll") for (int i = 0; i < 100; i++) p[i] = held[99 - i];
}
"""
CALL_HOOK = """
import nvshim

@nvshim.device_pass(at="optimized")
def call_hook(module):
    for access in list(module.kernels[0].accesses())[:1]:
        access.call_before("hook", access.address)
"""


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)])
def test_an_instrumented_kernel_still_launches_with_the_largest_block(shim, tmp_path, flags):
    (tmp_path / "hook.cu").write_text(HUNGRY_HOOK)
    (tmp_path / "call.py").write_text(CALL_HOOK)
    (tmp_path / "k.cu").write_text("__global__ void k(float *p) { p[threadIdx.x] = 1; }")
    shim(
        *FROM_SOURCE, *flags, "--nvshim-pass=call.py", "--nvshim-link-ir=hook.cu", "-cubin", "k.cu"
    )
    (kernel,) = Cubin((tmp_path / "k.cubin").read_bytes()).kernels
    assert kernel.registers <= 64
    assert kernel.stack > 0

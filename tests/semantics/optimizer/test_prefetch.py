"""Prefetches for later blocks, checked by running optimised kernels on this processor."""

import ctypes
import itertools
import random
import re
from pathlib import Path

import llvmlite.binding as binding
import pytest

from nvshim.config import tuning_file
from nvshim.config.tuning_file import Entry, Recipe
from nvshim.config.unit import CodeOptions
from nvshim.ir.model import Module
from nvshim.pipeline import optimize
from nvshim.pipeline.journal import Journal
from nvshim.pipeline.recipes import digest_of, marked
from nvshim.support.demangle import demangle
from nvshim.transforms import prefetch

SOURCE = Path(__file__).with_name("streams.cu")
FROM_SOURCE = ("--nvshim-frontend=source", "-ptx", "-o", "out.ptx")
REGISTERS = [f"{name}.{axis}" for name in ("nctaid", "ntid", "ctaid", "tid") for axis in "xyz"]
ELEMENTS = 16**3 + 64
_ACCESS = re.compile(
    r"^  (?:%\S+ = load .*, |(?:tail )?call void @llvm\.nvvm\.(prefetch)\S+?\()"
    r"ptr addrspace\(1\) (?:\w+ )*(%[\w.]+).*",
    re.MULTILINE,
)


@pytest.fixture(scope="module")
def frontend_ir(run, root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    run(root / "bin/nvcc", "-arch=sm_90", *FROM_SOURCE, "--nvshim-dump-ir=ir", SOURCE, cwd=folder)
    return next(folder.glob("ir/*/sm_90/00-frontend.ll")).read_text()


def for_this_processor(ir, kernel):
    """Special registers come from `@registers`, and each load or prefetch calls `@note`."""
    module = Module.parse(ir)
    for other in module.kernels:
        if other.name != kernel:
            del module.functions[other.name]
    ir = re.sub(r'^target .*|ptx_kernel |"target-\w+"="[^"]*"', "", str(module), flags=re.MULTILINE)

    def noted(access):
        note = f"  call void @note(ptr addrspace(1) {access[2]}, i32 {int(bool(access[1]))})"
        return note if access[1] else f"{note}\n{access[0]}"

    ir = re.sub(
        r"(?:tail )?call .*@llvm\.nvvm\.read\.ptx\.sreg\.(\w+\.\w)\(\).*",
        lambda read: (
            f"load i32, ptr getelementptr (i32, ptr @registers, i32 {REGISTERS.index(read[1])})"
        ),
        _ACCESS.sub(noted, ir),
    )
    return f"""{re.sub(r"call (.*)@llvm.nvvm.flo.u.i32", "call i32 @top_bit", ir)}
@registers = global [12 x i32] zeroinitializer
declare void @note(ptr addrspace(1), i32)
define i32 @top_bit(i32 %x, i1 %unused) {{
  %zeros = call i32 @llvm.ctlz.i32(i32 %x, i1 false)
  %top = sub i32 31, %zeros
  ret i32 %top
}}"""


def accesses(ir, kernel, launches):
    """For each (grid, block, n), the (array, index) that are loaded, and those prefetched."""
    memory = (ctypes.c_float * (3 * ELEMENTS))()
    start, seen = ctypes.addressof(memory), (set(), set())
    note = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_int)(
        lambda address, is_prefetch: seen[is_prefetch].add(divmod((address - start) // 4, ELEMENTS))
    )
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.add_symbol("note", ctypes.cast(note, ctypes.c_void_p).value)
    machine = binding.Target.from_default_triple().create_target_machine(opt=0)
    module = binding.parse_assembly(for_this_processor(ir, kernel))
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    registers = (ctypes.c_int * 12).from_address(engine.get_global_value_address("registers"))
    thread = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 3, ctypes.c_int)(
        engine.get_function_address(kernel)
    )
    for grid, block, n in launches:
        for place in itertools.product(*map(range, (*grid, *block))):
            registers[:] = (*grid, *block, *place)
            thread(*(start + 4 * ELEMENTS * array for array in range(3)), n)
        yield tuple(map(set, seen))
        for each in seen:
            each.clear()


@pytest.mark.parametrize(
    ("kernel", "axes", "arrays"),
    [
        ("guarded", 1, "ab"),
        ("backwards", 1, "a"),
        ("grid_stride", 1, "ab"),
        ("plane", 2, "a"),
        ("volume", 3, "a"),
        ("data_decides", 1, "a"),
        ("after_a_search", 1, ""),
        ("gather", 1, ""),
    ],
)
def test_only_what_the_grid_loads_is_prefetched(frontend_ir, monkeypatch, kernel, axes, arrays):
    monkeypatch.setattr(prefetch, "FEWEST_THREADS", 24)
    monkeypatch.setattr(prefetch, "_MOST_LEAD", 16)
    monkeypatch.setattr(prefetch, "_MOST_STEPS", 40)
    ir = optimize.optimize(
        marked(frontend_ir, {kernel: Recipe(prefetch=True)}), CodeOptions(arch="sm_90"), Journal()
    )
    pick = random.Random(0).randint
    launches = [
        (
            (*(pick(1, 30 // axes**2 + 3) for _ in range(axes)), 1, 1)[:3],
            (pick(1, 9), pick(1, 3) if axes == 2 else 1, 1),
            pick(0, 16),
        )
        for _ in range(40)
    ]
    found = set()
    for launch, (loaded, prefetched) in zip(launches, accesses(ir, kernel, launches), strict=True):
        assert prefetched <= loaded, launch
        (x, y, z), (width, height, _), _ = launch
        assert not prefetched or x * y * z * width * height >= 24
        found |= {"-ab"[array] for array, _ in prefetched}
    assert found == set(arrays)


def test_no_kernel_prefetches_unasked_since_its_memory_may_be_managed(shim, tmp_path):
    shim("-arch=sm_90", *FROM_SOURCE, SOURCE)
    text = (tmp_path / "out.ptx").read_text()
    assert ".entry guarded" in text and "prefetch" not in text


LARGE_GRIDS = r"""
#include <cstdio>
#include <vector>

int main() {
  const int n = 2500, size = n * n * sizeof(float);
  std::vector<float> host(n * n);
  float *out, *in;
  cudaMalloc(&out, size), cudaMalloc(&in, size);
  for (int i = 0; i < n * n; i++) host[i] = i % 5;
  cudaMemcpy(in, host.data(), size, cudaMemcpyDefault);
  for (auto kernel : {guarded, backwards, grid_stride, data_decides, plane}) {
    dim3 grid = kernel == plane ? dim3(80, 320) : n * n / 256 + 9;
    kernel<<<grid, kernel == plane ? dim3(32, 8) : 256>>>(out, in, in, n);
    unsigned hash = cudaMemcpy(host.data(), out, size, cudaMemcpyDefault);
    for (float value : host) hash = hash * 31 + int(value);
    printf("%d %x\n", cudaGetLastError(), hash);
  }
}
"""


def test_large_grids_give_nvccs_results(tmp_path, on_gpu, nvccs_output, shim, runnable):
    (tmp_path / "large.cu").write_text(SOURCE.read_text() + LARGE_GRIDS)
    flags = "-arch=sm_90", "--nvshim-frontend=source", *runnable, "large.cu"
    shim(*flags, "-c", "--nvshim-opt=0", "--nvshim-dump-ir=ir")
    (ir,) = tmp_path.glob("ir/*/*/00-frontend.ll")
    kernels, recipe = Module.parse(ir.read_text()).kernels, Recipe(prefetch=True)
    entries = (Entry(demangle(each.name), "sm_90", digest_of(each), recipe) for each in kernels)
    tuning_file.write(tmp_path / "all.json", entries)
    result = shim(*flags, "--nvshim-tuning=all.json", "--nvshim-remarks=prefetch", "-o", "shim")
    assert "asks L2 for what a later block will load here, in guarded" in result.stderr
    expected = nvccs_output("-arch=sm_90", "large.cu").stdout.splitlines()
    assert [line[0] for line in expected] == ["0"] * 5
    assert on_gpu("./shim").stdout.splitlines() == expected

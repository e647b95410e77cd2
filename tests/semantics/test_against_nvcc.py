"""Registers and frames, as ptxas and nvlink give them, beside those of NVIDIA's nvcc."""

import json
import re
from functools import cache, partial
from pathlib import Path

import pytest

from nvshim.formats import container, elf_edit, fatbin, ir_section, ptx
from nvshim.formats.cubin import Cubin
from nvshim.formats.elf import Elf

SOURCE = Path(__file__).with_name("hungry.cu")
WAITING = ("waits_bounded", "waits_in_callee")
DOT, FIBONACCI, WALK = "_Z3dotPKdS0_i", "_Z9fibonaccii", "_Z4walkPKii"
MOST_WARPS = {75: 32, 86: 48, 90: 64, 120: 48}
SOURCE_ONLY = "--nvshim-frontend=source"
CALLER = """.version 8.0
.target sm_90
.address_size 64
.extern .func (.param .b64 r) {name}(.param .b64 a, .param .b64 b, .param .b32 n);
.visible .entry caller() .maxnreg {registers}
{{
.param .b64 r, a, b;
.param .b32 n;
call.uni (r), {name}, (a, b, n);
}}
"""


def warps(registers, sm=90):
    return min(4 * (64 // -(-registers // 8)), MOST_WARPS[sm])


def registers(cubin):
    return {each.symbol: each.registers for each in Cubin(cubin.read_bytes()).kernels}


def frames(log):
    found = re.findall(r"properties for (\w+)\S*\s+(\d+) bytes stack", log)
    return {name: int(size) for name, size in found}


@pytest.fixture(scope="module")
def build(run, root, real_nvcc, tmp_path_factory):
    """build(driver, *flags) -> the output and the messages, made once."""

    @cache
    def once(driver, *flags):
        output = tmp_path_factory.mktemp("hungry") / ("out.o" if "-dc" in flags else "out.cubin")
        program = {"nvcc": real_nvcc, "shim": root / "bin/nvcc"}[driver]
        mode = [] if {"-dc", "-ptx"} & {*flags} else ["-cubin"]
        return output, run(program, *mode, *flags, SOURCE, "-o", output).stderr

    return once


@pytest.mark.parametrize("sm", MOST_WARPS)
@pytest.mark.thorough(every=2)
def test_waiting_kernels_stay_resident_and_recursion_fits(build, sm):
    flags = f"-arch=sm_{sm}", "-Xptxas=-v"
    (ours, log), (theirs, their_log) = build("shim", SOURCE_ONLY, *flags), build("nvcc", *flags)
    ours, theirs = registers(ours), registers(theirs)
    for name in WAITING:
        assert warps(ours[name], sm) >= warps(theirs[name], sm), name
    assert max(ours.values()) <= 64
    for name in ("recurses", FIBONACCI, WALK):
        assert frames(log)[name] <= frames(their_log)[name], name
    # Registers that cost no warp on this architecture are not taken away.
    assert (ours["waits_bounded"] > 32) == (sm != 90)


def test_a_kernel_that_only_counts_keeps_its_registers_unless_launched_cooperatively(build):
    plain, log = build("shim", SOURCE_ONLY, "-arch=sm_90", "-Xptxas=-v")
    assert registers(plain)["counts"] > 32 and "nvshim:" not in log
    cooperative, _ = build("shim", SOURCE_ONLY, "-arch=sm_90", "-DCOOPERATIVE", "-lineinfo")
    assert registers(cooperative)["counts"] <= 32


def test_ptx_for_an_early_gpu_stays_resident_on_a_later_one(build, nvcc, tmp_path):
    (tmp_path / "early.ptx").write_bytes(build("shim", "-arch=sm_75", "-ptx")[0].read_bytes())
    nvcc("-arch=sm_90", "-cubin", "early.ptx")
    assert all(registers(tmp_path / "early.cubin")[name] <= 32 for name in WAITING)


@pytest.mark.parametrize(
    "settings",
    [(SOURCE_ONLY, "-lineinfo"), ("--nvshim-frontend=ptx",), ("--nvshim-opt=0",)],
    ids=lambda settings: settings[0],
)
@pytest.mark.thorough(every=2)
def test_exported_functions_fit_wherever_nvccs_do(build, nvcc, tmp_path, settings):
    flags = "-arch=sm_90", "-rdc=true"
    cubin, log = build("shim", *settings, *flags)
    ours = Cubin(cubin.read_bytes()).functions
    theirs = Cubin(build("nvcc", *flags)[0].read_bytes()).functions
    for name in (DOT, FIBONACCI, WALK):
        assert ours[name].registers <= theirs[name].registers, name
        assert ours[name].frame <= theirs[name].frame, name
    # Another recipe is enough for these, and only a pinned front end is told of nvcc's PTX.
    assert "ptx" in settings[0] or not re.search("dot|fibonacci|more", log)
    assert ("uses nvcc's PTX for" in log) == ("frontend" in settings[0])
    (tmp_path / "caller.ptx").write_text(CALLER.format(name=DOT, registers=theirs[DOT].registers))
    nvcc(*flags, "-cubin", "caller.ptx")
    nvcc(*flags, "-dlink", "-cubin", "caller.cubin", cubin, "-o", "linked.cubin")
    linked = registers(tmp_path / "linked.cubin")
    assert linked["rows"] <= 64 and max(linked[name] for name in WAITING) <= 32


def test_what_a_pass_changed_is_limited_or_warned_of_but_never_replaced(build, tmp_path):
    (tmp_path / "mark").write_text('/^  ret /i call void asm sideeffect "pmevent 3;", ""()\n')
    settings = f"--nvshim-pass-command=sed -f {tmp_path}/mark", "--nvshim-frontend=ptx"
    output, log = build("shim", *settings, "-arch=sm_90", "-rdc=true", "-ptx")
    assert re.fullmatch(r"nvshim: warning: .* has \d+ registers against nvcc's \d+.*\n", log)
    assert all("pmevent 3" in f.text for f in ptx.parse(output.read_text()).functions.values())


@pytest.fixture
def lto_object(build):
    return build("shim", SOURCE_ONLY, "-arch=sm_90", "-dlto", "-dc")[0]


def test_a_link_time_build_is_held_to_nvccs(lto_object, shim, tmp_path):
    log = shim("-arch=sm_90", "-dlto", "-dlink", "-cubin", lto_object, "-o", "l.cubin").stderr
    linked = registers(tmp_path / "l.cubin")
    assert "nvshim:" not in log
    assert max(linked[name] for name in WAITING) <= 32 < linked["counts"]
    assert linked["rows"] <= 64
    ((code,),) = (part.code for part in container.read(lto_object))
    assert code.ir[0].nvcc_ir and fatbin.LTO_IR not in {each.kind for each in code.fatbin.entries}


def test_an_object_without_nvccs_ir_is_held_to_its_ordinary_code(
    lto_object, shim, tmp_path, monkeypatch
):
    ((code,),) = (part.code for part in container.read(lto_object))
    first_keys, dumps = ("fatbin", "source", "options", "frontend", "link_time", "size"), json.dumps
    monkeypatch.setattr(json, "dumps", lambda fields: dumps({k: fields[k] for k in first_keys}))
    record = ir_section.record(code.ir[0], code.fatbin.stored)
    monkeypatch.undo()
    old = elf_edit.with_sections(Elf(lto_object.read_bytes()), {ir_section.NAME: record})
    ((_, ir),) = ir_section.read(Elf(old).contents_of(ir_section.NAME))
    assert (ir.bitcode, ir.nvcc_ir) == (code.ir[0].bitcode, b"")
    (tmp_path / "old.o").write_bytes(old)
    log = shim("-arch=sm_90", "-dlto", "-dlink", "-cubin", "old.o", "-o", "l.cubin").stderr
    assert "uses its units' ordinary code" in log
    assert max(registers(tmp_path / "l.cubin")[name] for name in WAITING) <= 32


MUTUAL = """__device__ int even(int *, int);
__device__ int odd(int *p, int n) {
  int own[4];
  for (int i = 0; i < 4; i++) own[i] = p[i] * n;
  return n ? even(own, n - 1) + own[n & 3] : 0;
}
__device__ int even(int *p, int n) { return n ? odd(p, n - 1) * p[1] + odd(p, n / 2) : 1; }
__global__ void k(int *p) { p[0] = even(p, p[9]); }"""


def test_a_callees_new_body_does_not_cost_the_whole_unit(shim, tmp_path):
    (tmp_path / "a.cu").write_text(MUTUAL)
    assert shim("-arch=sm_90", "-dc", "a.cu").stderr == ""


ROWS = """extern "C" __global__ void k(double *o, const double *a, const double *b, int n, int *f) {
  double s[ROWS] = {};
  for (int i = 0; i < n; i++)
    for (int j = 0; j < ROWS; j++) s[j] += a[(threadIdx.x + j) * n + i] * b[i];
  if (!threadIdx.x) for (atomicAdd(f, 1); *(volatile unsigned *)f < gridDim.x;) {}
  __syncthreads();
  for (int j = 0; j < ROWS; j++) o[threadIdx.x * ROWS + j] = s[j];
}"""


def test_a_waiting_kernel_stays_resident_in_each_cubin_of_one_ptx(shim, nvcc, tmp_path):
    (tmp_path / "a.cu").write_text(ROWS)

    def resident(compiler):
        flags = "-DROWS=10", "-gencode=arch=compute_80,code=[sm_80,sm_120]", "-Xptxas=-v"
        log = compiler(*flags, "-fatbin", "a.cu").stderr
        return warps(int(re.search(r"sm_120.*?Used (\d+)", log, re.DOTALL)[1]), 120)

    assert resident(partial(shim, SOURCE_ONLY)) >= resident(nvcc) == 48


def test_shipped_ptx_stays_resident_on_a_smaller_later_gpu(shim, nvcc, tmp_path):
    (tmp_path / "a.cu").write_text(ROWS)

    def resident(compiler):
        compiler("-DROWS=12", "-arch=compute_75", "-ptx", "a.cu")
        nvcc("-arch=sm_86", "-cubin", "a.ptx")
        return warps(registers(tmp_path / "a.cubin")["k"], 86)

    assert resident(partial(shim, SOURCE_ONLY)) >= resident(nvcc) > 32


def test_no_register_limit_brings_a_dormant_setmaxnreg_to_life(shim, tmp_path):
    (tmp_path / "a.cu").write_text(
        """__global__ void k(double *o, const double *a, const double *b, int n) {
          if (MOVES) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
          double s = 0;
          for (int i = 0; i < n; i++) s += a[threadIdx.x * n + i] * b[i];
          o[threadIdx.x] = s;
        }"""
    )
    for moves in (0, 1):
        shim(SOURCE_ONLY, "-arch=sm_90a", f"-DMOVES={moves}", "-ptx", "a.cu")
        assert (".maxnreg" in (tmp_path / "a.ptx").read_text()) == (not moves)


RECURSES = """
__device__ int down(int n, int *p) { return n ? down(n - 1, p) * p[n] + p[n + 1] : 0; }
extern "C" __global__ void k(int *o, int n) {
#if LARGE
  int table[1024];
  for (int i = 0; i < 1024; i++) table[i] = o[i] * n;
  o[0] = down(n, table);
#else
  o[0] = down(n, o);
#endif
}"""


@pytest.mark.parametrize("is_large", [0, 1])
def test_a_link_time_build_with_recursion_is_silent_and_gets_its_stack(shim, tmp_path, is_large):
    (tmp_path / "a.cu").write_text(RECURSES)
    flags = "-arch=sm_90", "-dlto", "-Werror=all-warnings"
    shim(*flags, f"-DLARGE={is_large}", "-dc", "a.cu")
    log = shim(*flags, "-dlink", "-cubin", "a.o", "-o", "l.cubin").stderr
    (kernel,) = Cubin((tmp_path / "l.cubin").read_bytes()).kernels
    assert kernel.stack >= 4096 if is_large else log == ""


def test_alloca_has_as_much_room_as_under_nvcc(shim, nvcc, tmp_path):
    (tmp_path / "a.cu").write_text(
        """extern "C" __global__ void k(double *o, int n) {
          int *p = (int *)alloca(n * 4);
          for (int i = 0; i < n; i++) p[i] = sin(o[i]) + cos(o[i + 1]) + tanf(o[2 * i]);
          o[0] = p[n / 2];
        }"""
    )
    flags = "-arch=sm_90", "-cubin", "-Xptxas=-v", "a.cu"
    assert frames(shim(*flags).stderr)["k"] <= frames(nvcc(*flags).stderr)["k"]

"""What the lifter keeps, seen in the IR and in the PTX that comes back."""

import json
import re
import sys

import ptx_forms
import pytest
from ptx_route import HEADER, STRUCTURES, in_kernel, lifted, round_trip

from nvshim.formats.ptx import parse
from nvshim.frontend.compare import differences
from nvshim.support.errors import Unsupported


def assembly(ir):
    """The text and constraints of each statement."""
    return re.findall(r'asm (?:sideeffect )?"([^"]+)", "([^"]*)"', ir)


def test_handwritten_structures_behave_as_the_original(nvcc, on_gpu, tmp_path):
    result = round_trip(STRUCTURES)
    assert list(differences(parse(result), parse(STRUCTURES), relocatable=False)) == []
    for name, text in (("original", STRUCTURES), ("lifted", result)):
        (tmp_path / f"{name}.ptx").write_text(text)
        nvcc("-arch=sm_90", "-fatbin", f"{name}.ptx", "-o", name)
    parts = ["variables", "variables", "scopes", "table", "calls", "structures", "alias", "exit"]
    (tmp_path / "lines.json").write_text(json.dumps(parts))
    compared = on_gpu(sys.executable, ptx_forms.__file__, "lines.json", "original", "lifted")
    assert compared.stdout == "compared 8\n"


def test_llvm_s_own_ptx_lifts_again():
    once = round_trip(STRUCTURES)
    assert list(differences(parse(round_trip(once)), parse(once), relocatable=True)) == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "ld.shared.v2.f32 {%r1, %r2}, [%r3+8];",
            r"load <2 x float>, ptr addrspace\(3\) .*align 8",
        ),
        ("ld.global.nc.u16 %r1, [%rd1];", r"load i16, ptr addrspace\(1\) .*!invariant.load"),
        ("st.volatile.u8 [%rd1], %r1;", r"store volatile i8 \S+, ptr %\S+, align 1"),
        ("ld.acquire.gpu.b32 %r1, [%rd1];", r'load atomic i32.*syncscope\("device"\) acquire'),
        ("atom.global.max.u32 %r1, [%rd1], 1;", r"atomicrmw umax ptr addrspace\(1\)"),
        ("div.s32 %r1, %r2, %r3;", r"= sdiv i32"),
        ("min.f32 %r1, %r2, %r3;", r"@llvm\.minimumnum\.f32\("),
        ("mul.f32 %r1, %r2, %r3;", r"fmul contract float"),
        ("mul.rn.f32 %r1, %r2, %r3;", r"@llvm\.nvvm\.mul\.rn\.f\("),
        ("mov.u32 %r1, %ctaid.y;", r"@llvm\.nvvm\.read\.ptx\.sreg\.ctaid\.y\("),
    ],
)
def test_instructions_become_ir(line, expected):
    assert re.search(expected, lifted(in_kernel(line)))


@pytest.mark.parametrize(
    "line",
    [
        "ld.volatile.global.b32 %r1, [%rd1];",
        "ld.global.nc.b32 %r1, [%rd1];",
        "ld.relaxed.cta.global.b32 %r1, [%rd1];",
        "ld.acquire.sys.global.b32 %r1, [%rd1];",
        "ld.shared::cluster.b32 %r1, [%r2];",
        "st.release.cluster.global.b32 [%rd1], %r1;",
        "atom.acq_rel.cta.global.cas.b32 %r1, [%rd1], %r2, %r3;",
        "atom.global.add.u32 %r1, [%rd1], %r2;",
        "atom.sys.global.add.u32 %r1, [%rd1], %r2;",
        "atom.release.gpu.global.exch.b32 %r1, [%rd1], %r2;",
        "fence.sc.sys;",
        "membar.gl;",
        "barrier.sync 1, 64;",
        "shl.b32 %r1, %r2, %r3;",
        "div.u32 %r1, %r2, %r3;",
        "cvt.sat.f32.f32 %r1, %r2;",
        "add.rz.ftz.f32 %r1, %r2, %r3;",
    ],
)
def test_scopes_orderings_and_modes_come_back_unchanged(line):
    def opcodes(text):
        statements = parse(text).kernels[0].statements()
        found = (getattr(each, "opcode", "mov") for each in statements)
        return {each for each in found if not each.startswith(("mov", "cvt.u", "ld.param", "ret"))}

    original = in_kernel(line)
    assert opcodes(round_trip(original)) - {"st.global.b32"} == {line.split()[0].rstrip(";")}


def test_an_unknown_instruction_may_write_any_register_and_memory():
    ir = lifted(in_kernel("@!%p1 future.op::x.b32 {%r1, _}, [%rd1+4], %r2, %r1, 0f3F800000;"))
    text = "@!$4 future.op::x.b32 {$0, _}, [$5+4], $1, $0, 0f3F800000;"
    assert assembly(ir) == [(text, "=r,=r,0,1,b,l,~{memory}")]
    assert "asm sideeffect" in ir


def test_an_unknown_modifier_is_never_dropped():
    assert assembly(lifted(in_kernel("add.future.s32 %r1, %r2, 1;"))) == [
        ("add.future.s32 $0, $1, 1;", "=r,r")
    ]


def test_clocks_are_read_each_time_and_carries_stay_in_order():
    body = """mov.u32 %r2, %clock; mov.u32 %r3, %clock; add.cc.u32 %r4, %r2, %r3;
              add.cc.u32 %r4, %r2, %r3; addc.u32 %r1, 0, 0;"""
    found = re.findall(r"%clock|add\.cc|addc", round_trip(in_kernel(body)))
    assert found == ["%clock", "%clock", "add.cc", "add.cc", "addc"]


def test_wgmma_keeps_its_accumulators_between_fence_and_wait(nvcc, tmp_path):
    product = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r4, %r5, %r6, %r7}, %rd1, %rd1"
    body = f"""mov.b32 %r4, 0; mov.b32 %r5, 0; mov.b32 %r6, 0; mov.b32 %r7, 0;
        loop: wgmma.fence.sync.aligned; {product}, 1, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;
        wgmma.wait_group.sync.aligned 1; sub.u32 %r2, %r2, 1; setp.ne.u32 %p1, %r2, 0;
        @%p1 bra loop;
        wgmma.wait_group.sync.aligned 0; add.f32 %r1, %r4, %r7;"""
    results = [constraints.count("=") for _, constraints in assembly(lifted(in_kernel(body)))]
    assert results == [4, 4, 0, 4, 4]
    (tmp_path / "k.ptx").write_text(round_trip(in_kernel(body)))
    report = nvcc("-arch=sm_90a", "-cubin", "-Xptxas=-v", "k.ptx").stderr
    assert "registers" in report
    assert "wgmma" not in report  # ptxas says when it has to serialise them


def test_nounroll_stays_on_its_loop():
    loop = "st.volatile.u32 [%rd1], %r2; sub.u32 %r2, %r2, 1; setp.ne.u32 %p1, %r2, 0;"
    body = f'x: {loop} @%p1 bra x; y: .pragma "nounroll"; {loop} @%p1 bra y;'
    assert lifted(in_kernel(body)).count("!llvm.loop") == 1
    assert '.pragma "nounroll"' in round_trip(in_kernel(body))


def test_dynamic_shared_arrays_may_overlap():
    arrays = ".extern .shared .align 4 .b8 x[];\n.extern .shared .align 4 .b8 y[];\n"
    text = in_kernel("st.shared.u32 [x], 1; st.shared.u32 [y], 2; ld.shared.u32 %r1, [x];")
    assert "ld.shared" in round_trip(text.replace(HEADER, HEADER + arrays))


def test_texture_references_and_module_pragmas_survive(nvcc, tmp_path):
    text = in_kernel("tex.1d.v4.s32.s32 {%r1, %r4, %r5, %r6}, [image, {%r2}];")
    text = text.replace(HEADER, f'{HEADER}.pragma "nounroll";\n.global .texref image;\n')
    result = round_trip(text)
    assert parse(result).pragmas == ["nounroll"]
    assert "[image, {" in result
    (tmp_path / "k.ptx").write_text(result)
    nvcc("-arch=sm_90a", "-cubin", "k.ptx")


def test_an_indexed_kernel_parameter_is_not_copied():
    text = f"""{HEADER}.entry k(.param .align 4 .b8 s[64], .param .u64 i) {{ .reg .b64 a, b, c;
        ld.param.u64 b, [i]; mov.u64 a, s; add.u64 a, a, b; ld.param.u32 c, [a+4];
        st.global.u32 [b], c; }}"""
    result = round_trip(text)
    assert re.search(r"ld\.param\.b32\s+\S+ \[%rd", result)
    assert ".local" not in result
    assert "cvta" not in result


@pytest.mark.parametrize(
    "directives",
    [
        ".maxntid 256, 2, 1 .minnctapersm 3",
        ".reqntid 64 .maxnreg 40",
        ".explicitcluster",
        ".explicitcluster .reqnctapercluster 2, 1, 1",
        ".maxclusterrank 4",
    ],
)
def test_kernel_directives_survive(directives):
    text = f"{HEADER}.visible .entry k() {directives} {{ ret; }}"
    assert parse(round_trip(text)).kernels[0].directives == parse(text).kernels[0].directives


def test_lines_survive_with_their_inlining():
    body = """.loc 1 10 3
        .loc 2 20 5, function_name name, inlined_at 1 10 3
        st.volatile.u32 [%rd1], 1;"""
    tail = '.file 1 "/src/caf\\303\\251.cu"\n.file 2 "/inc/b.h"\n'
    text = in_kernel(body) + tail + ".section .debug_str {\nname: .b8 102,110,0\n}"
    ir = lifted(text, keep_lines=True)
    assert re.search(r"DILocation\(line: 20, column: 5, scope: !\d+, inlinedAt", ir)
    assert 'DISubprogram(name: "fn"' in ir
    assert r'filename: "caf\C3\A9.cu", directory: "/src"' in ir
    assert re.search(r"\.loc\s+\d 20 5", round_trip(text, keep_lines=True))
    assert "!dbg" not in lifted(text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (".entry k() .future 1 { ret; }", "the directive .future of k"),
        (".func (.reg .b32 a, .reg .b32 b) f() { ret; }", "f has several results"),
        (".global .u64 me = generic(me);", "me, which holds its own address"),
        (".global .u8 rows[2][2] = {{1}, {2, 3}};", "has a short row"),
        (".global .u8 big[2000000000] = {1};", "larger than 1 GiB"),
        (".extern .func f(.param .align 8 .b8 rest[]);", "variadic arguments"),
    ],
)
def test_what_llvm_cannot_write_is_refused(text, reason):
    with pytest.raises(Unsupported, match=reason):
        lifted(HEADER + text, relocatable=True)

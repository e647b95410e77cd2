"""The pass API, on IR written out here."""

import re

import pytest

from nvshim.analysis.selection import matches
from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.ir.model import Module
from nvshim.pipeline import optimize
from nvshim.support.errors import NvshimError

LIST_ACCESSES = (
    "for a in module.kernels[0].accesses():",
    "    print(a.kind, a.size, a.address_space.name, *['if'] * a.is_predicated)",
    "    a.call_before('on_access', a.address, a.size)",
)
EACH_ACCESS = ("for f in module.functions:", "  for a in f.accesses():")
HOOK = """
@total = addrspace(1) global i64 0
define void @on_access(ptr %address, i64 %size) {
  %old = atomicrmw add ptr addrspace(1) @total, i64 %size monotonic
  ret void
}
"""
TWO_KERNELS = """
define internal float @get(ptr readonly captures(none) %p) noinline memory(argmem: read) willreturn {
  %v = load float, ptr %p
  ret float %v
}
define ptx_kernel void @_Z3onePf(ptr readonly %p) memory(argmem: read) {
  %v = call float @get(ptr %p) memory(argmem: read)
  ret void
}
define ptx_kernel void @_Z3twoPf(ptr %p) {
  %v = call float @get(ptr %p)
  store float %v, ptr %p
  ret void
}
"""  # noqa: E501


def kernel(*lines):
    parameters = "ptr %p, ptr byval([4 x i32]) %value, i32 %n, i1 %c, float %x"
    body = "".join(f"  {line}\n" for line in lines)
    shared = "@s = internal addrspace(3) global [64 x i32] undef\n"
    return f"{shared}define ptx_kernel void @k({parameters}) {{\n{body}  ret void\n}}\n"


def asm(template, constraints, arguments, result="void"):
    return f'call {result} asm sideeffect "{template}", "{constraints}"({arguments})'


SHARED = "ptr addrspace(3) @s"
ACCESSES = {
    "load <3 x float>, ptr %p": ["load 12 GLOBAL"],
    "load i8, ptr %value": ["load 1 PARAM"],
    f"store {{ i64, i8 }} poison, ptr addrspacecast ({SHARED} to ptr)": ["store 16 SHARED"],
    "%a = alloca i16\n %b = select i1 %c, ptr %a, ptr null\n load i16, ptr %b": ["load 2 LOCAL"],
    "%d = alloca i16\n %e = select i1 %c, ptr %d, ptr %p\n load i16, ptr %e": ["load 2 GENERIC"],
    "cmpxchg ptr %p, i64 0, i64 1 monotonic monotonic": ["atomic 8 GLOBAL"],
    f"call void @llvm.memcpy(ptr %p, {SHARED}, i32 %n, i1 0)": [
        "load i32 %n SHARED",
        "store i32 %n GLOBAL",
    ],
    "call <4 x i16> @llvm.masked.load(ptr %p, <4 x i1> <i1 1,i1 1,i1 0,i1 1>, <4 x i16> poison)": [
        "load 4 GLOBAL",
        "load 2 GLOBAL",
    ],
    "call void @llvm.memset(ptr %p, i8 0, i64 40, i1 0)": ["store 40 GLOBAL"],
    f"call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16.p3({SHARED})": ["load 4 SHARED"],
    asm("ld.global.cs.v2.f64 {$0,$1}, [$2+16];", "=d,=d,l", "ptr %p", "{double, double}"): [
        "load 16 GLOBAL"
    ],
    asm("red.add.noftz.f16x2 [$0], $1;", "l,r", "ptr %p, i32 %n"): ["atomic 4 GLOBAL"],
    asm(
        "{ .reg .pred p; setp.ne.b32 p, $1, 0; @p st.shared.u8 [$0], 1; }", "r,r", "i32 8, i32 %n"
    ): ["store 1 SHARED if"],
    asm(
        "cp.async.cg.shared.global [$0], [$1], $2, $3;", "r,l,n,r", "i32 %n, ptr %p, i32 16, i32 %n"
    ): [
        "load i32 %n GLOBAL",
        "store 16 SHARED",
    ],
    asm("prefetch.global.L2 [$0];", "l", "ptr %p"): [],
}


def test_accesses_have_their_width_and_space(stages, pass_file, capsys):
    result = stages(kernel(*ACCESSES), pass_file(*LIST_ACCESSES), hooks=HOOK)
    expected = [line for lines in ACCESSES.values() for line in lines]
    output = capsys.readouterr()
    assert (output.out.splitlines(), output.err) == (expected, "")
    assert result["edit"].count("call void @on_access") == len(expected)
    assert re.search(r"getelementptr i8, ptr %\S+, i64 16", result["edit"])
    assert "on_access" not in result["hooks"]
    assert "atom." in optimize.emit_ptx(result["hooks"], CodeOptions("sm_90"), (8, 0))


@pytest.mark.parametrize(
    "template, cause",
    [
        ("{ .reg .u64 a; add.u64 a, $0, 8; st.u8 [a], 1; }", "its address is computed"),
        ("{ .reg .u32 a; suld.b.1d.b32.trap {a}, [$0, {a}]; }", "have no address"),
        ("st.u8 [$0], 1; }", "cannot be parsed"),
    ],
)
def test_an_access_that_cannot_be_decoded_warns(stages, pass_file, capsys, template, cause):
    stages(kernel(asm(template, "l", "ptr %p")), pass_file(*LIST_ACCESSES))
    output = capsys.readouterr()
    assert output.out == "" and "warning" in output.err and cause in output.err


def test_arguments_are_converted(stages, pass_file):
    hook = "define void @h(i64 %a, double %b, i8 %c, float %d, ptr %e, i64 %f) {\n ret void\n}"
    path = pass_file(
        "k = module.kernels[0]; p, _, n, c, x = k.parameters",
        "k.instructions()[0].call_before('h', n, x, c, 0.1, 'a \"b\"\\n', p)",
    )
    text = stages(kernel(), path, hooks=hook)["edit"]
    assert re.findall(r"= (\w+) \w+ \S+ to", text) == [
        "sext",
        "fpext",
        "zext",
        "fptrunc",
        "ptrtoint",
    ]
    assert r'c"a \22b\22\0A\00"' in text


def test_instructions_can_be_replaced_and_erased(stages, pass_file):
    path = pass_file(
        "divide, store, dead, _ = module.kernels[0].instructions()",
        "divide.replace(divide.call_before('llvm.nvvm.div.approx.f', *divide.operands, result='float'))",  # noqa: E501
        "store.set_operand(1, module.add_global('last', 'float'))",
        "dead.erase()",
        "module.kernels[0].attributes.set_string('nvvm.maxnreg', '48')",
    )
    ir = kernel("%q = fdiv float %x, 3.0", "store float %q, ptr %p", "store i32 7, ptr %p")
    ptx = optimize.emit_ptx(stages(ir, path)["edit"], CodeOptions("sm_90"), (8, 0))
    assert "div.approx" in ptx and "div.rn" not in ptx and ".maxnreg 48" in ptx
    assert re.findall(r"\bst\.global\S*\s+\[(\w+)\]", ptx) == ["last"]


def test_text_and_llvmlite_are_ways_out(stages, pass_file):
    path = pass_file(
        "copy = module.to_llvmlite()",
        "copy.get_function('k').name = 'renamed'",
        "module.text = str(copy)",
        "assert module.kernels[0].symbol == 'renamed'",
    )
    assert "@renamed(" in stages(kernel(), path)["edit"]


def test_false_attributes_are_dropped_from_callers_too(stages, pass_file):
    path = pass_file(*EACH_ACCESS, "    a.call_before('on_access', a.address, 4)")
    text = stages(TWO_KERNELS, path, hooks=HOOK)["edit"]
    assert not re.search(r"memory\(|readonly|captures|willreturn", text)


def test_passes_do_not_see_earlier_instrumentation(stages, pass_file, capsys):
    path = pass_file("print(len(module.kernels[0].instructions()))", *LIST_ACCESSES)
    stages(kernel(f"load i32, {SHARED}"), path, path, hooks=HOOK)
    assert capsys.readouterr().out == "2\nload 4 SHARED\n" * 2


def test_a_pattern_leaves_other_kernels_and_their_callees_alone(stages, pass_file):
    path = pass_file(*EACH_ACCESS, "    a.call_before('on_access', a.address, 4)")
    module = Module.parse(stages(TWO_KERNELS, path, hooks=HOOK, kernel=("one",))["edit"])
    hooked = [function for function in module.definitions if "@on_access" in function.references()]
    assert [function.reference for function in hooked] == [
        *module.functions["_Z3onePf"].references()
    ]
    assert module.functions["_Z3twoPf"].references() == {"@get"}


@pytest.mark.parametrize(
    "pattern, expected",
    [
        *[(name, True) for name in ("k", "a::k", "k<int>", "a::k<*>", "*int*", "_ZN1a1kIiEEvPT_")],
        *[(name, False) for name in ("a", "int", "kk", "k<float>", "[")],
        ("void a::k<int>(int*)", True),
    ],
)
def test_patterns_match_whole_names(pattern, expected):
    assert matches((pattern,), "_ZN1a1kIiEEvPT_") == expected


@pytest.mark.parametrize("relocatable, linkage", [(False, "internal"), (True, "weak")])
def test_units_share_hook_variables_only_when_relocatable(stages, pass_file, relocatable, linkage):
    options = {"relocatable": relocatable}
    result = stages(
        kernel("load i8, ptr %p"), pass_file(*LIST_ACCESSES), hooks=HOOK, options=options
    )
    assert Module.parse(result["hooks"]).globals["total"].linkage == linkage


def test_hooks_may_be_bitcode(stages, pass_file, tmp_path):
    (tmp_path / "h.bc").write_bytes(llvm.to_bitcode(HOOK))
    ir = kernel("load i8, ptr %p")
    assert (
        "atomicrmw" in stages(ir, pass_file(*LIST_ACCESSES), link_ir=(tmp_path / "h.bc",))["hooks"]
    )


@pytest.mark.parametrize(
    "line, message",
    [
        ("1 / 0", r'(?s)pass edit failed.*edit.py", line 5, in edit.*ZeroDivisionError'),
        ("raise SystemExit(0)", "SystemExit"),
        ("load.erase()", "pass edit failed: invalid LLVM IR(?s:.*)undefined value '%v'"),
        ("load.call_before('on_access', load.value, 1)", "(?s)pass edit failed.*does not dominate"),
        ("load.call_before('on_access', 1)", "takes 2 arguments, and was given 1"),
        ("load.call_before('on_access', None, 'text')", "cannot pass the string"),
        ("load.call_before('on_access', None, 2**64)", "does not fit in i64"),
        ("load.call_before('missing')", "calls missing, but no link-ir file defines it"),
        ("load.call_before('mangled')", 'must be declared extern "C"'),
        ("module.result_buffer('../x', 8)", "identifier"),
        ("module.result_buffer('x', 2**40)", "a buffer holds"),
        ("module.result_buffer('x', 8); module.result_buffer('x', 9)", "another size"),
        ("load.erase(); load.erase(); load.call_after('on_access', None, 1)", "was erased"),
        ("if", "SyntaxError"),
    ],
)
def test_a_bad_pass_is_named_with_its_cause(stages, pass_file, line, message):
    path = pass_file("load = module.kernels[0].instructions()[0]", line)
    ir = kernel("%v = load i8, ptr %p", "store i8 %v, ptr %p")
    with pytest.raises(NvshimError, match=message) as caught:
        stages(ir, path, hooks=HOOK + "define void @_Z7mangledv() {\n ret void\n}")
    assert "nvshim.passes" not in str(caught.value)


def test_passes_are_found_by_entry_point_and_by_function(stages, pass_file, tmp_path, monkeypatch):
    path = pass_file("pass")
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[nvshim.passes]\nmine = edit:edit")
    monkeypatch.syspath_prepend(tmp_path)
    assert list(stages(kernel(), "mine")) == list(stages(kernel(), f"{path}:edit")) == ["edit"]
    with pytest.raises(NvshimError, match=r"one of count, fpcheck, .*mine"):
        stages(kernel(), "mien")
    with pytest.raises(NvshimError, match="no function other"):
        stages(kernel(), f"{path}:other")

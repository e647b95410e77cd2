"""`nvshim transforms` and `nvshim opt`, as a user calls them."""

import json

import pytest

from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.pipeline import by_hand, lists

BY_HAND = r"""; Größe
@0 = addrspace(1) constant [2 x i8] c"\DF\00"
define ptx_kernel void @k(ptr %0, i32 %1) noinline optnone {
	%3 = load i64, ptr %0   ; no alignment is stated
	br label %4
4:
      %5 = phi i32 [0,%2],[%7,%4]
      %6 = getelementptr float, ptr %0, i32 %5
      store float 1.0,
            ptr %6
      %7 = add i32 %5, 1
      %8 = icmp slt i32 %7, %1
      br i1 %8, label %4, label %9
9: ret void }"""
OPTIONS = CodeOptions("sm_90")


def test_the_list_has_each_switch_once_and_in_order(nvshim):
    names = [*dict.fromkeys(each.name for each in lists.EVERY_STEP if not each.required)]
    assert [line.split()[0] for line in nvshim("transforms").stdout.splitlines()] == names
    every = json.loads(nvshim("transforms", "--all", "--json").stdout)
    steps = (*lists.EVERY_STEP, *lists.LIFTED.steps, *lists.BY_LEVEL[1].steps)
    assert {each["name"] for each in every} >= {each.name for each in steps}
    assert [each["name"] for each in every if not each["required"]] == names
    assert {each["name"]: each["stage"] for each in every}["vectorize"] == "codegen"
    assert "\n\nLegal because " in nvshim("transforms", "vectorize").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
def test_any_editors_file_reads_alike(encoding):
    saved = BY_HAND.replace("\n", "\r\n").encode(encoding)
    assert by_hand.read(saved, "k.ll", OPTIONS) == by_hand.read(BY_HAND.encode(), "k.ll", OPTIONS)


def test_bitcode_is_read():
    assert "define ptx_kernel void @k(" in by_hand.read(llvm.to_bitcode(BY_HAND), "k.ll", OPTIONS)


def test_numbered_values_from_standard_input_are_transformed(nvshim, tmp_path):
    result = nvshim("opt", "--transform=unroll-partial", "-", "-o", "a b.ll", stdin=BY_HAND)
    assert (result.stdout, result.stderr) == ("", "")
    llvm.verify(text := (tmp_path / "a b.ll").read_text())
    assert text.count("store float") > 4


def test_a_dumps_options_hold_unless_they_are_given(nvshim, tmp_path):
    (tmp_path / "k.ll").write_text(BY_HAND)
    options = {"arch": "sm_80", "ptxas_options": ["-O3"], "debug": True, "opt": 3}
    (tmp_path / "unit.json").write_text(json.dumps({"version": 1, "options": options}))
    assert ".target sm_80" in nvshim("opt", "--transform=llvm-lower,l2-hints", "k.ll").stdout
    assert ".target sm_86" in nvshim("opt", "--transform=l2-hints", "--arch=sm_86", "k.ll").stdout


@pytest.mark.parametrize(
    ("names", "text", "message"),
    [
        ("vectorise", BY_HAND, "did you mean 'vectorize'?"),
        ("vectorize", None, "k.ll: No such file"),
        ("vectorize", BY_HAND.replace("add i32", "add i64"), "k.ll:11:"),
        ("vectorize", 'target triple = "x86_64-pc-linux-gnu"', "is for x86_64"),
        ("l2-hints,vectorize", BY_HAND, "name it before l2-hints"),
        ("llvm-select", "@a = global i32 0\n@b = alias i32, ptr @a", "LLVM ERROR"),
    ],
    ids=["name", "missing", "invalid", "host", "order", "abort"],
)
def test_a_fault_is_one_error(nvshim, tmp_path, names, text, message):
    if text:
        (tmp_path / "k.ll").write_text(text)
    result = nvshim("opt", f"--transform={names}", "k.ll", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("nvshim: error: ")
    assert message in result.stderr


def test_a_source_or_an_object_is_told_where_its_ir_is(nvshim):
    result = nvshim("opt", "--transform=prefetch", "k.o", check=False)
    assert result.returncode == 1 and "k.o is not IR; --dump-ir writes" in result.stderr

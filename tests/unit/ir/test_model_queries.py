"""What the model tells of instructions and functions, which no name or string may sway."""

import pytest

from nvshim.ir import llvm
from nvshim.ir.builder import Builder
from nvshim.ir.line import Line
from nvshim.ir.model import Module
from nvshim.ir.types import I32

MISLEADING = """
define i32 @f(ptr %volatile, i32 %store) {
entry:
  %"a load ptr addrspace(3)" = add nsw i32 %store, 1
  %asm = call i32 @"g asm load"(ptr @llvm.umin.table)
  call void asm "store @g( !llvm.loop ptrtoint ptr", ""()
  %least = call i32 @llvm.umin.i32(i32 %asm, i32 1), !note !0
  ret i32 %least
}
@llvm.umin.table = global i32 0
declare i32 @"g asm load"(ptr)
!0 = !{}
"""


@pytest.fixture
def function():
    return Module.parse(MISLEADING).functions["f"]


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("%nsw = add i32 %nuw, 1", ()),
        ("%x = add nuw nsw i32 %a, 1", ("nuw", "nsw")),
        ("%x = load %volatile, ptr %atomic, align 4", ()),
        ('%" volatile " = load i32, ptr %" atomic ", align 4', ()),
        ("store volatile <2 x i32> %v, ptr %p, align 8", ("volatile",)),
        ("%x = fcmp nnan olt float %a, %b", ("nnan", "olt")),
        ("%x = getelementptr inbounds nuw [4 x i8], ptr %p, i64 1", ("inbounds", "nuw")),
        ('fence syncscope("block") seq_cst', ('syncscope("block")', "seq_cst")),
    ],
)
def test_flags(text, flags):
    assert Line(text).flags == flags


def test_alignment_is_the_accesss_own():
    line = Line('%x = load i32, ptr %"p, align 64", align 4, !align !0')
    assert line.alignment == 4
    line.alignment = 16
    assert line.text == '%x = load i32, ptr %"p, align 64", align 16, !align !0'


def test_an_expression_has_other_values_and_fewer_flags():
    line = Line("%x = add nuw nsw i32 %nsw, %nsw.1, !dbg !3")
    assert line.expression({"%nsw": "%y"}, without=["nsw"]) == "add nuw i32 %y, %nsw.1"


@pytest.mark.parametrize("kind", ["i32", "[2 x i32]", "{ i32, [2 x i8] }", "nnan float"])
def test_a_phis_ways_are_read_and_replaced(kind):
    line = Line(f'%" [ x" = phi {kind} [ %a, %"b, c ]" ], [ poison, %d ], !dbg !3')
    assert [(value.text, label) for value, label in line.incoming] == [
        ("%a", '%"b, c ]"'),
        ("poison", "%d"),
    ]
    line.incoming = line.incoming[1:]
    assert line.text == f'%" [ x" = phi {kind} [ poison, %d ], !dbg !3'


def test_a_label_in_a_name_is_no_successor():
    assert Line('br i1 %"label %x", label %a, label %b').successors == ["%a", "%b"]
    assert Line('%"label %x" = add i32 1, 2').successors == []


def test_searches_find_instructions_and_not_words(function):
    llvm.verify(MISLEADING)
    assert function.find("load", "store") == []
    assert [each.result for each in function.calls("llvm.umin.")] == ["%least"]
    assert [each.result for each in function.assembly()] == [None]
    assert function.with_metadata("llvm.loop") == []
    assert [each.result for each in function.with_metadata("note")] == ["%least"]
    assert not function.uses_space(3)
    assert function.references() == {'@"g asm load"', "@llvm.umin.table", "@llvm.umin.i32"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda first: first.erase(),
        lambda first: first.drop_flags("nsw"),
        lambda first: first.move_before(first.block.terminator),
        lambda first: first.insert_after("%new = load i32, ptr %volatile"),
        lambda first: first.function.branch_before(first, "true"),
        lambda first: setattr(first.function, "body", "  ret i32 0\n"),
    ],
    ids=["erase", "flags", "move", "insert", "split", "body"],
)
def test_an_analysis_is_shared_until_an_edit(function, edit):
    def texts(function):
        return [each.text for each in function.instructions()]

    before = function.get(texts)
    assert function.get(texts) is before
    edit(function.start)
    assert function.get(texts) == texts(function) != before
    assert len(function.find("load")) == sum(text.startswith("%new") for text in texts(function))


def test_a_builder_gives_fresh_names_declarations_and_the_placesLine():
    module = Module.parse("define i32 @f(i32 %new.4) {\nentry:\n  ret i32 0, !dbg !7\n}")
    function = module.functions["f"]
    build = Builder(function.start, "new")
    own = build.call("llvm.nvvm.activemask", I32)
    build.call("llvm.nvvm.bar.warp.sync", "void", own.named(build(f"add {own}, 1")))
    assert [each.text for each in function.instructions()][:-1] == [
        "%new.5 = call i32 @llvm.nvvm.activemask(), !dbg !7",
        "%new.6 = add i32 %new.5, 1, !dbg !7",
        "call void @llvm.nvvm.bar.warp.sync(i32 %new.6), !dbg !7",
    ]
    assert module.functions["llvm.nvvm.bar.warp.sync"].is_declaration


def test_the_list_of_kept_variables_follows_them():
    used = '@llvm.compiler.used = appending global [1 x ptr] [ptr @a], section "llvm.metadata"'
    module = Module.parse(f"@a = global i32 0\n{used}\n@b = global i32 0")
    module.keep(["@b"])
    assert list(module.globals) == ["a", "b", "llvm.compiler.used"]

"""Reading PTX and SASS as rows, and what the page works out from those."""

import pytest

from nvshim.device import listing
from nvshim.device.lines import Lines
from nvshim.device.listing import Row
from nvshim.support.demangle import full_name
from nvshim.view import colours, diff, graph, names, placing, sass
from nvshim.view.flow import Blocks, loops_of
from nvshim.view.mix import kind_of

PTX = """\
.version 8.0
.target sm_90
.address_size 64
.extern .func report();
.visible .entry k(
\t.param .u32 n
)
{
\t.reg .b32 %r<3>;
\t.loc\t1 4 3
\tld.param.u32 \t%r1, [n];
$L__BB0_1:
\t.loc\t1 5 9
\t.loc\t2 20 1, function_name $L__info_string0, inlined_at 1 5 9
\t{ .reg .pred p; WAIT: mbarrier.test_wait.shared::cta.b64 p, [%r1], %r2; @!p bra WAIT; }
\t.loc\t1 6 3
\tcall.uni
\treport,
\t(
\t);
$L_brx_0: .branchtargets
\t$L__BB0_1,
\t$L__BB0_2;
\tbrx.idx \t%r1, $L_brx_0;
$L__BB0_2:
\t.loc\t1 0 0
\tret;
}
\t.file\t1 "/src/caf\\303\\251.cu"
\t.file\t2 "/usr/include/wait.h"
"""
SASS = """\
        .type           k,@function
k:
\t//## File ".nv_debug_ptx_txt", line 11
        /*0000*/                   LDC R1, c[0x0][0x28] ;
.L_x_1:
        /*0010*/                   LDG.E R2, desc[UR4][R2.64] ;
.L_x_0:
\t//## File ".nv_debug_ptx_txt", line 15
        /*0020*/                   FFMA R0, R2, R2, R0 ;
        /*0030*/                   BRA P1, `(.L_x_0) ;
        /*0040*/               @P1 EXIT ;
        /*0050*/              @!P0 BRA `(.L_x_1) ;
        /*0060*/                   EXIT ;
.L_x_2:
        /*0070*/                   BRA `(.L_x_2);
        /*0080*/                   NOP;
.L_x_3:
"""
SOURCE = "/src/café.cu"


def test_ptx_rows_have_opcodes_branches_and_inlined_places():
    rows = listing.of_ptx(PTX)["k"]
    assert [(row.opcode.partition(".")[0], row.place) for row in rows if row.opcode] == [
        ("ld", ((SOURCE, 4),)),
        ("mbarrier", (("/usr/include/wait.h", 20), (SOURCE, 5))),
        ("call", ((SOURCE, 6),)),
        ("brx", ((SOURCE, 6),)),
        ("ret", ()),
    ]
    assert not any(".loc" in row.text for row in rows)
    assert [(each.depth, each.mix) for each in loops_of("k", rows)] == [
        (1, {"sync": 1, "branch": 2})
    ]


def test_lines_keep_the_users_frames_and_survive_json():
    lines = Lines()
    lines.add_text("a.ptx", PTX)
    lines.finish(["/dev/zero"])
    again = Lines.from_json(lines.as_json())
    (places,) = again.functions["k"].values()
    assert places[1] == ((SOURCE, 5),) and again.sources == {}


@pytest.mark.parametrize("data", [b"[]", b"{", b'{"version": 2}', b'{"version": 1, "files": [3]}'])
def test_damaged_lines_are_refused(data):
    with pytest.raises(ValueError):
        Lines.from_json(data)


def test_sass_loses_its_padding_and_gives_nested_loops():
    rows = sass.parse(SASS)["k"]
    assert [row.ptx_line for row in rows if row.opcode] == [11, 11, 15, 15, 15, 15, 15]
    assert [(each.depth, each.mix) for each in loops_of("k", rows)] == [
        (1, {"global": 1, "branch": 2}),
        (2, {"fp32": 1, "branch": 1}),
    ]


def test_a_real_endless_loop_is_no_padding():
    text = SASS.replace("EXIT ;\n.L_x_2", "NOP ;\n.L_x_2")
    assert len(loops_of("k", sass.parse(text)["k"])) == 3


@pytest.mark.parametrize(
    "text, kind",
    [
        ("HFMA2.MMA R5, -RZ, RZ, 0, 0", "move"),
        ("HFMA2 R5, R1, R2, R3", "half"),
        ("IMAD.MOV.U32", "move"),
        ("UIADD3", "integer"),
        ("ULDC.64", "constant"),
        ("HMMA.16816.F32", "tensor"),
        ("ld.shared::cta.f32", "shared"),
        ("cp.async.cg.shared.global", "global"),
        ("fma.rn.f64", "fp64"),
        ("cvt.s64.s32", "integer"),
    ],
)
def test_kinds_of_work(text, kind):
    assert kind_of(Row(text, text.split()[0])) == kind


def same_rows(language, old, new):
    runs = diff.unchanged(old.split("|"), new.split("|"), language)
    return [at for _, start, size in runs for at in range(start, start + size)]


@pytest.mark.parametrize(
    "language, old, new",
    [
        (
            "ir",
            "a:|%1 = load i8, ptr %p, !tbaa !4|br label %a",
            "7:|%x = load i8, ptr %q, !tbaa !9|br label %7",
        ),
        (
            "ptx",
            ".reg .b32 %r<9>;|ld.f32 %f1, [%rd2];|bra $L__BB0_1;",
            ".reg .b32 %r<7>;|ld.b32 %r7, [%rd1];|bra $L__BB3_4;",
        ),
        (
            "sass",
            "/*0010*/ MOV R1, R2.reuse|/*0020*/ @P0 BRA `(.L_x_1)|NOP",
            "/*0a10*/ MOV R7, R9|/*0a20*/ @P3 BRA `(.L_x_12)|NOP",
        ),
    ],
)
def test_diffs_ignore_renumbering(language, old, new):
    assert same_rows(language, old, new) == [0, 1, 2]


def test_diffs_see_constants_register_classes_and_swapped_operands():
    assert same_rows("ptx", "add.s32 %r1, %r2, 4;|ret;", "add.s32 %r1, %r2, 8;|ret;") == [1]
    assert same_rows("ptx", "mov.u32 %r1, %tid.x;|ret;", "mov.u32 %r1, %tid.y;|ret;") == [1]
    assert same_rows("sass", "MOV R1, R2|EXIT", "MOV R1, UR2|EXIT") == [1]
    start = "define i8 @f(i8 %a, i8 %b) {|"
    assert same_rows("ir", f"{start}%c = sub i8 %a, %b", f"{start}%c = sub i8 %b, %a") == [0]


def test_rows_take_the_lines_of_the_nearest_version():
    def places(*numbers):
        return [(("k.cu", each),) for each in numbers]

    lines = Lines({"f": {tuple("abcde"): places(1, 2, 3, 4, 5), tuple("xyz"): places(7, 8, 9)}})
    rows = [Row(each, each) for each in "abQde"]
    assert placing.place_rows("f$2", rows, lines) == pytest.approx(0.8)
    assert [row.place for row in rows] == places(1, 2, 3, 4, 5)
    placing.place_rows("f", strangers := [Row(each, each) for each in "mno"], lines)
    assert not any(row.place for row in strangers)


def chain(count, exit_from_each=False):
    ways = ("end",) * exit_from_each
    rows = [Row("", "br", label=str(at), targets=ways, falls_through=True) for at in range(count)]
    return [*rows, Row("", "ret", label="end", targets=())]


def test_graphs_run_downwards_without_overlap():
    rows = sass.parse(SASS)["k"]
    drawn = graph.of_function(rows)
    assert len({each[:2] for each in drawn["blocks"]}) == len(Blocks(rows).order) == 6
    rises = [(a, b) for a, b, _ in drawn["edges"] if drawn["blocks"][b][1] <= drawn["blocks"][a][1]]
    assert rises == [(2, 2), (4, 1)]


def test_graphs_have_limits():
    assert len(graph.of_function(chain(graph.MOST_BLOCKS - 1))["blocks"]) == graph.MOST_BLOCKS
    assert graph.of_function(chain(graph.MOST_BLOCKS)) is None
    assert graph.of_function(chain(300, exit_from_each=True)) is None


@pytest.mark.parametrize(
    "language, text",
    [
        ("ir", "  %x = fadd float %y, 0x3FF0000000000000"),
        ("ptx", "  @%p1 ld.shared::cta.f32 %f1, [a+4]; // é"),
        ("sass", "/*0010*/ @!P0 FMUL.FTZ R1, R2, 1.5e-07"),
        ("cuda", 'int a = 1; /* two\nlines */ "😀"\n\n#define B \\\n 2'),
    ],
)
def test_colours_cover_each_character(language, text):
    spans = colours.of_text(text, language)
    assert [sum(each[1::2]) for each in spans] == list(map(len, text.split("\n")))
    assert len(set(spans[0][::2])) > 2
    assert language == "cuda" or colours.of_row(text, language) == spans[0]


def test_names():
    assert names.short_name("void a::k<void (*)(int)>(void (*)(int))") == "a::k<void (*)(int)>"
    symbol = f"_Z1kI{'1AI' * 300}i{'E' * 300}Evv"
    assert full_name(symbol).startswith("void k<A<A<")
    shown = names.abridged(full_name(symbol))
    assert len(shown) <= 200 and "A<...>" in shown and shown.endswith(">()")

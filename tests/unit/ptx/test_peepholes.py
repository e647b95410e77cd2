"""The listing of PTX, and the peepholes and their switches, on PTX spaced as LLVM spaces it."""

from pathlib import Path

import pytest

from nvshim.backend import entries
from nvshim.backend.peepholes.l2_hints import l2_hints
from nvshim.backend.peepholes.pool_literals import pool_literals
from nvshim.backend.peepholes.predicated_add import predicated_add
from nvshim.config.unit import CodeOptions
from nvshim.formats.ptx.listing import Listing

OPTIONS = CodeOptions("sm_90")
HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
CHOICE = "selp.b32 \t%r2, -1, 0, %p1;"
COUNT = [CHOICE, "add.s32 \t%r3, %r1, %r2;"]
DOUBLES = [f"add.f64 \t%rd1, %rd1, 0d3FF000000000000{last};" for last in "0123456"]
CUBE = [
    "mov.u32 \t%r1, %tid.x;",
    "mov.u32 \t%r2, %tid.z;",
    "mul.wide.u32 \t%rd1, %r1, %r2;",
    "ld.global.nc.v2.b32 \t{%r3, %r4}, [%rd1+-8];",
]


def kernel(name, lines):
    return f".visible .entry {name}()\n{{\n" + "".join(f"\t{each}\n" for each in lines) + "}\n"


def everywhere(peephole, text):
    return peephole(text, OPTIONS, lambda _: True, lambda *_: None)


def test_only_scan_sees_labels_guards_and_packed_statements():
    lines = ["st.b8 \t[%rd1+4], {%r1, %r2};", "@%p1 st.b16 [a], 0;", "{ st.b32 [b], 0; }", "L:"]
    listing = Listing(kernel("st", lines))
    (store,) = listing.find("st.")
    assert (store.operands, store.address) == (["[%rd1+4]", "{%r1, %r2}"], ("%rd1", "+4"))
    sites = list(listing.scan("st."))
    assert [each.opcode or each.label for each in sites] == ["st.b8", "st.b16", "st.b32", "L"]
    assert listing.edited((each, "x") for each in sites) == kernel("st", ["x", "x", "{ x }", "x"])


@pytest.mark.parametrize(
    ("peephole", "lines"), [(predicated_add, COUNT), (pool_literals, DOUBLES), (l2_hints, CUBE)]
)
def test_a_peephole_asks_and_remarks_once_for_each_function(peephole, lines):
    located = [".loc\t1 12 3", *lines, *lines]
    on, idle, off = kernel("on", located), kernel("idle", ["ret;"]), kernel("off", located)
    text = HEADER + on + idle + off + '\t.file\t1 "a.cu"\n'
    asked, remarks = [], []
    result = peephole(
        text, OPTIONS, lambda name: asked.append(name) or name == "on", lambda *r: remarks.append(r)
    )
    assert asked == ["on", "off"]
    assert on not in result and idle + off in result
    ((name, _, places),) = remarks
    assert name == "on" and set(places) == {(str(Path("a.cu").absolute()), 12)}
    assert peephole(text, OPTIONS, lambda _: False, pytest.fail) == text


@pytest.mark.parametrize(
    ("addition", "start"), [("%r1, %r2", "%r1"), ("%r2, %r1", "%r1"), ("%r1, %r22", None)]
)
def test_only_the_addition_of_the_choice_is_predicated(addition, start):
    text = kernel("k", [CHOICE, f"add.s32 \t%r3, {addition};"])
    predicated = kernel("k", [CHOICE, f"mov.b32 \t%r3, {start};", "@%p1 add.s32 \t%r3, %r3, -1;"])
    assert everywhere(predicated_add, text) == (predicated if start else text)


def test_literals_are_pooled_once_and_keep_their_bits():
    text = everywhere(pool_literals, HEADER + kernel("k", DOUBLES))
    assert "{" + ", ".join(f"0x3FF000000000000{last}" for last in "123456") + "}" in text
    assert text.count("0d3FF") == 1
    assert everywhere(pool_literals, text + kernel("more", DOUBLES)).count(".const .align") == 1


def test_only_llvms_blocks_are_kept_rolled():
    text = entries.without_unrolling("$L__BB0_1:\n\tbra $L__BB0_1;\n$L__tmp1:\n")
    assert text == '$L__BB0_1:\n\t.pragma "nounroll";\n\tbra $L__BB0_1;\n$L__tmp1:\n'

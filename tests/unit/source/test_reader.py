"""Reading and pruning the lowered C."""

import re

import pytest

from nvshim.frontend.lowered_c.reader import Kind, reachable, read_items
from nvshim.support.errors import Unsupported

LOWERED = """\
# 3 "a b.cu"
enum Colour {RED,
BLUE};
#pragma pack(2)
struct Used { char brace; int (*callback)(int);};
#pragma pack()
struct Unused {int i;};
# 9 "system.h" 3
typedef int (*Callback)(struct Used *);
#if !defined(__CUDABE__)
 __device_builtin__ ___device__(extern  __no_sc__) __attribute__((__nothrow__)) float sqrtf(float);
#endif
static  __device__  __var_used__ const char text[4] = "};{";
static  __device__  __var_used__ __T7 noise;
__asm__(".align 2");
# 20 "a b.cu"
__launch_bounds__(64) __global__ __var_used__ void k(
Callback f){
# 21 "a b.cu"
{ f(0); sqrtf(BLUE + '}' + "Unused"[0]);
}}
"""


def test_items_are_named_and_placed():
    items = read_items(LOWERED)
    assert [(item.kind, item.name) for item in items] == [
        (Kind.TAG, "Colour"),
        (Kind.TAG, "Used"),
        (Kind.TAG, "Unused"),
        (Kind.TYPEDEF, "Callback"),
        (Kind.PROTOTYPE, "sqrtf"),
        (Kind.VARIABLE, "text"),
        (Kind.FUNCTION, "k"),
    ]
    assert [item.name for item in items if item.pack] == ["Used"]
    assert [(file, line) for file, line, _ in items[-1].lines()][1:3] == [("a b.cu", 21)] * 2


def test_a_function_ends_at_its_brace_whatever_its_head_holds():
    text = """int (*row(void *this))[4]{ return this; }
__asm__(".align 2");
int f(int a,
# 2 "n = 1/a.cu"
int b){ return a; }
int table[2] = {1, 2};
"""
    assert [(item.kind, item.name, item.text[-1]) for item in read_items(text)] == [
        (Kind.FUNCTION, "row", "}"),
        (Kind.FUNCTION, "f", "}"),
        (Kind.VARIABLE, "table", ";"),
    ]


def test_pruning_follows_names_but_not_strings():
    kept = reachable(read_items(LOWERED), ["k"])
    assert [item.name for item in kept] == ["Colour", "Used", "Callback", "sqrtf", "k"]


@pytest.mark.parametrize("text", ["#define X 1\n", "void f(void){{}", "int i", "42;"])
def test_unknown_text_is_refused(text):
    with pytest.raises(Unsupported, match="the lowered C"):
        read_items(text)


def test_no_pattern_repeats_a_group_possessively(root):
    """Debian 12's Python 3.11.2 gets those wrong, and the reader then lost whole kernels."""
    sources = (root / "nvshim").rglob("*.py")
    code = (line.partition("# ")[0] for each in sources for line in each.read_text().splitlines())
    assert [line for line in code if re.search(r"(?<!\\)\)[*+?]\+", line)] == []

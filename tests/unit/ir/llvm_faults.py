"""For each workaround, IR that LLVM gets wrong, and how to tell from the code that it is right."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Fault(NamedTuple):
    workaround: str
    shape: str
    ir: str
    is_right: Callable[[str], bool]
    in_machine_code: bool = False  # else it is judged by the PTX
    optimized: bool = False  # else only the back end runs


def has(pattern):
    return lambda code: bool(re.search(pattern, code, re.DOTALL))


def lacks(pattern):
    return lambda code: not re.search(pattern, code)


def function(result, parameters, *lines):
    return "\n  ".join([f"define {result} @f({parameters}) {{\nentry:", *lines]) + "\n}\n"


def guarded_shift(value, count, test, shift="shl", cast="bitcast"):
    arms = [f"{value} %shifted", f"{value} zeroinitializer"][:: -1 if test.startswith("ug") else 1]
    predicate, limit = test.split(" ", 1)
    return function(
        value,
        f"{value} %x, {count} %n",
        f"%test = icmp {predicate} {count} %n, {limit}",
        f"%count = {cast} {count} %n to {value}",
        f"%shifted = {shift} {value} %x, %count",
        f"%r = select {'<2 x i1>' if value[0] == '<' else 'i1'} %test, {', '.join(arms)}",
        f"ret {value} %r",
    )


def widened(narrow, wide, operation):
    lines = f"%s = {operation}", f"%r = sext {narrow} %s to {wide}", f"ret {wide} %r"
    return function(wide, f"{narrow} %x", *lines)


def compared(value, predicate, bound):
    return function(
        "i32",
        "float %x, i32 %n",
        f"%v = {value}",
        f"%test = fcmp {predicate} float %v, {bound}",
        "%r = select i1 %test, i32 7, i32 %n",
        "ret i32 %r",
    )


TWO_VIEWS = function(
    "i32",
    "ptr %p, i32 %i",
    "%square = mul i32 %i, %i",
    "%index = sext i32 %square to i64",
    "%word = getelementptr i32, ptr %p, i64 %index",
    "%four = getelementptr [4 x i32], ptr %p, i64 %index",
    "%b = load i32, ptr %four, align 16",
    "%a = load i32, ptr %word, align 4",
    "%next = getelementptr i8, ptr %four, i64 4",
    "%c = load i32, ptr %next, align 4",
    "%product = mul i32 %b, %c",
    "%last = getelementptr i8, ptr %four, i64 8",
    "%d = load i32, ptr %last, align 8",
    "%sum = add i32 %product, %d",
    "%r = xor i32 %a, %sum",
    "ret i32 %r",
)


def two_loads(type_, extension, *steps, align=4):
    """The difference of `p[first]` and `p[second]`, which the steps define."""
    loads = [
        f"%{name}.i = {extension} {type_} %{name} to i64\n"
        f"  %{name}.p = getelementptr i32, ptr %p, i64 %{name}.i\n"
        f"  %{name}.v = load i32, ptr %{name}.p, align {align}"
        for name in ("first", "second")
    ]
    end = "%r = sub i32 %first.v, %second.v", "ret i32 %r"
    return function("i32", f"ptr %p, {type_} %n, {type_} %d", *steps, *loads, *end)


def one_load(flags, *steps):
    address = f"%at = getelementptr {flags} i32, ptr %p, i64 %i"
    return function(
        "i32", "ptr %p, i32 %n, i32 %d", *steps, address, "%r = load i32, ptr %at", "ret i32 %r"
    )


def choice(other, space="addrspace(3)"):
    return f"@v = {space} global [4 x i32] undef\n" + function(
        "ptr",
        "i1 %c, i64 %i",
        f"%at = getelementptr i32, ptr addrspacecast (ptr {space} @v to ptr), i64 %i",
        f"%r = select i1 %c, ptr %at, ptr {other}",
        "ret ptr %r",
    )


def move(to, source):
    types = [f"ptr addrspace({space})" for space in (to, source)]
    arguments = f"{types[0]} %to, {types[1]} %from"
    name = f"@llvm.memmove.p{to}.p{source}.i64"
    call = f"call void {name}({arguments}, i64 200, i1 false)"
    return function("void", arguments, call, "ret void")


ONLY_FROM_NULL = """
@v = addrspace(3) global i32 undef
define ptx_kernel void @f(ptr %out, i1 %c) {
entry:
  br i1 %c, label %done, label %loop
loop:
  %at = phi ptr [ null, %entry ], [ %next, %loop ]
  %step = load volatile i64, ptr %out
  %next = getelementptr i8, ptr %at, i64 %step
  %more = icmp ne i64 %step, 3
  br i1 %more, label %loop, label %done
done:
  %r = phi ptr [ addrspacecast (ptr addrspace(3) @v to ptr), %entry ], [ %next, %loop ]
  store i8 1, ptr %r
  ret void
}
"""
LATE_LOAD = function(
    "void",
    "ptr %p, ptr %q",
    "%v = load [32 x i32], ptr %p",
    "store i32 77, ptr %p",
    "store [32 x i32] %v, ptr %q",
    "ret void",
)
FLOAT_BYTE = function(
    "void",
    "ptr addrspace(1) %p, float %x",
    "%sum = fadd float %x, 1.0",
    "%bits = bitcast float %sum to i32",
    "%byte = trunc i32 %bits to i8",
    "store i8 %byte, ptr addrspace(1) %p",
    "ret void",
)
ADDRESS = "ptrtoint (ptr addrspace(3) @bytes to i32)"
CHASE = f"""
define ptx_kernel void @NAME(ptr addrspace(1) %out, i32 %n) {{
entry:
  br label %loop
loop:
  %at = phi i32 [ {ADDRESS}, %entry ], [ %next, %loop ]
  %wide = zext i32 %at to i64
  %pointer = inttoptr i64 %wide to ptr addrspace(3)
  %next = load i32, ptr addrspace(3) %pointer
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %first = zext i32 {ADDRESS} to i64
  store i64 %first, ptr addrspace(1) %out
  ret void
}}
"""
CHASES = "@bytes = external addrspace(3) global [0 x i8]\n" + "".join(
    CHASE.replace("NAME", name) for name in ("one", "two")
)

GUARDED = has(r"setp\.[lg][te]\.u64")
TWO_LOADS = has(r"ld\.b32.*ld\.b32")
NO_OFFSET = lacks(r"\[%rd\d+\+")
SIGN_EXTENDED_LAST = has(r"(?:IABS|-R\d).*PRMT \w+, \w+, 0x9910")
FAULTS = [
    Fault("guarded-shift", "left", guarded_shift("i64", "i64", "ult 64"), GUARDED),
    Fault("guarded-shift", "right", guarded_shift("i64", "i64", "ule 63", "lshr"), GUARDED),
    Fault("guarded-shift", "i32", guarded_shift("i32", "i64", "uge 32", cast="trunc"), GUARDED),
    Fault("guarded-shift", "i128", guarded_shift("i64", "i128", "ult 64", cast="trunc"), GUARDED),
    Fault(
        "guarded-shift",
        "vector",
        guarded_shift("<2 x i64>", "<2 x i64>", "ugt splat (i64 63)"),
        GUARDED,
    ),
    Fault(
        "top-bit-shift", "i32", widened("i32", "i64", "shl nsw i32 %x, 31"), lacks("-2147483648")
    ),
    Fault("top-bit-shift", "i16", widened("i16", "i32", "shl nsw i16 %x, 15"), lacks("-32768")),
    Fault(
        "top-bit-shift",
        "vector",
        widened("<2 x i32>", "<2 x i64>", "shl nsw <2 x i32> %x, <i32 2, i32 31>"),
        lacks("-2147483648"),
    ),
    *(
        Fault(
            "wrapped-index" if type_ == "i32" else "narrow-index",
            type_,
            two_loads(
                type_, "sext", f"%first = add {type_} %n, 1", f"%second = add {type_} %n, 21"
            ),
            NO_OFFSET,
        )
        for type_ in ("i8", "i16", "i32")
    ),
    Fault(
        "wrapped-index",
        "variable",
        two_loads("i32", "sext", "%first = mul i32 %n, %n", "%second = add i32 %first, %d"),
        has(r"(?:add|mad\.lo)\.s32"),
    ),
    Fault(
        "wrapped-index",
        "inbounds",
        one_load("inbounds", "%sum = add i32 %n, 3", "%i = sext i32 %sum to i64"),
        NO_OFFSET,
    ),
    Fault(
        "truncated-index",
        "unsigned",
        one_load(
            "",
            "%wide = ptrtoint ptr %p to i64",
            "%sum = add nuw i64 %wide, 3",
            "%cut = trunc i64 %sum to i32",
            "%i = zext i32 %cut to i64",
        ),
        NO_OFFSET,
    ),
    *(
        Fault(
            name,
            shape,
            two_loads(
                type_,
                "zext",
                f"%first = add {type_} %n, {step}",
                f"%second = add nuw {type_} %n, 1",
                align=8,
            ),
            TWO_LOADS,
            optimized=True,
        )
        for name, shape, type_, step in [
            ("false-neighbours", "wrapping", "i32", 2),
            ("false-neighbours", "far", "i32", (1 << 30) + 1),
            ("narrow-index", "merged", "i8", 65),
        ]
    ),
    Fault("two-views", "optimizer", TWO_VIEWS, has(r"\bld\.b32"), optimized=True),
    Fault("null-pointer", "shared", choice("null"), lacks(r"cvta\.to\.shared")),
    Fault("null-pointer", "constant", choice("null", "addrspace(4)"), lacks(r"cvta\.to\.const")),
    Fault("null-pointer", "number", choice("inttoptr (i64 -1 to ptr)"), lacks(r"cvta\.to\.shared")),
    Fault("null-pointer", "optimizer", choice("null"), lacks(r"cvta\.to\.shared"), optimized=True),
    Fault("null-pointer", "alone", ONLY_FROM_NULL, has(r"st\.b8")),
    Fault("lost-move", "global", move(3, 1), has(r"\bld\.b8.*\bst\.b8")),
    Fault("lost-move", "generic", move(0, 3), has(r"\bld\.b8.*\bst\.b8")),
    Fault("late-load", "overwritten", LATE_LOAD, has(r"\bld\.b32.*, 77;")),
    Fault(
        "short-negation", "neg", widened("i16", "i32", "sub i16 0, %x"), SIGN_EXTENDED_LAST, True
    ),
    Fault(
        "short-negation",
        "abs",
        widened("i16", "i32", "call i16 @llvm.abs.i16(i16 %x, i1 false)"),
        SIGN_EXTENDED_LAST,
        in_machine_code=True,
    ),
    *(
        Fault("ordered-comparison", shape, compared(*rest), has("FSETP"), in_machine_code=True)
        for shape, *rest in [
            ("absolute", "call float @llvm.fabs.f32(float %x)", "oge", -2.25),
            ("square", "fmul float %x, %x", "ogt", -1.0),
            ("sine", "call afn float @llvm.sin.f32(float %x)", "olt", 2.0),
        ]
    ),
    Fault("narrow-store", "byte", FLOAT_BYTE, lacks("F2I"), in_machine_code=True),
    Fault("widened-address", "back end", CHASES, has(r"ld\.shared.*ld\.shared")),
    Fault("widened-address", "optimizer", CHASES, has(r"ld\.shared.*ld\.shared"), optimized=True),
]

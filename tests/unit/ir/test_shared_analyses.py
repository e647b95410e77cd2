"""The analyses that transforms share, on one kernel."""

import pytest

from nvshim.analysis.affine import Affine, Stride
from nvshim.analysis.effects import Effect, effect
from nvshim.analysis.flow import Flow
from nvshim.analysis.loops import loops
from nvshim.analysis.pointers import Pointers
from nvshim.analysis.spaces import Spaces
from nvshim.analysis.synchronisation import waits
from nvshim.analysis.uniformity import Uniformity
from nvshim.ir import llvm
from nvshim.ir.model import Module
from nvshim.ir.types import AddressSpace

KERNEL = """
@tile = addrspace(3) global [64 x float] undef, align 16
define ptx_kernel void @k(ptr noalias readonly %in, ptr %out, i32 %tid.x, i1 %c) {
entry:
  %alloca = getelementptr i8, ptr %out, i64 8
  %local = alloca { i32, i32, i64 }, align 16
  %field = getelementptr { i32, i32, i64 }, ptr %local, i32 0, i32 2
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %first = mul i32 %b, %tid.x
  %twice = shl i32 %t, 1
  %i = sub i32 %first, %twice
  %square = mul i32 %t, %t
  %own = getelementptr float, ptr %in, i32 %i
  %next = getelementptr float, ptr %own, i64 3
  %last = getelementptr i8, ptr %next, i64 -2
  %pair = getelementptr float, ptr addrspace(3) @tile, i32 %twice
  %near = addrspacecast ptr addrspace(3) %pair to ptr
  %either = select i1 %c, ptr %own, ptr %near
  %loaded = load ptr, ptr %out
  br label %outer
outer:
  %walk = phi ptr [ %alloca, %entry ], [ %step, %latch ]
  br label %inner
inner:
  %flag = load volatile i32, ptr %walk
  %nearby = load volatile i32, ptr %near
  br i1 %c, label %inner, label %latch
latch:
  %sum = add i32 %flag, %nearby
  %step = getelementptr i32, ptr %walk, i64 1
  br i1 %c, label %outer, label %end
dead:
  %itself = getelementptr i8, ptr %itself, i64 0
  br label %end
end:
  ret void
}
"""


@pytest.fixture(scope="module")
def kernel():
    return Module.parse(str(llvm.parse(KERNEL))).functions["k"]


def test_flow(kernel):
    flow, named = kernel.get(Flow), kernel.definitions()
    assert flow.order == ["%entry", "%outer", "%inner", "%latch", "%end"]
    assert (flow.predecessors["%end"], flow.ways_in["%end"]) == (["%latch"], 2)
    assert flow.backwards.dominates("%latch", "%entry")
    assert not flow.is_irreducible
    later = flow.following([named["%step"]])
    assert {named["%walk"], named["%step"]} <= later
    assert named["%loaded"] not in later


def test_loops(kernel):
    def outline(loop):
        ways = [block.label for block in (*loop.entries, *loop.latches)]
        return loop.header.label, ways, len(loop.blocks), loop.is_nested, loop.is_innermost

    assert [*map(outline, kernel.get(loops))] == [
        ("%outer", ["%entry", "%latch"], 3, False, False),
        ("%inner", ["%outer", "%inner"], 1, True, True),
    ]


def test_pointers(kernel):
    pointers = kernel.get(Pointers)
    assert pointers.base_and_offset("%last") == ("%own", 10)
    assert pointers.base_and_offset("%itself") == ("%itself", 0)
    assert pointers.origins("%either") == {"%in", "@tile"}
    assert pointers.origins("%step") == {"%out"}
    assert {*pointers.derived("%out")} == {"%out", "%alloca", "%walk", "%step"}
    assert [*filter(pointers.is_read_only, ("%last", "%either", "%step"))] == ["%last"]
    assert pointers.may_share_array("%either", "%last")
    assert not pointers.may_share_array("%either", "%step")


@pytest.mark.parametrize(
    ("name", "space"),
    [
        *((name, "GLOBAL") for name in ("%last", "%alloca", "%step")),
        *((name, "GENERIC") for name in ("%either", "%loaded")),
        ("%near", "SHARED"),
        ("%field", "LOCAL"),
    ],
)
def test_spaces(kernel, name, space):
    assert Spaces(kernel).of(kernel.definitions()[name].value) == AddressSpace[space]


def test_affine(kernel):
    affine, named = kernel.get(Affine), kernel.definitions()
    strides = [*map(affine.stride, ("%last", "%square", "%first", "%tid.x"))]
    assert strides == [Stride(-8, True), Stride(0, True), Stride(), Stride()]
    divisors = [affine.divisor(named[name].value) for name in ("%near", "%field", "%own", "%i")]
    assert divisors == [8, 8, 1, 1]


def test_uniformity(kernel):
    uniform = filter(kernel.get(Uniformity).holds, ["%tid.x", *kernel.definitions()])
    assert [*uniform] == ["%tid.x", "%alloca", "%b", "%first"]


def test_only_far_memory_tells_of_another_block(kernel):
    assert [each.result for each in kernel.get(waits)] == ["%flag"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%store = load i32, ptr %volatile", Effect.READ),
        ("store i32 0, ptr %volatile", Effect.WRITE),
        ("store ptr %volatile, ptr addrspace(3) %s", None),
        ("store ptr addrspace(3) %s, ptr %volatile", Effect.WRITE),
        ("%v = load volatile i32, ptr addrspace(3) %s", Effect.WRITE),
        ("%v = load atomic i32, ptr %volatile monotonic, align 4", Effect.WRITE),
        ("%v = atomicrmw add ptr addrspace(3) %s, i32 1 monotonic", Effect.WRITE),
        ("fence seq_cst", Effect.WRITE),
        ('%"call load" = udiv i32 1, 3', None),
        ("%v = call float @llvm.sqrt.f32(float 2.0)", None),
        ("call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)", Effect.WRITE),
        ('call void asm "// memory(none) willreturn", ""()', Effect.WRITE),
        ('call void asm "// sideeffect", ""() willreturn memory(none)', None),
        ("call void %volatile()", Effect.WRITE),
    ],
)
def test_effects(text, expected):
    ir = f"define void @f(ptr %volatile, ptr addrspace(3) %s) {{\n{text}\nret void\n}}"
    assert effect(Module.parse(str(llvm.parse(ir))).functions["f"].start) is expected

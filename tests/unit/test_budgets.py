"""Optional work stops at a budget by size, says so, and leaves other functions alone."""

from dataclasses import replace

import pytest

from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.pipeline import code_generation, manager, optimize
from nvshim.pipeline.journal import Journal
from nvshim.transforms.specialize_spaces import specialize_spaces
from nvshim.transforms.transform import Budgets
from nvshim.transforms.unroll_grid_stride import unroll_grid_stride
from nvshim.transforms.unroll_partial import unroll_partial

OPTIONS = CodeOptions("sm_90")
LOOP = """  br label %loop{0}
loop{0}:
  %i{0} = phi i32 [ 0, %after{1} ], [ %next{0}, %loop{0} ]
  %sum{0} = phi float [ 0.0, %after{1} ], [ %total{0}, %loop{0} ]
  %at{0} = getelementptr float, ptr addrspace(1) %p, i32 %i{0}
  %v{0} = load float, ptr addrspace(1) %at{0}
  %total{0} = fadd float %sum{0}, %v{0}
  %next{0} = add nsw i32 %i{0}, %stride
  %more{0} = icmp slt i32 %next{0}, %n
  br i1 %more{0}, label %loop{0}, label %after{0}
after{0}:
  store float %total{0}, ptr addrspace(1) %p
"""
STORE = """  %i{0} = mul nsw i32 %stride, {0}
  %wide{0} = sext i32 %i{0} to i64
  %at{0} = getelementptr inbounds i32, ptr addrspace(1) %p, i64 %wide{0}
  store i32 %n, ptr addrspace(1) %at{0}
"""


def unit(piece, **counts):
    head = "define ptx_kernel void @{}(ptr addrspace(1) %p, i32 %n, i32 %stride) {{\nafter2:\n"
    return 'target triple = "nvptx64-nvidia-cuda"\n' + "".join(
        head.format(name)
        + "".join(piece.format(i + 3, i + 2) for i in range(count))
        + "  ret void\n}\n"
        for name, count in counts.items()
    )


@pytest.mark.parametrize(
    ("step", "limit", "reason", "still_fires"),
    [
        (unroll_partial, {"function_size": 30}, "the function has over 30 instructions", False),
        (unroll_partial, {"first_growth": 50}, "instructions, over 50", False),
        (unroll_partial, {"second_growth": 200}, "no loop is unrolled by more than 4", True),
        (unroll_grid_stride, {"first_growth": 50}, "instructions, over 50", False),
        (unroll_grid_stride, {"second_growth": 100}, "more than 4 iterations", True),
    ],
)
def test_a_transform_stops(step, limit, reason, still_fires):
    journal, pipeline = Journal(), manager.Pipeline((step,), replace(Budgets(), **limit))
    manager.run(pipeline, unit(LOOP, short=1, long=4), OPTIONS, journal)
    missed = [each for each in journal.remarks if not each.fired]
    assert {each.function for each in missed} == {"long"}
    assert all(reason in each.message for each in missed)
    fired = {each.function for each in journal.remarks if each.fired}
    assert fired == {"short", *["long"] * still_fires}


def test_strength_is_reduced_only_where_there_are_few_addresses(monkeypatch):
    def bodies(journal):
        text = optimize.emit_ptx(unit(STORE, short=4, long=9), OPTIONS, (8, 0), journal)
        return {each.name: each.text for each in ptx.parse(text).kernels}

    usual = bodies(Journal())
    monkeypatch.setattr(code_generation, "_MOST_ADDRESSES", 8)
    limited = bodies(journal := Journal())
    assert limited["short"] == usual["short"]
    assert limited["long"].count("mul.lo") > usual["long"].count("mul.lo")
    assert limited["long"].count("st.global") == 9
    assert "optnone" not in journal.final.functions["long"].attributes
    assert [each.function for each in journal.remarks if each.transform == "llvm-lower"] == ["long"]


def test_a_long_function_still_gets_what_nvcc_would_give_it():
    load = "@llvm.nvvm.wmma.m16n16k16.load.c.row.stride.f16.p0(ptr {}, i32 {})"
    tile = "{ <2 x half>, <2 x half>, <2 x half>, <2 x half> }"
    ir = unit(f"  call {tile.replace('{', '{{').replace('}', '}}')} {load.format('%q', 16)}\n", k=9)
    ir = ir.replace("i32 %n", "ptr %q") + f"declare {tile} {load.format('', '')}\n"
    pipeline = manager.Pipeline((specialize_spaces,), replace(Budgets(), function_size=5))
    manager.run(pipeline, ir, OPTIONS, journal := Journal())
    assert [each.fired for each in journal.remarks] == [True] * 9

"""An arm that the lanes of a warp take one after another stays where the source has it."""

import re
from itertools import pairwise

import pytest

from nvshim.frontend.semantics import joins
from nvshim.ir.model import Module
from nvshim.support.graph import reachable


def stores_after_each_store(text):
    """For each store of a kernel's PTX, how many may follow it, itself included if in a loop."""
    lines = [line.strip() for line in text.split("\n")]
    labels = {line.partition(":")[0]: at for at, line in enumerate(lines) if line[:2] == "$L"}
    successors = {at: [following] for at, following in pairwise(range(len(lines)))}
    for at, line in enumerate(lines):
        if jump := re.match(r"(@\S+ )?(?:bra\S*\s+(\S+)|ret);", line):
            successors[at] = [at + 1] * bool(jump[1]) + ([labels[jump[2]]] if jump[2] else [])
    stores = {at for at, line in enumerate(lines) if line.startswith("st.")}
    after = {at: reachable([at + 1], lambda each: successors.get(each, [])) for at in stores}
    return sorted((at in after[at], len(stores.intersection(after[at]))) for at in stores)


@pytest.mark.parametrize("route", ["source", "ptx"])
@pytest.mark.parametrize("kernel", ["ticket", "ticket_in_helper", "peers", "turns"])
def test_stores_keep_their_loops_and_their_order(kernels, kernel, route):
    ours, theirs = (kernels("lanes-meet-at-joins", each)[kernel] for each in (route, "nvcc"))
    assert stores_after_each_store(ours) == stores_after_each_store(theirs)


@pytest.mark.parametrize("route", ["source", "ptx"])
def test_each_turn_reads_and_writes_in_its_round(kernels, route):
    text = kernels("lanes-meet-at-joins", route)["turns_in_loop"]
    assert any(is_in_loop for is_in_loop, _ in stores_after_each_store(text))
    assert text.count("ld.global") == text.count("st.global")


LOOP = """declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @k(ptr %p, i32 %n) {{
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr %p, i32 %t
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %join ]
  %test = icmp eq i32 {test}
  br i1 %test, label %arm, label %join
arm:
  {arm}
  br label %join
join:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %head, label %end
end:
  ret void
}}"""
UPDATE = "%old = load i32, ptr {0}\n  store i32 %i, ptr {0}"


@pytest.mark.parametrize(
    ("test", "arm", "is_kept"),
    [
        ("%t, %i", UPDATE.format("%p"), True),
        ("%t, %i", UPDATE.format("%own"), False),
        ("%n, %i", UPDATE.format("%p"), False),
        ("%t, 0", UPDATE.format("%p"), False),
        ("%t, %i", "%old = atomicrmw add ptr %p, i32 1 monotonic", False),
    ],
    ids=["turns", "own element", "every lane", "one lane", "unused update"],
)
def test_a_join_that_no_lane_can_see_is_left_to_llvm(test, arm, is_kept):
    module = Module.parse(LOOP.format(test=test, arm=arm))
    joins.keep_joins(module)
    assert ("convergent" in module.functions["k"].body) == is_kept

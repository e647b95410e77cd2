"""The analyses behind the pipeline, on small IR and PTX."""

import random

import pytest

from nvshim.analysis.loops import loops
from nvshim.backend import entries, target
from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.ir.model import Module


def _nest(generator, lines, depths, depth):
    """Appends up to two loops, each with loops inside, and returns how many."""
    count = generator.randrange(3) if depth < 4 else 0
    for _ in range(count):
        header = f"h{len(lines)}"
        lines += [f"  br label %{header}", f"{header}:"]
        depths[f"%{header}"] = _nest(generator, lines, depths, depth + 1) == 0
        lines += [f"  br i1 %c, label %{header}, label %{header}.end", f"{header}.end:"]
    return count


@pytest.mark.parametrize("seed", range(20))
def test_loops_are_found_with_their_nesting(seed):
    lines, innermost = ["define void @f(i1 %c) {", "entry:"], {}
    _nest(random.Random(seed), lines, innermost, 0)
    function = Module.parse("\n".join([*lines, "  ret void", "}"])).functions["f"]
    assert {loop.header.label: loop.is_innermost for loop in loops(function)} == innermost


def test_a_cycle_with_two_entries_is_no_loop_and_keeps_its_loop_from_being_innermost():
    function = Module.parse("""define void @f(i1 %c) {
entry:
  br label %outer
outer:
  br i1 %c, label %left, label %right
left:
  br label %right
right:
  br i1 %c, label %left, label %latch
latch:
  br i1 %c, label %outer, label %end
end:
  ret void
}""").functions["f"]
    (loop,) = loops(function)
    assert [block.label for block in loop.blocks] == ["%outer", "%left", "%right", "%latch"]
    assert not loop.is_innermost


@pytest.mark.parametrize(
    ("arch", "nearest"),
    [
        ("sm_90a", "sm_90a"),
        ("sm_107", "sm_103"),
        ("sm_107a", "sm_103f"),
        ("sm_130a", "sm_121"),
        ("sm_91a", "sm_90"),
    ],
)
def test_an_unknown_architecture_gets_only_features_that_carry_over(arch, nearest):
    assert target.nearest_architecture(CodeOptions(arch)) == nearest


def _unit(variable, first, second):
    return f""".version 8.0
.target sm_90
.address_size 64
{variable}
.visible .entry first()
.maxnreg 200
{{
{first}
}}
.visible .entry second()
{{
{second}
}}
"""


def test_a_register_limit_replaces_the_one_before():
    text = entries.with_register_limits(_unit("", "ret;", "ret;"), {"first": 64})
    assert [kernel.directives for kernel in ptx.parse(text).kernels] == [{"maxnreg": (64,)}, {}]

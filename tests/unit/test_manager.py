"""The pass manager's safety net, and what other builds of a unit inherit."""

import pytest

from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.pipeline import manager
from nvshim.pipeline.journal import Journal
from nvshim.support.errors import InvalidIr
from nvshim.transforms.transform import transform

IR = "".join(f"define ptx_kernel void @{name}() {{\n  ret void\n}}\n" for name in "abc")


@transform("mark")
def mark(function, context):
    function.body = "  ret i32 0" if function.name == "b" else "  unreachable"


@transform("stumble", required=True)
def stumble(function, context):
    assert "i32" not in function.body


def marked(journal, *steps):
    code = manager.run(manager.Pipeline(steps), IR, CodeOptions("sm_90"), journal).code
    llvm.verify(str(code))
    return "".join(each.name for each in code.module().kernels if "unreachable" in each.body)


@pytest.mark.parametrize("steps", [(mark,), (mark, stumble)])
def test_broken_ir_is_traced_to_its_step_and_function(steps):
    journal = Journal(is_forgiving=True)
    assert marked(journal, *steps) == "ac"
    assert list(journal.failures) == [("mark", "b")]


def test_without_the_net_it_is_an_error():
    with pytest.raises(InvalidIr):
        manager.run(manager.Pipeline((mark,)), IR, CodeOptions("sm_90"))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [(Settings(disabled=(("mark", "[ab]"),)), "c"), (Settings(bisect_limit=1), "a")],
)
def test_another_build_takes_the_same_steps_without_counting_them(settings, expected):
    journal = Journal(settings)
    assert marked(journal, mark) == expected
    count = len(journal.steps)
    assert marked(journal.aside(), mark) == expected
    assert len(journal.steps) == count

"""Which kernels keep nvcc's PTX."""

import pytest

from nvshim.backend.call_graph import graph_of
from nvshim.pipeline import keeping

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
ADD, MMA = "add.s32 %r1, %r1, 1;\n", "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 %r1;\n"
PLAIN = ".entry plain()\n{\nret;\n}\n"


def kernel(name, body, directives=""):
    return f".visible .entry {name}() {directives}\n{{\n{body}}}\n"


def tile(factors):
    pairs = (factors(row, column) for row in range(4) for column in range(4))
    products = "".join(f"fma.rn.f32 %f99, %f{a}, %f{b}, %f99;\n" for a, b in pairs)
    return f"loop:\nld.shared.f32 %f0, [%r1];\n{products}bra loop;\n"


def kept(*functions):
    graph = graph_of(HEADER + "".join(functions))
    return keeping.choose(graph, [each.name for each in graph.module.kernels])


@pytest.mark.parametrize(
    ("body", "is_kept"),
    [
        (MMA, True),
        ("{wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 %r1;}", True),
        ("tcgen05.mma.cta_group::1.kind::f16 [%r1];", True),
        ("wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 %r1;", False),
        ("cp.async.cg.shared.global [%r1], [%rd1], 16;", True),
        (tile(lambda row, column: (row, 4 + column)), True),
        (tile(lambda row, column: (4 * row + column, 16 + 4 * row + column)), False),
        (10_001 * ADD, True),
        ("wmma.load.a.sync.aligned.row.m16n16k16.f16 %r1;" + 10_001 * ADD, False),
        (10_000 * (".loc 1 1 1\n" + ADD), False),
    ],
    ids=range(10),
)
def test_a_kernel_by_itself(body, is_kept):
    assert kept(kernel("k", body)).is_whole_unit == is_kept


@pytest.mark.parametrize(
    ("form", "directives", "expected"),
    [
        ("_Z1kILi{}EEvv", "", {1, 2}),  # k<1>
        ("_Z1kI6TraitsILi{}EfEEvv", "", {1, 2}),  # k<Traits<1, float>>
        ("_Z1kIXadL_Z2f{}vEEEvv", "", {1, 2}),  # k<&f1>
        ("_Z1kILi{}EEvv", ".maxntid 128 .minnctapersm 2", {1, 2, 3, 4}),
        ("_Z1kI2F{}Evv", "", set()),  # k<F1>
        ("_Z1kIZ4mainEUlvE{}_Evv", "", set()),  # lambdas
        ("_Z2k{}v", "", set()),
    ],
)
def test_the_smallest_instances_get_a_templates_budget(form, directives, expected):
    instances = [kernel(form.format(n), (2000 - n) * ADD, directives) for n in (1, 2, 3, 4)]
    assert kept(*instances).reasons.keys() == set(map(form.format, expected))


def test_the_smallest_kernels_get_the_units_budget():
    found = kept(*(kernel(f"k{n}", (6000 - n) * ADD) for n in (1, 2, 3, 4))).reasons
    assert found == dict.fromkeys(
        ["k1", "k2"], "beyond the unit's budget of 15000 statements of PTX"
    )


def test_kernels_that_load_tiles_are_outside_it():
    body = "wmma.load.a.sync.aligned.row.m16n16k16.f16 %r1;" + 9000 * ADD
    assert not kept(kernel("a", body), kernel("b", body)).reasons


def test_short_kernels_count_against_it_too():
    assert 0 < len(kept(*(kernel(f"k{n}", ADD) for n in range(300))).reasons) < 100


def test_templates_share_the_budget_but_each_has_one_instance_built():
    names = [f"_Z1{template}ILi{n}EEvv" for template in "ab" for n in (1, 2)]
    assert kept(*(kernel(name, 2000 * ADD) for name in names)).reasons.keys() == {names[3]}


def test_the_stubs_of_a_tensor_core_template_go_with_it():
    assert kept(kernel("_Z1kILi1EEvv", MMA), kernel("_Z1kILi2EEvv", "trap;")).is_whole_unit


@pytest.mark.parametrize(
    ("callee", "use", "stands_alone"),
    [
        (".func f()\n{\nret;\n}\n", "call.uni f, ();", True),
        (".func f()\n{\ncall.uni f, ();\n}\n", "call.uni f, ();", False),
        (".func f()\n{\nret;\n}\n", "mov.u64 %rd1, f;", False),
        (".visible .func f()\n{\nret;\n}\n", "call.uni f, ();", False),
        (".extern .func f();\n", "call.uni f, ();", False),
        ("", "call (r), %rd1, (), prototype;", False),
    ],
)
def test_beside_others_it_must_bring_all_its_code(callee, use, stands_alone):
    assert bool(kept(callee, kernel("k", MMA + use), PLAIN).reasons) == stands_alone


def test_the_front_end_sees_neither_its_body_nor_its_callees():
    functions = [f".func {name}()\n{{\nret;\n}}\n" for name in ("own", "common")]
    kernels = kernel("k", "call own, (); call common, ();"), kernel("other", "call common, ();")
    module = keeping.without(graph_of("".join([HEADER, *functions, *kernels])), {"k"})
    assert [*module.functions] == ["common", "k", "other"] and module.functions["k"].text == "ret;"

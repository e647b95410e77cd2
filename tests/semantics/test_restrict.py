"""`__restrict__` on locals and on device functions' parameters is used, within its scope."""

import re

import pytest


def accesses(text):
    return "".join(each[0] for each in re.findall(r"\b(ld|st)\.global", text))


@pytest.fixture(scope="module")
def built(kernels):
    return kernels("restrict-in-functions", "source", "--nvshim-no-version-aliases")


@pytest.mark.parametrize("kernel", ["in_callee", "in_locals"])
def test_a_sum_is_stored_once_as_under_nvcc(built, kernels, kernel):
    assert accesses(kernels("restrict-in-functions", "nvcc")[kernel]).count("s") == 1
    assert accesses(built[kernel]).count("s") == 1


def test_a_later_scope_reads_what_an_earlier_one_stored(built):
    assert accesses(built["in_turn"]) == "lsls"


def test_a_pointer_may_alias_the_one_that_it_is_based_on(built):
    assert accesses(built["based_on_another"]) == "slsls"


@pytest.mark.parametrize(
    ("place", "changes"),
    [
        ("blockIdx.x", ("v.w *= 2", "v.x += 1", "v.y = v.z", "v.z++, v.w++")),
        ("threadIdx.x", ("v.x++, v.y++, v.z++", "v.y = v.z, v.w = 0")),
    ],
)
def test_a_vector_that_partly_changes_moves_whole(shim, tmp_path, place, changes):
    kernel = "__global__ void k{}({kind} *p) {{ {kind} v = p[threadIdx.x]; {}; p[{place}] = v; }}"
    sources = [
        kernel.format(*each, kind=k, place=place)
        for each in enumerate(changes)
        for k in ("float4", "int4")
    ]
    (tmp_path / "a.cu").write_text("\n".join(sources))
    shim("-arch=sm_90", "--nvshim-frontend=source", "-ptx", "a.cu")
    found = re.findall(r"\b(?:ld|st)\.global\S*", (tmp_path / "a.ptx").read_text())
    assert found == ["ld.global.v4.b32", "st.global.v4.b32"] * len(sources)

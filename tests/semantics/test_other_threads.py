"""No access that other threads can see is dropped or moved, judged by nvcc's PTX."""

import re
from pathlib import Path

import pytest

ROUTES = pytest.mark.parametrize("route", ["source", "ptx"])
AFTER_WAIT = Path(__file__).with_name("read_after_wait.cu")
EVENT = re.compile(r"^\s*(?:@\S+ )?(ld|st|atom|bar|call)\.(?!param)", re.MULTILINE)


def events(text):
    """One letter for each load, store and synchronisation point, with runs of a kind joined."""
    letters = "".join({"ld": "l", "st": "s"}.get(each, "|") for each in EVENT.findall(text))
    return re.sub(r"(.)\1+", r"\1", letters)


@ROUTES
@pytest.mark.parametrize(
    "kernel",
    [
        *("restrict_syncwarp", "restrict_callee", "restrict_assembly", "restrict_count"),
        *("store_before_atomic", "chain_in_global", "chain_of_structs", "chain_through_member"),
        *(
            "chain_in_rolled_loop",
            "exchange_twice",
            "two_chains_in_global",
            "update_of_partner",
            "lanes_take_turns",
            "own_memory_in_cluster",
        ),
    ],
)
def test_stores_and_loads_keep_nvccs_order(kernels, kernel, route):
    expected = events(kernels("other-threads", "nvcc")[kernel])
    assert "sl" in expected.replace("|", "")
    assert events(kernels("other-threads", route)[kernel]) == expected


@ROUTES
@pytest.mark.parametrize("kernel", ["two_chains_in_global", "update_of_partner"])
def test_no_load_overtakes_a_store_of_another_lane(kernels, kernel, route):
    def first_loads(route):
        return kernels("other-threads", route)[kernel].partition("st.global")[0].count("ld.global")

    # The first two loads of `b` may pass a store to `a`.
    assert first_loads(route) <= first_loads("nvcc") + 2 * (kernel == "two_chains_in_global")


@ROUTES
def test_a_store_to_another_array_still_parts_the_steps_of_a_chain(kernels, route):
    """Without it between them, ptxas starts the load of `a[t + 8]` before the store to `a[t]`."""
    text = kernels("other-threads", route)["two_chains_in_global"]
    accesses = re.findall(r"\b(ld|st)\.global[^[]*\[(%rd\d+)(\+\d+)?\]", text)
    assert sum(kind == "st" for kind, _, _ in accesses) == 10
    last_stored = None
    for kind, base, offset in accesses:
        assert not (offset and base == last_stored)
        last_stored = base if kind == "st" else last_stored


def test_a_loop_in_which_lanes_take_turns_stays_a_loop_of_updates(kernels):
    text = kernels("other-threads", "source")["turns_in_rolled_loop"]
    assert re.search(r"(\$L\w+):.*ld\.shared.*st\.shared.*bra(?:\.uni)?\s+\1;", text, re.DOTALL)


def test_stores_through_restrict_stay_before_a_grid_barrier(kernels):
    assert kernels("other-threads", "source")["restrict_grid"].count("st.global") == 5


@pytest.mark.parametrize(
    ("case", "store"),
    [("restrict-across-threadfence", "st.global.b32 \t.*, 7;"), ("shared-store-before-flag", None)],
)
def test_a_store_stays_before_the_flag_that_publishes_it(kernels, case, store):
    (ours,), (theirs,) = (kernels(case, route).values() for route in ("source", "nvcc"))
    assert re.search(store, ours) if store else ours.count("st.shared") == theirs.count("st.shared")


@ROUTES
def test_a_load_after_a_wait_for_another_block_stays_there(route, shim, tmp_path):
    shim("-arch=sm_90", f"--nvshim-frontend={route}", AFTER_WAIT, "-ptx", "-o", "a.ptx")
    text = (tmp_path / "a.ptx").read_text()
    assert ".nc" not in text
    assert re.search(r"bar\.sync[^$]*?(ld\.global[^$]*?){5}", text)


@ROUTES
def test_a_load_after_a_wait_reads_what_the_other_block_wrote(route, shim, on_gpu):
    on_gpu("true")
    shim("-arch=sm_90", f"--nvshim-frontend={route}", AFTER_WAIT)
    assert on_gpu("./a.out").stdout == "ok\n"


@ROUTES
def test_memory_that_is_only_read_still_goes_through_the_read_only_cache(kernels, route):
    text = kernels("other-threads", route)["read_only_tiles"]
    assert text.count("ld.global") == text.count("ld.global.nc") > 0


@ROUTES
def test_inline_ptx_reads_a_register_that_is_not_an_operand_each_time(kernels, route):
    text = kernels("other-threads", route)["register_in_assembly"]
    assert len(re.findall(r"mov\.u32 %\w+, kept;", text)) == 2 or (route == "ptx" and "34" in text)


@ROUTES
def test_two_names_for_dynamic_shared_memory_alias(kernels, route):
    built = kernels("two-names-for-dynamic-shared", route)
    assert re.findall(r"(ld|st)\.shared", built["overlay"]) == ["st", "st", "ld"]
    assert built["named_in_ptx"].count("ld.shared") == 2  # ptxas knew both names


@pytest.mark.parametrize("kernel", ["rows_of_a_tile", "ring", "scattered_in_one_array"])
def test_an_early_load_is_tested_against_all_lanes_stores(kernels, kernel):
    text = kernels("lanes-share-memory", "source")[kernel]
    assert events(text) == "lsls" and "redux.sync.min" in text and "redux.sync.max" in text
    before_redux = kernels("lanes-share-memory", "source", "-arch=sm_75")[kernel]
    assert before_redux.count("ld.global") == 2 and events(before_redux) == "lsls"


def test_two_parameters_are_tested_as_if_they_were_one_array(kernels):
    text = kernels("lanes-share-memory", "source")["one_array_twice"]
    assert re.search(r"setp\.\w+\.u32\s.*, 25[45];", text)  # 31 words to each side


@pytest.mark.parametrize("kernel", ["last_word_first", "last_vector_first"])
def test_vectors_keep_the_order_of_stores_that_lanes_may_overlap(kernels, kernel):
    def offsets(text, form):
        return [
            int(n or 0) for n in re.findall(rf"st[.\w]*\.global\.{form}\s+\[%\w+\+?(\d*)\]", text)
        ]

    theirs, ours = (kernels("lanes-share-memory", route)[kernel] for route in ("nvcc", "source"))
    assert offsets(ours, "b32") == offsets(theirs, "u32") and "vote.sync.all" in ours
    assert offsets(ours, r"v\d\.b\d+") == [
        each for each in offsets(theirs, "u32") if each % 16 == 0
    ]


def test_a_warp_in_step_keeps_nvccs_code_under_a_fast_compile(kernels, nvcc):
    if "-Ofc" not in nvcc("--help").stdout:
        pytest.skip("this toolkit has no -Ofc")
    ours, theirs = (kernels("warp-chain-without-sync", e, "-Ofc=mid") for e in ("auto", "nvcc"))
    assert ours == theirs


@pytest.mark.parametrize(
    "code",
    [
        "a[t ^ 1] = a[t]; a[t] *= t;",
        "a[t] += m; a[t + (m | 1)] += t; a[99] = a[t];",
        "a[t] = m; a[t] += a[t + 1u];",
        "for (int i = 0; i < 3; i++) a[t + (m | 1)] = m, a[t] += t;",
        "for (int i = 0; i < 3; i++) a[t ^ 16] = m, a[t] += t;",
        "a[t] = m; a[t] += a[t + (m | 1)]; a[t + (m | 1)] += a[t];",
    ],
)
def test_an_element_that_a_thread_comes_back_to_is_used_as_under_nvcc(nvcc, shim, tmp_path, code):
    (tmp_path / "a.cu").write_text(
        f"__global__ void k(int *a, int m) {{ int t = threadIdx.x; {code} }}"
    )

    def accesses(compiler, *flags):
        compiler("-arch=sm_90", "-ptx", "a.cu", *flags)
        return re.findall(r"\b(ld|st)(?:\.volatile)?\.global", (tmp_path / "a.ptx").read_text())

    ours = iter(accesses(shim, "--nvshim-frontend=source", "--nvshim-no-speculate-loads"))
    assert all(each in ours for each in accesses(nvcc))  # in order, with perhaps more between

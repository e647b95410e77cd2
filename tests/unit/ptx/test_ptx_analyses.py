"""Waiting, frames, occupancy and grafts, on small pieces of PTX."""

from dataclasses import replace

import pytest

from nvshim.backend import frames, ptxas
from nvshim.backend.call_graph import graph_of
from nvshim.backend.grafting import Donor
from nvshim.backend.waiting import Waits
from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.driver.context import find_toolchain
from nvshim.pipeline.enforcement import Enforcer
from nvshim.pipeline.guarantees import Judge
from nvshim.pipeline.trials import Job, Reference, Trials, Yardstick
from nvshim.toolkit import architectures

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
REGISTERS = ".reg .b32 %r<3>;\n.reg .b64 %rd<3>;\n.reg .pred %p;\n"
PLAIN = "ld.global.u32 %r3, [%rd1];"
ATOMIC, TEST = "atom.global.add.u32 %r1, [%rd1], 0;\n", "setp.eq.u32 %p, %r1, 0;\n"


def function(name, body, kind=".func"):
    return f"{kind} {name}()\n{{\n{REGISTERS}{body}\nret;\n}}\n"


def kernel(body, name="k"):
    return function(name, body, ".visible .entry")


def loop(body):
    return f"$L:\n{body}\n@%p bra $L;\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (kernel(loop(ATOMIC + TEST)), True),
        (kernel(loop(ATOMIC)), False),
        (kernel(ATOMIC + TEST + "membar.gl;" + loop("")), False),
        (kernel(loop(ATOMIC.replace("global", "shared") + TEST)), False),
        *(
            (kernel(loop(f"ld.{kind}.u32 %r1, [%rd1];")), True)
            for kind in ("volatile", "acquire.gpu", "relaxed.sys.global", "global.cv", "global.cg")
        ),
        (kernel(loop("ld.volatile.shared.u32 %r1, [%rd1];")), False),
        (kernel(loop("fence.acq_rel.gpu;")), True),
        (kernel(loop("fence.acq_rel.cluster;")), True),
        (kernel(loop("membar.cta;")), False),
        (kernel(loop(PLAIN + "bar.red.or.pred %p, 0, %q;")), True),
        (kernel(ATOMIC + loop(PLAIN)), True),
        (kernel(ATOMIC + loop(PLAIN + "add.s64 %rd1, %rd1, 4;")), False),
        (kernel(ATOMIC + loop(PLAIN + "st.global.u32 [%rd2], %r3;")), False),
        (kernel(loop("nanosleep.u32 9;")), True),
        (kernel("mov.u32 %r1, %envreg1;"), True),
        (".global .u32 nanosleep_atom;\n" + kernel(loop("st.u32 [nanosleep_atom], %r1;")), False),
        (function("f", ATOMIC + TEST) + kernel(loop("call f;")), True),
        (function("f", ATOMIC + TEST) + kernel("call f;" + loop("")), False),
        (function("f", ATOMIC + TEST + "@%p call f;") + kernel("call f;"), True),
        (function("f", loop(ATOMIC + TEST)) + kernel("mov.u64 %rd1, f; call %rd1, (), p;"), True),
        (function("f", loop(ATOMIC + TEST)) + kernel(""), False),
        (".extern .func f();\n" + kernel("call f;"), True),
    ],
)
def test_which_kernels_may_wait(text, expected):
    assert Waits(graph_of(HEADER + text)).may_wait("k") == expected


@pytest.mark.parametrize(
    ("sm", "registers", "block", "shared", "warps"),
    [
        (90, 32, 32, 0, 64),
        (90, 33, 32, 0, 48),
        (90, 65, 32, 0, 28),
        (90, 255, 32, 0, 8),
        (90, 24, 1, 0, 32),
        (90, 24, 4, 48 * 1024, 16),
        (75, 24, 32, 0, 32),
        (86, 24, 32, 0, 48),
        (120, 41, 32, 0, 40),
    ],
)
def test_resident_warps(sm, registers, block, shared, warps):
    chip = architectures.architecture(sm)
    assert chip.resident_warps(registers, block, shared) == warps
    limit = architectures.registers_for(warps)
    assert limit >= registers and chip.resident_warps(limit, block, shared) == warps
    assert limit == 255 or chip.resident_warps(limit + 1, block, shared) < warps


@pytest.mark.parametrize(("sm", "older"), [(76, 75), (91, 90), (107, 103), (130, 121)])
def test_an_unknown_architecture_has_older_features_and_the_most_room(sm, older):
    largest = architectures.architecture(architectures.LARGEST_GPU)
    room = {name: getattr(largest, name) for name in ("warps", "blocks", "shared")}
    assert architectures.architecture(sm) == replace(architectures.architecture(older), **room)


def test_frames_are_summed_from_one_recursive_call_to_the_next():
    def excess(ours, theirs):
        stacks = [
            frames.Stack(graph_of(HEADER + t + kernel("call f;")), f) for t, f in (ours, theirs)
        ]
        return frames.excess("k", *stacks, follow_pointers=False)

    inlined, twice = function("f", "call f;"), function("f", "call f; call f;")
    apart = function("leaf", "") + function("f", "call leaf; call f;")
    assert excess((inlined, {"f": 24}), (apart, {"f": 24, "leaf": 8})) is None
    assert "32 bytes in f" in excess((inlined, {"f": 32}), (apart, {"f": 24, "leaf": 8}))
    assert "32 bytes in f" in excess((apart, {"f": 16, "leaf": 16}), (inlined, {"f": 24}))
    assert "8 bytes against" in excess((inlined, {"k": 8}), (inlined, {}))
    assert "2 against nvcc's 1" in excess((twice, {"f": 8}), (inlined, {"f": 24}))


@pytest.fixture(scope="module")
def assembler(real_nvcc):
    return find_toolchain(real_nvcc).ptxas


def test_a_graft_brings_its_own_callees_and_shares_what_has_an_identity(assembler, tmp_path):
    def unit(value, file):
        tile = ".shared .align 4 .b8 tile[64];\nst.shared.u32 [tile], 1;\n"
        return (
            f"{HEADER}.global .u32 state;\n.global .u32 $table = {value};\n.func helper();\n"
            + function("helper", f"{tile}ld.u32 %r1, [$table];\nst.u32 [state], {value};")
            + function("f", "\t.loc 1 7 0\ncall helper;\nmov.u64 %rd1, f;", ".visible .func")
            + kernel("call helper;")
            + f'.file 1 "{file}"\n'
        )

    donor = Donor(unit(11, "ours.cu"), unit(22, "theirs.h"))
    text = donor.graft({"f"})
    graph = graph_of(text)
    (copy,) = graph.calls("f")
    named = {each.name: each for each in graph.variables("f")}
    assert "22" in graph.defined[copy].text and "11" in graph.defined["helper"].text
    assert named.keys() & {each.name for each in graph.variables("k")} == {"state", "tile"}
    assert [each.initializer.value for each in named.values() if each.initializer] == [22]
    assert graph.module.files[2] == "theirs.h" and ".loc 2 7 0" in graph.defined["f"].text
    assert graph.address_taken == ["f"]
    equal = graph_of(Donor(unit(11, "a"), unit(11, "a")).graft({"f"}))
    assert "$table" in {each.name for each in equal.variables("f")}
    both = donor.graft({"f", "k"})
    assert "helper" not in graph_of(both).module.functions
    for each in (text, both):
        (tmp_path / "a.ptx").write_text(each)
        options = CodeOptions("sm_90", relocatable=True)
        assert not ptxas.assemble(assembler, tmp_path / "a.ptx", tmp_path / "a", options).messages
    assert not Donor(unit(11, "a"), unit(11, "a").replace(".u32 state", ".u8 state")).offers("k")


def shared(size):
    body = f".shared .b8 tile[{size}];\nst.volatile.shared.u8 [tile], 1;"
    return kernel(body)


def stack(size):
    index = "mov.u32 %r1, %tid.x;\nmov.u32 %r2, array;\nadd.u32 %r2, %r2, %r1;\n"
    access = "st.local.u8 [%r2], 1;\nld.local.u8 %r1, [array];\nst.global.u32 [%rd1], %r1;"
    return kernel(f".local .b8 array[{size}];\n{index}{access}")


@pytest.mark.parametrize(
    ("ours", "theirs", "reason"),
    [
        (shared(64), shared(60), "64 bytes of shared memory against nvcc's 60"),
        (shared(60), shared(60), None),
        (stack(4000), stack(2000), "4000 bytes of stack against nvcc's 2000"),
        (stack(800), stack(80), None),
        (
            kernel(loop("nanosleep.u32 9; bar.sync 3;")),
            kernel(loop("nanosleep.u32 9;")),
            "4 barriers",
        ),
    ],
)
def test_other_resources_take_nvccs_kernel_and_say_why(assembler, tmp_path, ours, theirs, reason):
    (file := tmp_path / "reference.ptx").write_text(HEADER + theirs + kernel("", "other"))
    job = Job(
        *(CodeOptions("sm_90"), Settings(), (8, 0), assembler, tmp_path),
        reference=lambda: Reference(file, False),
    )
    yardstick = Yardstick(job)
    judge = Judge(job, yardstick, Trials(job, yardstick))
    finished = Enforcer(HEADER + ours + kernel("", "other"), job, yardstick, judge).finish()
    expected = graph_of(HEADER + (theirs if reason else ours)).defined["k"]
    assert graph_of(finished.ptx).defined["k"].text == expected.text
    assert list(finished.origins) == ["k"] * bool(reason)
    assert all(o.candidate == "nvcc" and reason in o.reason for o in finished.origins.values())


def test_an_unoptimised_callee_has_its_frame_whichever_kernel_is_listed_before_it(
    assembler, tmp_path
):
    text = function("f", "@%p call f;") + kernel("call f;", "a") + kernel("call f;", "b")
    (file := tmp_path / "a.ptx").write_text(HEADER + text)
    options = CodeOptions("sm_90", ptxas_arch="sm_90", ptxas_options=("-Ofc=max",))
    figures = ptxas.assemble(assembler, file, tmp_path / "a", options).figures
    assert figures["a"].frames["f"] == figures["b"].frames["f"] > 0

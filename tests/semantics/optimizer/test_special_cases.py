"""Shifts for divisions, predicated counts and hints for L2."""

import random
import re
from pathlib import Path

import pytest
from host_run import HEAD, results
from transforming import fires

from nvshim.formats import ptx
from nvshim.ir.model import Module
from nvshim.transforms.version_divisors import version_divisors

SOURCE = Path(__file__).with_name("special_cases.cu")
FROM_SOURCE = ("-arch=sm_90", "--nvshim-frontend=source")


@pytest.fixture(scope="module")
def kernels(run, root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("special")
    run(root / "bin/nvcc", *FROM_SOURCE, "-ptx", SOURCE, "-o", "out.ptx", cwd=folder)
    return {each.name: each.text for each in ptx.parse((folder / "out.ptx").read_text()).kernels}


@pytest.mark.parametrize("flags", [[], ["-lineinfo"]])
def test_the_results_are_nvccs(flags, nvccs_output, shim, runnable, on_gpu):
    shim(*FROM_SOURCE, *flags, *runnable, SOURCE, "-o", "shim")
    expected = nvccs_output("-arch=sm_90", SOURCE).stdout.splitlines()
    assert {line.split()[0] for line in expected} == {"cudaSuccess"}
    assert on_gpu("./shim").stdout.splitlines() == expected


def test_only_divisors_known_at_launch_get_a_second_body(kernels):
    with_shifts = {name for name, text in kernels.items() if "popc" in text}
    assert with_shifts == {"split_signed", "split_unsigned", "split_wide", "split_record"}


@pytest.mark.parametrize("kind", ["i32", "i64"])
@pytest.mark.parametrize("opcode", ["udiv", "urem", "sdiv", "srem"])
def test_shifts_give_the_results_of_divisions(opcode, kind):
    """The dividend comes from memory, and the divisor is `x`."""
    narrow, widen = ("trunc", "zext") if kind == "i32" else ("bitcast", "bitcast")
    text = f"""{HEAD}
  %divisor = {narrow} i64 %x to {kind}
  %dividend = load {kind}, ptr addrspace(1) %a
  %result = {opcode} {kind} %dividend, %divisor
  %wide = {widen} {kind} %result to i64
  ret i64 %wide
}}"""
    module, bits = Module.parse(text), int(kind[1:])
    assert fires(version_divisors, module)
    pick = random.Random(0)
    edges = [0, 1, -1, -2, -8, 2 ** (bits - 1) - 1, -(2 ** (bits - 1))]
    numbers = edges + [pick.getrandbits(bits) >> pick.randrange(bits) for _ in range(20)]
    memory = b"".join((sign * n % 2**64).to_bytes(8, "little") for n in numbers for sign in (1, -1))
    tried = [2**power for power in range(bits)] + [3, 6, 2**bits - 2, 2**bits - 8]
    cases = [(at, 0, divisor) for at in range(0, len(memory), 8) for divisor in tried]
    assert results(str(module), cases, memory) == results(text, cases, memory)


def test_an_inner_loops_count_is_worked_out_before_the_outer_loop(kernels):
    before = re.split(r"\$\w+:", kernels["matches"])[0]
    assert re.search(r"and\.b32\s+%r\d+, %r\d+, 3;", before)


def test_a_count_is_one_predicated_addition(kernels):
    assert re.search(r"@%p\d+ add\.s32", kernels["matches"])


def test_l2_fetches_more_only_where_the_next_bytes_are_wanted(kernels):
    assert re.findall(r"ld\.global(\.L2::256B)?", kernels["cube"]) == [".L2::256B", ""]
    assert "L2::256B" in kernels["own_row"]
    assert "L2::256B" not in kernels["own_column"]

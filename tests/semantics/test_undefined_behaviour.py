"""What C leaves undefined and PTX does not is compiled as nvcc compiles it."""

import re

import pytest

from nvshim.backend import target
from nvshim.config.unit import CodeOptions
from nvshim.frontend.semantics import division, shifts
from nvshim.ir import llvm
from nvshim.ir.model import Module
from nvshim.transforms.utils import opaque

ROUTES = pytest.mark.parametrize("route", ["source", "ptx"])
LEVELS = pytest.mark.parametrize("level", [(), ("--nvshim-opt=2",)], ids=["tuned", "O2"])


def opcodes(text):
    return re.findall(r"^\t(?:@\S+ )?([a-z][\w.]*)\s", text, re.MULTILINE)


@LEVELS
@pytest.mark.parametrize(
    ("kernel", "patched"),
    [
        ("test_after_division", 2),
        ("zero_on_one_path", 1),
        ("unused_remainder", 1),
        ("most_negative", 1),
    ],
)
def test_a_division_does_not_remove_the_test_of_its_divisor(kernels, kernel, patched, level):
    text = kernels("undefined-in-c", "source", *level)[kernel]
    assert re.search(r"(div|rem)\.s32", text)
    assert len(re.findall(r"selp\.b32\s+%r\d+, (?:%r\d+, )?[56],", text)) == patched


@pytest.mark.parametrize("kernel", ["unset_member", "unset_shared", "no_result"])
def test_an_undefined_value_does_not_empty_the_kernel(kernels, kernel):
    assert re.search(r"st\.global\.b32\s+\[%rd\d+\],", kernels("undefined-in-c", "source")[kernel])


def test_an_index_is_still_tested_for_overflow(kernels):
    built = kernels("undefined-in-c", "source")
    assert len(re.findall(r"setp\.\w+\.s32.*, (?:0|-1);", built["index_tested_for_overflow"])) >= 2
    assert re.search(r"setp\.\w+\.s32.*, -1;", built["stride_until_overflow"])


def test_a_pair_of_shifts_clamps_and_a_rotation_wraps(kernels):
    def shifts_of(name, route):
        found = opcodes(kernels("undefined-in-c", route)[name])
        return sorted(each[:5] for each in found if each.startswith(("sh", "sel", "min")))

    pairs = ("shift_pair", "masked_shifts_added", "whole_width")
    for name in (*pairs, "rotation_wraps", "half_masked_rotation"):
        assert shifts_of(name, "source") == shifts_of(name, "nvcc")


@pytest.mark.parametrize("route", ["source", "auto"])
def test_a_rotation_wraps_only_where_it_does_under_nvcc(kernels, route):
    def forms(route):
        counted = r"^\t(sh[fl])\.[\w.]+\s.*, %r\d+;"  # by a register
        built = kernels("rotations-in-loops", route)
        return {name: set(re.findall(counted, text, re.MULTILINE)) for name, text in built.items()}

    assert forms("nvcc")["same_count"] == {"shl"} and forms("nvcc")["both"] == {"shl", "shf"}
    assert forms(route) == forms("nvcc")


def test_a_unit_with_both_kinds_of_rotation_is_lifted_for_link_time_optimisation(shim, root):
    source = root / "fixtures/cases/rotations-in-loops.cu"
    result = shim("-arch=sm_90", "-dlto", "-dc", source, "-o", "a.o")
    assert "IR lifted from nvcc's PTX: with -dlto, it has a rotation" in result.stderr


def test_an_index_is_still_compared_with_its_wide_value(kernels):
    assert kernels("undefined-in-c", "source")["index_tested_by_widening"].count("setp.") == 2


def test_a_guarded_power_of_two_is_still_no_division(kernels):
    assert "rem." not in kernels("undefined-in-c", "source")["doubling_stride"]


@pytest.mark.parametrize("kernel", ["table_of_zeros", "table_of_sentinels"])
def test_a_constant_table_that_the_host_fills_is_read(kernels, kernel):
    assert "ld.const" in kernels("undefined-in-c", "source")[kernel]


def test_an_unset_scalar_keeps_the_value_of_the_last_round(kernels):
    text = kernels("undefined-in-c", "source")["kept_from_last_round"]
    assert re.search(r"selp\.b32\s+(%r\d+), %r\d+, \1,", text)


def test_an_fma_with_a_neutral_operand_stays_one(kernels):
    assert opcodes(kernels("undefined-in-c", "source")["neutral_operands"]).count("fma.rn.f32") == 2


@ROUTES
def test_masks_on_the_bits_of_a_float_stay_integer_operations(kernels, route):
    found = set(opcodes(kernels("undefined-in-c", route)["payloads"]))
    assert {"and.b32", "xor.b32", "or.b32"} <= found and not {"abs.f32", "neg.f32"} & found


@ROUTES
def test_a_product_with_another_use_is_not_fused(kernels, route):
    assert "fma" not in kernels("undefined-in-c", route)["fraction"]


def test_a_product_that_the_next_round_uses_is_rounded(kernels):
    assert "mul.rn.f32" in kernels("undefined-in-c", "source")["equal_products"]


def test_fdividef_of_one_is_no_reciprocal(kernels):
    assert "div.approx.f32" in kernels("undefined-in-c", "source")["huge_divisor"]


def folded(operation):
    """The function after the guards and LLVM's -O3, with its opaque values still in place."""
    module = Module.parse(f"define i32 @f(i32 %x) {{\nentry:\n  %r = {operation}\n  ret i32 %r\n}}")
    options, function = CodeOptions("sm_90"), module.functions["f"]
    division.guard_divisors(function)
    shifts.clamp_counts(function, options, wraps=bool)
    handle = llvm.parse(str(module))
    target.run_standard(handle, options, 3, quiet=True)
    return Module.parse(str(handle)).functions["f"]


@pytest.mark.parametrize(
    "operation", ["udiv i32 %x, 0", "srem i32 %x, 0", "sdiv i32 -2147483648, -1", "shl i32 %x, 40"]
)
def test_llvm_cannot_see_through_the_opaque_zero(operation):
    function = folded(operation)
    assert any(map(opaque.is_opaque, function.instructions())) and "poison" not in function.body


def test_a_quotient_by_two_to_the_width_is_zero(kernels):
    text = kernels("products-and-powers", "source")["by_a_power"]
    assert "div." not in text and not re.search(r"and\.b32\s.*, 31;", text)

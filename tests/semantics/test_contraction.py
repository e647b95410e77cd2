"""Products are fused where nvcc's build fuses them, and nowhere else."""

import re

import pytest

from nvshim.config.unit import CodeOptions
from nvshim.ir.model import Module
from nvshim.pipeline import optimize


@pytest.mark.parametrize("route", ["source", "ptx"])
def test_each_kernel_has_nvccs_arithmetic(route, nvcc, shim, run, root, tmp_path, cuda_tool):
    def arithmetic(compiler, *flags):
        compiler("-arch=sm_90", "-cubin", root / "tests/semantics/products.cu", "-o", "a", *flags)
        _, *parts = re.split(
            r"Function : (\w+)", run(cuda_tool("cuobjdump"), "-sass", tmp_path / "a").stdout
        )
        found = (sorted(re.findall(r"\bF(?:FMA|MUL|ADD)\b", each)) for each in parts[1::2])
        return dict(zip(parts[::2], found, strict=True))

    expected = arithmetic(nvcc)
    assert expected["fraction"] == ["FADD", "FMUL"] and expected["two_sums"] == ["FFMA", "FFMA"]
    assert arithmetic(shim, f"--nvshim-frontend={route}") == expected


@pytest.mark.parametrize("fmad", [True, False], ids=["compiled", "injected"])
def test_a_distant_sum_does_not_take_a_product_that_is_also_stored(fmad):
    padding = "".join(f"  store volatile i32 {at}, ptr %o\n" for at in range(600))
    ir = f"""define ptx_kernel void @k(ptr %o, float %a, float %b, float %c) {{
entry:
  %p = fmul contract float %a, %b
  store volatile float %p, ptr %o
{padding}  %s = fadd contract float %p, %c
  store volatile float %s, ptr %o
  store volatile float %a, ptr %o
  ret void
}}"""
    text = optimize.emit_ptx(str(Module.parse(ir)), CodeOptions("sm_90", fmad=fmad), (8, 0))
    assert "add." in text and "fma." not in text


def test_lifted_half_arithmetic_is_not_fused_without_fmad(shim, tmp_path):
    (tmp_path / "a.cu").write_text(
        "__global__ void k(short *p) {"
        ' asm("mul.f16 %0, %0, %1; add.f16 %0, %0, %2;" : "+h"(p[0]) : "h"(p[1]), "h"(p[2])); }'
    )
    shim("-ptx", "-fmad=false", "--nvshim-frontend=ptx", "a.cu")
    assert "mul.rn.f16" in (tmp_path / "a.ptx").read_text()


def test_unrolling_fuses_no_product_with_the_next_iterations_sum(shim, tmp_path):
    (tmp_path / "a.cu").write_text(
        "__global__ void k(float *o, const float *x, float w, float y, int n) { float p = 0;"
        " for (int i = threadIdx.x; i < n; i += blockDim.x) o[i] = w - p, p = x[i] * y; }"
    )
    shim("-ptx", "--nvshim-frontend=source", "a.cu")
    products = re.findall(r"\b(?:mul|fma)\S*\.f32", (tmp_path / "a.ptx").read_text())
    assert len(products) > 8 and set(products) == {"mul.rn.f32"}


def test_a_product_that_nvcc_keeps_across_an_atomic_is_not_fused(nvcc, shim, tmp_path):
    (tmp_path / "a.cu").write_text(
        """__global__ void k(float *out, const float *in, float scale) {
          __shared__ int counts[64];
          const int cell = floorf(in[threadIdx.x] * scale);
          atomicAdd(counts + (cell & 63), 1);
          out[threadIdx.x] = in[threadIdx.x] * scale - cell;
        }"""
    )

    def products(compiler, *flags):
        compiler("-ptx", "a.cu", *flags)
        return re.findall(r"\b(?:mul|fma)\S*\.f32", (tmp_path / "a.ptx").read_text())

    assert products(nvcc) == ["mul.f32"]  # with two uses
    assert products(shim, "--nvshim-frontend=source") == ["mul.f32", "mul.rn.f32"]


def test_a_test_of_alignment_does_not_change_which_product_is_fused(shim, tmp_path):
    (tmp_path / "a.cu").write_text(
        """__global__ void k(float *out, const float *in) {
          const float *p = in + 16 * threadIdx.x, a = p[0], b = p[1], c = p[2], d = p[3];
          out[0] = b * p[5] - c * p[4];
          out[1] = c * d - a * p[5];
        }"""
    )
    log = shim(
        "-ptx", "--nvshim-frontend=source", "--nvshim-remarks=rejoin-products", "a.cu"
    ).stderr
    assert "a.cu:4: remark: [rejoin-products]" in log


def test_a_product_whose_negation_is_stored_is_not_fused(kernels):
    (text,) = [v for k, v in kernels("products-and-powers", "source").items() if "negated" in k]
    assert "mul.rn.f32" in text and "fma" not in text


# In each, the product of one term has the factor 3, and that of the other 5.
CHOICES = {
    "call": "o[0] = fabsf(a) * 3 + ((b + c) * b + c) * 5",
    "conversion": "o[0] = (float)(int)a * 3 + (b / c / b / c) * 5",
    "division": "o[0] = (b / c / b / c) * 5 + a / b * 3",
    "unrolled": "float g = o[99] / a / b / c / a / b / c, h = g / a;"
    "for (int k = 0; k < 3; k++) o[k] = (h - o[8 * k + 8]) * 3 + (g - o[8 * k + 12]) * 5",
    "after_a_sine": "o[0] = o[1] * 3 + sinf(a) * 5",
}


def test_the_same_of_two_products_is_fused(nvcc, shim, tmp_path):
    kernel = 'extern "C" __global__ void {}(float *o, float a, float b, float c) {{ {}; }}\n'
    (tmp_path / "a.cu").write_text("".join(map(kernel.format, CHOICES, CHOICES.values())))

    def fused(compiler, *flags):
        compiler("-arch=sm_90", "-ptx", "a.cu", *flags)
        _, *parts = re.split(r"\.entry (\w+)", (tmp_path / "a.ptx").read_text())
        found = (re.findall(r"fma.* 0f(404|40A)00000,", each) for each in parts[1::2])
        return dict(zip(parts[::2], found, strict=True))

    expected = fused(nvcc)
    assert expected["call"] == ["40A"] and expected["unrolled"] == ["404"] * 3
    assert fused(shim, "--nvshim-frontend=source") == expected

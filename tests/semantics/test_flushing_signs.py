"""Under -ftz, `-x` and `fabsf(x)` flush a denormal, which an operation on its bits would not."""

import re

from nvshim.formats import ptx

VALUES = {
    "masked": "__uint_as_float(u[1] & 0x807fffff)",
    "shifted": "__uint_as_float(u[1] >> 9)",
    "half_of_wide": "__uint_as_float(wide >> 32)",
    "chosen": "__uint_as_float(u[2] ? u[1] >> 9 : u[3] & 255)",
    "loaded": "f[1]",
    "given": "given",
}
USES = {
    "stored": "f[0] = {}",
    "read": "u[0] += __float_as_uint({})",
    "selected": "f[0] = u[4] & 64 ? {} : f[2]",
}
SIGNS = {"neg": "-{}", "abs": "fabsf({})", "both": "-fabsf({})"}
HEAD = 'extern "C" __global__ void {}(unsigned *u, float *f, unsigned long long wide, float given)'


def test_each_sign_has_nvccs_flushing_instructions(shim, nvcc, tmp_path):
    (tmp_path / "a.cu").write_text(
        "".join(
            HEAD.format(f"{a}_{b}_{c}") + f" {{ {use.format(sign.format(value))}; }}\n"
            for a, sign in SIGNS.items()
            for b, value in VALUES.items()
            for c, use in USES.items()
        )
    )

    def signs(compiler, *settings):
        compiler("-arch=sm_90", "-ftz=true", "-ptx", "a.cu", *settings)
        kernels = ptx.parse((tmp_path / "a.ptx").read_text()).kernels
        return {e.name: {*re.findall(r"\b(?:neg|abs)\.ftz\.f32", e.text)} for e in kernels}

    expected = signs(nvcc)
    assert all(expected.values())
    for frontend in ("source", "ptx"):
        assert signs(shim, f"--nvshim-frontend={frontend}") == expected

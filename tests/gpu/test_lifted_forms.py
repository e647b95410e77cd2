"""Each instruction form, lifted, against the instruction itself."""

import json
import re
import sys

import ptx_forms
import pytest
from ptx_route import lifted, round_trip


@pytest.mark.parametrize("ftz", [False, True])
def test_ordinary_instructions_are_not_assembly(ftz):
    native, _ = ptx_forms.forms(ftz)
    ir = lifted(ptx_forms.module(native, ftz))
    assert re.findall(r'asm (?:sideeffect )?"([^"]+)"', ir) == []


@pytest.mark.parametrize(("ftz", "seed"), [(False, None), (True, None), (False, 1), (True, 2)])
def test_results_equal_the_original_s(ftz, seed, nvcc, on_gpu, tmp_path):
    native, others = ptx_forms.forms(ftz)
    lines = native + others
    if ftz:  # The mode concerns only floats.
        lines = [line for line in lines if re.search(r"\.f(16|32)", line)]
    original = ptx_forms.module(lines, ftz, seed)
    (tmp_path / "lines.json").write_text(json.dumps(lines))
    for name, text in (("lifted", round_trip(original)), ("original", original)):
        (tmp_path / f"{name}.ptx").write_text(text)
        nvcc("-arch=sm_90", "-fatbin", f"{name}.ptx", "-o", name)
        on_gpu("true")  # the original is needed only to compare with
    result = on_gpu(sys.executable, ptx_forms.__file__, "lines.json", "original", "lifted")
    assert result.stdout == f"compared {len(lines)}\n"

"""The examples of docs/python.md."""

import json
import os
import re
import shutil
import sys
from importlib.util import find_spec

import pytest

from nvshim.driver.context import find_toolchain


@pytest.fixture
def example(root, on_gpu, tmp_path):
    def run(name, package, **variables):
        on_gpu("true")
        if not (find_spec(package.partition(".")[0]) and find_spec(package)):
            pytest.skip(f"{package} is not installed")
        path = os.pathsep.join(filter(None, (str(root), os.environ.get("PYTHONPATH"))))
        variables |= {"PYTHONPATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        return on_gpu(sys.executable, root / "fixtures/python" / name, env=variables).stdout

    return run


def test_cupy_runs_a_template_with_a_pass_and_its_buffer(example):
    assert example("with_cupy.py", "cupy") == "sum 3000.0\nbytes 8000\n"


def test_cuda_python_runs_a_kernel_with_count(example):
    output = example("with_cuda_python.py", "cuda.bindings")
    assert output.startswith("sum 5000.0\n")
    assert re.search(r"kernel.cu:4 +1,0\d\d +2,000 +8,000", output)


def test_load_inline_runs_a_pass_and_count(example, nvshim, real_nvcc, tmp_path):
    if not shutil.which("ninja"):
        pytest.skip("ninja is not installed")
    home = str(find_toolchain(real_nvcc).home)
    output = example("with_torch.py", "torch", CUDA_HOME=home, TORCH_EXTENSIONS_DIR=str(tmp_path))
    assert output.endswith("sum 800.0\n")
    (kernel,) = json.loads(nvshim("report", "--json").stdout)["count"]
    assert (kernel["flops"], kernel["bytes"]["global"]) == (100, 800)

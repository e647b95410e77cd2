from functools import cache

import pytest

from nvshim.formats import ptx


@pytest.fixture(scope="session")
def kernels(tmp_path_factory, run, root, real_nvcc):
    """kernels(case, route, *flags) -> the PTX of each kernel. A route is nvcc or a front end."""

    @cache
    def build(case, route, *flags):
        output = tmp_path_factory.mktemp("semantics") / "a.ptx"
        shim = [root / "bin/nvcc", f"--nvshim-frontend={route}"]
        source = root / f"fixtures/cases/{case}.cu"
        command = [real_nvcc] if route == "nvcc" else shim
        run(*command, "-w", "-arch=sm_90", *flags, "-ptx", source, "-o", output)
        return {each.name: each.text for each in ptx.parse(output.read_text()).kernels}

    return build

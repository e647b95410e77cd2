"""Objects that several tests share, each compiled once, and ways to look into the results."""

from functools import cache
from pathlib import Path

import pytest

from nvshim.driver.context import find_toolchain
from nvshim.formats import container, elf

FIXTURES = Path(__file__).resolve().parents[3] / "fixtures"


@pytest.fixture(scope="session")
def compiled(tmp_path_factory, run, root, real_nvcc):
    """compiled("link/abi/callee.cu", "source", "-dc") -> the object, for sm_90 unless told.

    The second argument is a front end, or "plain" for NVIDIA's nvcc. Do not change the object.
    """

    @cache
    def compile_once(source, route, *options):
        output = tmp_path_factory.mktemp("object") / f"{Path(source).stem}.o"
        command = [root / "bin/nvcc", f"--nvshim-frontend={route}"]
        arch = [] if any("arch=" in option for option in options) else ["-arch=sm_90"]
        run(
            *([real_nvcc] if route == "plain" else command),
            *arch,
            *options,
            FIXTURES / source,
            "-o",
            output,
        )
        return output

    return compile_once


@pytest.fixture(scope="session")
def toolkit_bin(real_nvcc):
    return find_toolchain(real_nvcc).ptxas.parent


@pytest.fixture(scope="session")
def cuobjdump(run, cuda_tool):
    return lambda *arguments, **options: run(cuda_tool("cuobjdump"), *arguments, **options).stdout


@pytest.fixture
def linked_functions(tmp_path):
    """The kernels and device functions in the linked cubin of a program or a -dlink object."""

    def read(file):
        (part,) = container.read(tmp_path / file)
        ((cubin,),) = (code.fatbin.entries for code in part.code if not code.relocatable)
        symbols = elf.Elf(cubin.code()).symbols
        return {symbol.name for symbol in symbols if symbol.type == "STT_FUNC"}

    return read

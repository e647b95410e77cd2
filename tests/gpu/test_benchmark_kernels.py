"""The programs of benchmarks/kernels, joined into one so that they cost two compiles."""

import re
import sys

import pytest

from nvshim.backend.ptxas import read_usage
from nvshim.formats import ptx
from nvshim.support.demangle import demangle
from nvshim.toolkit.architectures import largest_block

STACK_MARGIN = 32  # bytes: arrays are aligned to 16


@pytest.fixture(scope="module")
def programs(root):
    return sorted((root / "benchmarks/kernels").glob("*.cu"))


@pytest.fixture(scope="module")
def joined(programs, tmp_path_factory):
    lines = [line for path in programs for line in re.findall(r"#include .*", path.read_text())]
    lines = list(dict.fromkeys(lines))
    for path in programs:
        lines += [f"namespace bench_{path.stem} {{", f'#include "{path.name}"', "}"]
    lines += ["int main() {", *(f"bench_{path.stem}::main();" for path in programs), "}"]
    source = tmp_path_factory.mktemp("benchmarks") / "joined.cu"
    source.write_text("\n".join(lines) + "\n")
    return source


@pytest.fixture(scope="module")
def flags(root, joined):
    return ["-arch=sm_90", "-Xptxas=-v", "-I", root / "benchmarks/kernels", joined]


@pytest.fixture(scope="module")
def built(run, root, joined, flags, runnable):
    shim = root / "bin/nvcc", "--nvshim-frontend=source"
    return run(*shim, *flags, *runnable, "-o", joined.with_suffix(""))


@pytest.mark.thorough
def test_registers_stack_and_spills_stay_near_nvccs(nvcc, flags, built, programs, tmp_path):
    ours, theirs = read_usage(built.stderr), read_usage(nvcc("-cubin", "--keep", *flags).stderr)
    kernels = ptx.parse((tmp_path / "joined.ptx").read_text()).functions
    assert ours.keys() == theirs.keys()
    assert len(ours) >= len(programs) >= 24
    for symbol, usage in ours.items():
        context = demangle(symbol)[:200], usage, theirs[symbol]
        # Above 64 registers, one step of occupancy, unless the kernel names its own occupancy.
        if "minnctapersm" not in kernels[symbol].directives:
            fewest = largest_block(theirs[symbol].registers) - 4 * (theirs[symbol].registers > 56)
            assert largest_block(usage.registers) >= fewest, context
        assert usage.stack <= theirs[symbol].stack + STACK_MARGIN, context
        assert usage.spills <= theirs[symbol].spills + STACK_MARGIN, context


@pytest.mark.thorough
def test_every_benchmark_gives_right_results(built, joined, programs, on_gpu):
    assert on_gpu(joined.with_suffix("")).stdout == "ok\n" * len(programs)


def test_compare_times_any_folder(run, root, real_nvcc, tmp_path, on_gpu):
    if not (real_nvcc.resolve().parent.parent / "include/cupti.h").exists():
        pytest.skip("this toolkit has no CUPTI")
    (tmp_path / "list.toml").write_text('["saxpy.cu"]\nflags = "-DUNUSED=\'a b\'"\n')
    command = [sys.executable, root / "benchmarks/compare.py", root / "fixtures"]
    command += ["--list=list.toml", "--flags=-arch=sm_90", "--jobs=1", "--work=work"]
    run(*command, "--stage=build", cwd=tmp_path)
    assert sorted(path.name for path in (tmp_path / "work/saxpy").iterdir()) == ["nvcc", "nvshim"]
    assert "of 1 programs" in on_gpu(*command, "--stage=run").stdout

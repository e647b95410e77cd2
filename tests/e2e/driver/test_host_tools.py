"""Host compilers, their options, and the linkers and tools that handle nvshim's objects."""

import shutil

import pytest


@pytest.fixture
def check(run, cuda_tool, tmp_path):
    def has_our_kernel(program):
        ptx = run(cuda_tool("cuobjdump"), "-ptx", tmp_path / program).stdout
        assert ".entry _Z5saxpyifPKfPf" in ptx and "ld.param.b32" in ptx  # nvcc writes .u32

    return has_our_kernel


@pytest.mark.parametrize(
    "options",
    [
        "-ccbin clang++ -g -Werror all-warnings -Xcompiler -Wall,-Werror",
        "-ccbin g++ -g -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror,-fopenmp",
        "-Xcompiler -fsanitize=address",
    ],
)
def test_host_compiler_options(options, shim, root, check, on_gpu):
    if "clang++" in options and not shutil.which("clang++"):
        pytest.skip("clang++ is not installed")
    build = shim("--nvshim-frontend=source", root / "fixtures/saxpy.cu", *options.split())
    assert "nvshim" not in build.stderr
    check("a.out")
    assert (
        on_gpu("./a.out", env={"ASAN_OPTIONS": "protect_shadow_gap=0:detect_leaks=0"}).stdout
        == "ok\n"
    )


def test_host_link_time_optimisation(shim, root, check, on_gpu):
    """As under nvcc, a second fatbin in the same host LTO link would clash with the first."""
    shim("--nvshim-frontend=source", "-c", "-O2", "-Xcompiler=-flto", root / "fixtures/saxpy.cu")
    shim("--no-device-link", "-Xcompiler=-flto", "saxpy.o")
    check("a.out")
    assert on_gpu("./a.out").stdout == "ok\n"


def test_files_named_after_the_object_keep_their_names(shim, root, tmp_path):
    shim("-c", root / "fixtures/saxpy.cu", "-o", "k.o", "-g", "-Xcompiler=--coverage,-gsplit-dwarf")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.dwo", "k.gcno", "k.o"]


def test_linkers_partial_links_and_stripping(shim, run, root, check, tmp_path, on_gpu):
    sections = "-Xcompiler=-ffunction-sections,-fdata-sections"
    shim("--nvshim-frontend=source", "-c", "-g", sections, root / "fixtures/saxpy.cu")
    run("ld", "-r", "saxpy.o", "-o", "partial.o", cwd=tmp_path)
    run("strip", "--strip-unneeded", "partial.o", cwd=tmp_path)
    linkers = [name for name in ("bfd", "gold", "lld") if shutil.which(f"ld.{name}")]
    for linker in linkers:
        shim("partial.o", f"-Xcompiler=-fuse-ld={linker}", "-Xlinker=--gc-sections", "-o", linker)
        run("strip", linker, cwd=tmp_path)
        check(linker)
    assert {on_gpu(f"./{linker}").stdout for linker in linkers} == {"ok\n"}

"""ccache and sccache, the real programs, never bypass nvshim or return stale code."""

import os
import re

import pytest
import sccache_server

from nvshim.device.dump_folder import DumpFolder

MARKING_PASS = """import nvshim

@nvshim.device_pass(at="optimized")
def mark(module):
    module.text = module.text.replace("store i32 1,", "store i32 {},")
"""


@pytest.fixture
def through(run, root, cuda_tool, tmp_path):
    """Compiles through a launcher, and gives the value that the kernel stores."""
    source = tmp_path / "a.cu"
    source.write_text("__global__ void k(int *p) { *p = 1; }\n")
    os.utime(source, (1, 1))  # ccache distrusts files of this very second

    def compile_(launcher, env, *arguments):
        (tmp_path / "a.o").unlink(missing_ok=True)
        command = [launcher, root / "bin/nvcc", "-c", "a.cu", "-o", "a.o", *arguments]
        run(*command, cwd=tmp_path, env={"NVSHIM_FRONTEND": "source", **env})
        ptx = run(cuda_tool("cuobjdump"), "-ptx", tmp_path / "a.o").stdout
        return int(re.search(r"st\.global\.b32 \[\S+\], (\d+);", ptx)[1])  # nvcc writes .u32

    return compile_


def test_ccache_in_depend_mode(ccache, through, tmp_path):
    program, env = ccache
    env = {**env, "CCACHE_DEPEND": "1"}
    assert through(program, env, "-MD") == 1
    (tmp_path / "mark.py").write_text(MARKING_PASS.format(2))
    assert through(program, {**env, "NVSHIM_PASS": "mark.py"}, "-MD") == 2


def test_ccache_too_sloppy_to_be_safe_stores_nothing(ccache, through, run):
    program, env = ccache
    env = {**env, "CCACHE_SLOPPINESS": "time_macros"}
    assert through(program, env) == 1
    assert "files_in_cache\t0\n" in run(program, "--print-stats", env=env).stdout
    with pytest.raises(AssertionError, match="set CCACHE_NODIRECT=1"):
        through(program, {**env, "CCACHE_DEPEND": "1"}, "-MD")


def test_sccache_lists_the_dependencies_that_nvcc_lists(nvcc, run, root, tmp_path):
    """Given an absolute source, as by CMake, the last step of the plan writes them."""
    for name in ("host only.h", "device.h"):
        (tmp_path / name).touch()
    source = '#ifdef __CUDA_ARCH__\n#include "device.h"\n#else\n#include "host only.h"\n#endif\n'
    (tmp_path / "a.cu").write_text(source)
    arguments = tmp_path / "a.cu", "-MP", "-MT", "target", "-MF"
    nvcc("-MM", *arguments, "nvcc.d")
    with sccache_server.running(True, tmp_path) as (sccache, env):
        run(sccache, root / "bin/nvcc", "-c", "-MMD", *arguments, "a.d", cwd=tmp_path, env=env)
    rule = (tmp_path / "a.d").read_text()
    assert "device.h" in rule and "only.h" in rule
    assert set(rule.split()) == set((tmp_path / "nvcc.d").read_text().split())


@pytest.fixture
def replay(shim, run, tmp_path):
    """Runs the lines that `--dryrun` prints, as sccache does."""

    def replay_(*arguments):
        plan = shim("--dryrun", "--keep", *arguments).stderr
        lines = "\n".join(re.findall(r"(?m)^#\$ (.*)", plan))
        return run("sh", "-ec", re.sub(r"(?m)^(\w+)=(.*)", r"export \1='\2'", lines), cwd=tmp_path)

    return replay_


def test_a_replayed_plan_gives_a_program_its_results(replay, nvshim, root, on_gpu):
    replay("-dc", "-dlto", "-arch=sm_90", root / "fixtures/saxpy.cu", "--nvshim-pass=count")
    link = nvshim("run", "--", "nvcc", "-dlto", "-arch=sm_90", "saxpy.o")
    assert "1 merged at a -dlto link" in link.stderr
    assert on_gpu("./a.out").stdout == "ok\n"
    assert "saxpy" in nvshim("report").stdout


def test_a_job_leaves_an_edited_dump_alone(replay, tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(int *p) { *p = 4711; }\n")
    arguments = "-ptx", "a.cu", "--nvshim-dump-ir=ir", "--nvshim-frontend=source"
    replay(*arguments)
    (stage,) = tmp_path.glob("ir/*/*/00-frontend.ll")
    stage.write_text(edit := stage.read_text().replace("4711", "4712"))
    assert f"the edited {stage} is kept" in replay(*arguments).stderr
    assert "4711" in (tmp_path / "a.ptx").read_text()
    assert "compiled again" not in replay(*arguments, "--nvshim-override-ir=ir").stderr
    assert "4712" in (tmp_path / "a.ptx").read_text() and stage.read_text() == edit
    assert DumpFolder(stage.parent).edits().keys() == {stage.name}

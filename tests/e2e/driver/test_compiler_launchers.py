"""ccache and sccache, the real programs, never bypass nvshim or return stale code."""

import os
import re
import shutil
import socket

import pytest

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


@pytest.fixture
def ccache(tmp_path):
    program = shutil.which("ccache") or pytest.skip("ccache is not installed")
    return program, {"CCACHE_DIR": str(tmp_path / "ccache")}


@pytest.fixture
def sccache(run, tmp_path):
    program = shutil.which("sccache") or pytest.skip("sccache is not installed")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    env = {"SCCACHE_DIR": str(tmp_path / "sccache"), "SCCACHE_SERVER_PORT": str(port)}
    run(program, "--start-server", env=env)
    yield program, env
    run(program, "--stop-server", env=env)


def values_as_a_pass_changes(through, program, env, tmp_path):
    values = [through(program, env)]
    for value in (2, 3, 2):
        (tmp_path / "mark.py").write_text(MARKING_PASS.format(value))
        values.append(through(program, {**env, "NVSHIM_PASS": "mark.py"}))
    return values


def test_ccache(ccache, through, run, tmp_path):
    program, env = ccache
    assert values_as_a_pass_changes(through, program, env, tmp_path) == [1, 2, 3, 2]
    assert "preprocessed_cache_hit\t1\n" in run(program, "--print-stats", env=env).stdout


def test_ccache_in_depend_mode(ccache, through, tmp_path):
    program, env = ccache
    env = {**env, "CCACHE_DEPEND": "1"}
    assert through(program, env, "-MD") == 1
    (tmp_path / "mark.py").write_text(MARKING_PASS.format(2))
    assert through(program, {**env, "NVSHIM_PASS": "mark.py"}, "-MD") == 2


def test_ccache_sees_the_headers_of_hooks(ccache, through, run, tmp_path):
    program, env = ccache
    (tmp_path / "hooks.cu").write_text('#include "hook.h"\n')
    for body in ("", "__nanosleep(1);"):
        (tmp_path / "hook.h").write_text(f'extern "C" __device__ void hook() {{ {body} }}\n')
        through(program, {**env, "NVSHIM_LINK_IR": "hooks.cu"})
    assert "\ncache_miss\t2\n" in run(program, "--print-stats", env=env).stdout


def test_ccache_too_sloppy_to_be_safe_stores_nothing(ccache, through, run):
    program, env = ccache
    env = {**env, "CCACHE_SLOPPINESS": "time_macros"}
    assert through(program, env) == 1
    assert "files_in_cache\t0\n" in run(program, "--print-stats", env=env).stdout
    with pytest.raises(AssertionError, match="set CCACHE_NODIRECT=1"):
        through(program, {**env, "CCACHE_DEPEND": "1"}, "-MD")


def test_sccache(sccache, through, run, tmp_path):
    program, env = sccache
    assert values_as_a_pass_changes(through, program, env, tmp_path) == [1, 2, 3, 2]
    assert re.search(r"Cache hits +[1-9]", run(program, "--show-stats", env=env).stdout)


@pytest.mark.parametrize("flag", ["--nvshim-embed-ir", "--nvshim-pass=count", "-dlto"])
def test_a_replayed_plan_refuses_what_it_cannot_do(flag, shim, run, tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(int *p) { *p = 1; }\n")
    plan = shim("--dryrun", "--keep", "-dc", "a.cu", "-arch=sm_90", flag).stderr
    lines = "\n".join(re.findall(r"(?m)^#\$ (.*)", plan))
    script = re.sub(r"(?m)^(\w+)=(.*)", r"export \1='\2'", lines)
    result = run("sh", "-ec", script, cwd=tmp_path, check=False)
    assert "Build without sccache" in result.stderr
    assert result.returncode == 1 and not (tmp_path / "a.o").exists()

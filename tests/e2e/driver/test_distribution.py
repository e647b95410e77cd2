"""Builds through a real scheduler and worker on the loopback address."""

import json
import os
import re
import runpy
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from nvshim.formats import ir_section
from nvshim.formats.elf import Elf

PASS = """import pathlib, nvshim, beside

HERE = pathlib.Path(__file__).parent

@nvshim.device_pass(at="optimized")
def mark(module):
    number = int(pathlib.Path("number.txt").read_text()) + beside.VALUE
    if (special := HERE / f"{module.kernels[0].name}.txt").exists():
        number = int(special.read_text())
    module.text = module.text.replace("i32 4711", f"i32 {number}")
"""
MAKEFILE = "all: a.o b.o\n%.o: %.cu\n\t$(LAUNCHER) nvcc -c $< -o $@\n"
UNIT_TAG = re.compile(r"(?<=_)[0-9a-f]{16}(?![0-9a-f])")


@pytest.fixture
def cluster(root, tmp_path, monkeypatch):
    script = runpy.run_path(str(root / "scripts/cluster.py"))
    if why := script["obstacle"]():
        pytest.skip(why)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with script["started"]() as started:
        yield started


@pytest.fixture
def project(cluster, root, run, cuda_tool, tmp_path):
    folder, log = tmp_path / "caf\u00e9 project", tmp_path / "log"
    shutil.copytree(root / "fixtures/passes", folder / "real passes")
    (folder / "passes").symlink_to("real passes")
    files = {
        f"{name}.cu": f'extern "C" __global__ void {name}(int *p) {{ *p = 4711; }}' for name in "ab"
    }
    files |= {"passes/mark.py": PASS, "passes/beside.py": "VALUE = 70000", "number.txt": "1"}
    for name, text in {**files, "passes/b.txt": "80002", "Makefile": MAKEFILE}.items():
        (folder / name).write_text(text)
    env = {**cluster.variables, "NVSHIM_FRONTEND": "source", "NVSHIM_UNIT_LOG": str(log)}
    env["PATH"] = f"{root / 'bin'}:{env['PATH']}"
    log.mkdir()

    def on_worker():
        """The sources whose jobs have run there since the last call."""
        units = [json.loads(each.read_bytes()) for each in log.glob("*.json")]
        for each in log.iterdir():
            each.unlink()
        return {Path(unit["source"]).name for unit in units if unit.get("on_worker")}

    def code(name):
        return run(cuda_tool("cuobjdump"), "-ptx", "-sass", folder / name).stdout

    def call(*command, **variables):
        return run(*command, cwd=folder, env=env | variables)

    return SimpleNamespace(folder=folder, env=env, on_worker=on_worker, code=code, run=call)


@pytest.mark.thorough
def test_a_distributed_build(cluster, project):
    """One test, since a cluster is slow to start, and the last part ends its worker."""
    said = project.run("nvshim", "doctor", "--pass=memcheck").stdout  # whose hooks are CUDA
    assert "ok      distribution: a job ran on a worker" in said
    everything_travels_and_comes_back(project)
    what_a_job_lacked_is_sent_next_time(project)
    a_worker_matches_a_very_long_name(project)
    a_build_outlives_its_worker(cluster, project)


def everything_travels_and_comes_back(project):
    folder = project.folder
    settings = "pass=passes/tally.py", "pass=passes/mark.py", "link-ir=passes/tally.cu"
    settings += "link-host=passes/tally_host.cpp", "embed-ir", "dump-ir=ir"
    command = "nvcc", "-c", folder / "a.cu", "-o", "a.o", *(f"--nvshim-{s}" for s in settings)

    def outcome():
        stages = {e: UNIT_TAG.sub("", e.read_text()) for e in folder.glob("ir/*/*/[0-9]*")}
        file = Elf((folder / "a.o").read_bytes())
        ours = {UNIT_TAG.sub("", s.name) for s in file.symbols if s.defined and "nvshim" in s.name}
        assert len(list(ir_section.read(file.contents_of(ir_section.NAME)))) == 1
        return UNIT_TAG.sub("", project.code("a.o")), stages, ours

    project.run(*command)
    code, stages, symbols = local = outcome()
    assert "70001" in code and "atom" in code and stages and "nvshim_on_result" in symbols
    shutil.rmtree(folder / "ir")
    assert project.run("sccache", *command).stderr == ""
    assert project.on_worker() == {"a.cu"} and outcome() == local
    # The host's runtime asks for the very buffers that the device code has.
    (directory,) = set(re.findall(r"__nvshim_results_\w+", project.code("a.o")))
    assert directory.encode() + b"\0" in (folder / "a.o").read_bytes()
    assert "__nvshim_register" not in project.run("nm", "--undefined-only", "a.o").stdout


def what_a_job_lacked_is_sent_next_time(project):
    def build(name):
        command = "sccache", "nvcc", "-cubin", f"{name}.cu", "-o", f"{name}.cubin"
        return project.run(*command, NVSHIM_PASS="passes/mark.py").stderr

    build("a")
    assert re.search(r"compiled again on this machine: .*passes/b\.txt", build("b"))
    assert project.on_worker() == {"a.cu"} and hex(80002) in (again := project.code("b.cubin"))
    assert build("b") == ""
    assert project.on_worker() == {"b.cu"} and project.code("b.cubin") == again


def a_worker_matches_a_very_long_name(project):
    tag = "T" * 1100
    source = f"struct {tag}; __global__ void k({tag} *, int *p) {{ *p = 1; }}"
    (project.folder / "long.cu").write_text(source)
    command = "sccache", "nvcc", "-cubin", "long.cu", "-o", "long.cubin"
    project.run(*command, NVSHIM_PASS="count", NVSHIM_KERNEL="k")
    assert project.on_worker() == {"long.cu"}
    assert b"__nvshim_results" in (project.folder / "long.cubin").read_bytes()


def a_build_outlives_its_worker(cluster, project):
    objects = ["a.o", "b.o"]
    project.run("make", "-B")
    local = list(map(project.code, objects))
    for name in objects:
        (project.folder / name).unlink()
    with subprocess.Popen(
        ["make", "LAUNCHER=sccache"], cwd=project.folder, env=os.environ | project.env
    ) as make:
        while make.poll() is None and not any(
            b"/b.compute_" in each for each in sandboxes(cluster.worker)
        ):
            time.sleep(0.01)
        cluster.worker.kill()
    assert make.returncode == 0 and project.on_worker() == {"a.cu"}
    assert list(map(project.code, objects)) == local


def sandboxes(worker):
    """The command of each job that it is running."""
    for listing in Path(f"/proc/{worker.pid}/task").glob("*/children"):
        with suppress(OSError):
            yield from [
                Path(f"/proc/{n}/cmdline").read_bytes() for n in listing.read_text().split()
            ]

"""No build system and no cache keeps an object after a change to anything that shaped its code."""

import os
import re
import shutil
from types import SimpleNamespace

import pytest
import sccache_server

PASS = """import os, pathlib, nvshim, package, on_path

HERE = pathlib.Path(__file__).parent

@nvshim.device_pass(at="optimized")
def mark(module):
    module.link(HERE / "linked.ll")
    (HERE / "log").open("a").write("what a pass writes is no input")
    for access in module.kernels[0].accesses():
        data, variable = int((HERE / "data.txt").read_text()), int(os.environ["CHOICE"])
        for value in (package.VALUE, package.inner.VALUE, on_path.VALUE, data, variable):
            access.call_before("put", access.address, value)
        access.call_before("hook", access.address)
"""
# Each holds a number that ends up in the PTX.
INPUTS = {
    "passes/package/__init__.py": "from . import inner\nVALUE = 71000",
    "passes/package/inner.py": "VALUE = 72000",
    "on the path/on_path.py": "VALUE = 73000",
    "passes/data.txt": "74000",
    "passes/linked.ll": "define void @put(ptr %p, i32 %v) {\n store volatile i32 %v, ptr %p\n"
    " store volatile i32 75000, ptr %p\n ret void\n}",
    "include/value.h": "#define VALUE 76000",
}
HOOK = '#include <value.h>\nextern "C" __device__ void hook(volatile int *p) { *p = VALUE; }'
COMPILE = ("-c", "a.cu", "-o", "a.o")
RULES = {
    "make": ("Makefile", "a.o: a.cu\n\tnvcc -c a.cu -o a.o {}\n-include a.d\n"),
    "ninja": (
        "build.ninja",
        "rule cu\n command = nvcc -c a.cu -o a.o {}\n depfile = a.d\n deps = gcc\n"
        "build a.o: cu a.cu\n",
    ),
}


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """Every build here also uses `cache=DIR`, which must follow each change too."""
    return tmp_path_factory.mktemp("steps")


@pytest.fixture
def project(tmp_path, steps, shim, run, cuda_tool, root):
    source = "__global__ void k(int *p) { *p = 77000; }\n"
    for name, text in {**INPUTS, "passes/mark.py": PASS, "hooks.cu": HOOK, "a.cu": source}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (10**9, 10**9))  # ccache distrusts files of this very second
    env = {"NVSHIM_CACHE": str(steps), "NVSHIM_FRONTEND": "source", "CHOICE": "78000"}
    env["PATH"] = f"{root / 'bin'}:{os.environ['PATH']}"
    # An edit goes with the source's spelling, and sccache 0.9 and later make that absolute.
    command = ("-c", tmp_path / "a.cu", "-o", "a.o")
    shim(*command, "--nvshim-dump-ir=ir", env=env)
    (tmp_path / "a.o").unlink()
    env |= {"NVSHIM_PASS": "passes/mark.py", "NVSHIM_LINK_IR": "hooks.cu"}
    env |= {"NVSHIM_OVERRIDE_IR": "ir", "CPATH": "include"}
    env["PYTHONPATH"] = f"{tmp_path / 'on the path'}:{os.environ.get('PYTHONPATH', '')}"

    def numbers():
        ptx = run(cuda_tool("cuobjdump"), "-ptx", tmp_path / "a.o").stdout
        return set(map(int, re.findall(r"\b7\d00[01]\b", ptx)))

    def change(file):
        (old,) = re.findall(r"\b7\d000\b", text := file.read_text())
        file.write_text(text.replace(old, str(int(old) + 1)))
        return int(old) + 1

    files = [*(tmp_path / name for name in INPUTS), *tmp_path.glob("ir/*/*/00-frontend.ll")]
    return SimpleNamespace(command=command, env=env, files=files, numbers=numbers, change=change)


@pytest.mark.parametrize(
    ("tool", "launcher"),
    [("make", ""), ("ninja", ""), ("ninja", "replaying sccache")],
    indirect=["launcher"],
)
@pytest.mark.thorough(every=2)
def test_dependency_files_name_all_that_was_read(tool, launcher, project, run, tmp_path):
    name, rules = RULES[tool]
    (tmp_path / name).write_text(rules.format("-MD -MF a.d").replace("nvcc", f"{launcher[0]} nvcc"))

    def is_outdated():
        return "nvcc -c" in run(tool, "-n", *["-v"] * (tool == "ninja"), cwd=tmp_path).stdout

    run(tool, cwd=tmp_path, env=project.env | launcher[1])
    assert project.numbers() == set(range(71000, 79000, 1000))
    (tmp_path / "passes/log").write_text("")
    for file in project.files:
        assert not is_outdated()
        os.utime(file, (2**32, 2**32))
        assert is_outdated(), file
        os.utime(file, (10**9, 10**9))


def test_a_list_of_dependencies_alone_names_them_too(project, shim):
    rule = shim("-M", "a.cu", env=project.env).stdout
    assert all(str(file).replace(" ", "\\ ") in rule for file in project.files)


@pytest.fixture
def launcher(request, tmp_path):
    """A program and its variables."""
    if request.param.endswith("sccache"):
        with sccache_server.running(request.param.startswith("replaying"), tmp_path) as server:
            yield server
    else:
        yield request.getfixturevalue(request.param) if request.param else ("", {})


@pytest.mark.parametrize("launcher", ["ccache", "sccache", "replaying sccache"], indirect=True)
@pytest.mark.thorough(every=3)
def test_launchers_follow_every_change(launcher, project, run, root, tmp_path):
    launcher, env = launcher
    env |= project.env

    def build():
        (tmp_path / "a.o").unlink(missing_ok=True)
        run(launcher, root / "bin/nvcc", *project.command, cwd=tmp_path, env=env)
        return project.numbers()

    assert build() == build()
    assert re.search(r"[Hh]its(:| \(PTX\))? +1\b", run(launcher, "--show-stats", env=env).stdout)
    for file in project.files:
        assert project.change(file) in build(), file
    env["CHOICE"] = "78001"
    assert 78001 in build()
    del env["NVSHIM_PASS"], env["NVSHIM_LINK_IR"]
    assert build() == {77001}


@pytest.mark.parametrize(
    ("tool", "launcher"),
    [("make", ""), ("ninja", ""), ("make", "ccache"), ("make", "replaying sccache")],
    indirect=["launcher"],
)
@pytest.mark.thorough(every=4)
def test_run_makes_again_what_other_settings_made(tool, launcher, project, nvshim, tmp_path):
    """With no dependency files."""
    name, rules = RULES[tool]
    rules = re.sub(r" dep.*\n", "", rules.format("")).replace("nvcc", f"{launcher[0]} nvcc")
    (tmp_path / name).write_text(rules)
    env = project.env | launcher[1]
    del env["NVSHIM_PASS"], env["NVSHIM_LINK_IR"]

    def build(*settings):
        return nvshim("run", *settings, "--", tool, env=env).stderr

    marking = "--pass=passes/mark.py", "--link-ir=hooks.cu"
    build()
    assert "changed: a.o" in build(*marking) and 74000 in project.numbers()
    assert "up to date" in build(*marking)
    if tool == "make":
        assert project.change(tmp_path / "passes/data.txt") == 74001
        assert "changed: a.o" in build(*marking) and 74001 in project.numbers()
    assert "changed: a.o" in build() and project.numbers() == {77000}
    assert "up to date" in build()


def test_run_replaces_nvccs_objects_and_names_those_left(nvcc, nvshim, run, cuda_tool, tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(int *p) { *p = 1; }\n")
    (tmp_path / "Makefile").write_text(RULES["make"][1].format(""))
    nvcc(*COMPILE)
    date = shutil.copy(tmp_path / "a.o", tmp_path / "left.o").stat().st_mtime_ns
    messages = nvshim("run", "--frontend=source", "--", "make").stderr
    assert "changed: a.o\n" in messages and "not again: left.o\n" in messages
    assert "st.global.b32" in run(cuda_tool("cuobjdump"), "-ptx", tmp_path / "a.o").stdout
    assert (tmp_path / "left.o").stat().st_mtime_ns == date

    assert "out of date: a.o" in nvshim("env", "--opt=1").stderr
    assert run("make", "-q", cwd=tmp_path, check=False).returncode == 1

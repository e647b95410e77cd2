"""Real builds, driven as a user would drive them."""

import json
import os
import shutil
import sys
from importlib.util import find_spec

import pytest

from nvshim.toolkit.toolchain import version_of

SOURCE = {"NVSHIM_FRONTEND": "source"}


@pytest.fixture
def project(root, tmp_path):
    shutil.copytree(root / "fixtures/projects/scale", tmp_path, dirs_exist_ok=True)
    return tmp_path


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def edit_header(project, built):
    header = project / "factor.h"
    header.write_text("#define FACTOR 5\n")
    later = built.stat().st_mtime_ns + 1
    os.utime(header, ns=(later, later))


def optimized_ir(project):
    (dump,) = project.glob("ir/scale-*/*/50-optimized.ll")
    return dump.read_text()


def test_make_finds_nvshim_on_the_path_and_follows_headers(run, root, project, on_gpu):
    env = {**SOURCE, "PATH": f"{root}/bin:{os.environ['PATH']}", "NVSHIM_DUMP_IR": "ir"}
    run("make", "-j2", cwd=project, env=env)
    assert ", 3" in optimized_ir(project)
    run("make", "--question", cwd=project, env=env)
    edit_header(project, project / "scale")
    run("make", cwd=project, env=env)
    assert ", 5" in optimized_ir(project)
    assert on_gpu("./scale").stdout == "70\n"


def test_editing_a_pass_rebuilds_in_any_folder(run, root, tmp_path):
    folder = shutil.copytree(root / "fixtures/projects/scale", tmp_path / "a b$x#:c")
    script = folder / "nothing.py"
    script.write_text("import nvshim\n@nvshim.device_pass()\ndef nothing(module): pass\n")
    make = ["make", "scale.o", f"NVCC={root}/bin/nvcc --nvshim-pass=nothing.py"]
    run(*make, cwd=folder)
    run(*make, "--question", cwd=folder)
    later = (folder / "scale.o").stat().st_mtime_ns + 1
    os.utime(script, ns=(later, later))
    assert run(*make, "--question", cwd=folder, check=False).returncode == 1


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_cmake(generator, run, root, project, real_nvcc, on_gpu):
    need("ninja" if generator == "Ninja" else "make")
    shim = root / "bin/nvcc"
    by_variable = generator == "Ninja"
    configure = run(
        need("cmake"),
        *("-B", "build", "-G", generator, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"),
        *([] if by_variable else [f"-DCMAKE_CUDA_COMPILER={shim}"]),
        cwd=project,
        env={"CUDACXX": str(shim)} if by_variable else {},
    )
    assert f"CUDA compiler identification is NVIDIA {version_of(real_nvcc)}" in configure.stdout
    commands = json.loads((project / "build/compile_commands.json").read_text())
    assert [entry["command"].split()[0] for entry in commands].count(str(shim)) == 1

    env = {**SOURCE, "NVSHIM_DUMP_IR": str(project / "ir")}
    run("cmake", "--build", "build", cwd=project, env=env)
    assert ", 3" in optimized_ir(project)
    assert "Building" not in run("cmake", "--build", "build", cwd=project, env=env).stdout
    edit_header(project, project / "build/scale")
    run("cmake", "--build", "build", cwd=project, env=env)
    assert ", 5" in optimized_ir(project)
    assert on_gpu("build/scale").stdout == "70\n"


def test_meson(run, root, nvshim, project, on_gpu):
    (project / "nvshim.ini").write_text(f"[binaries]\ncuda = '{root}/bin/nvcc'\ncpp = 'g++'\n")
    run(need("meson"), "setup", "--native-file=nvshim.ini", "build", cwd=project)
    build = nvshim("run", "--frontend=source", need("ninja"), "-C", "build")
    assert "1 unit: 1 from source" in build.stderr
    assert on_gpu("build/scale").stdout == "42\n"


def test_run_catches_a_build_that_names_cuda_home(nvshim, project):
    command = ["make", "scale.o", "NVCC=$(CUDA_HOME)/bin/nvcc"]
    summary = nvshim("run", "--dump-ir=ir", "--frontend", "ptx", "--", *command).stderr
    assert summary.splitlines()[-3:] == [
        "nvshim: 1 unit: 1 lifted from PTX",
        "  scale.cu: frontend=ptx was asked for",
        f"nvshim: the IR is in {project}/ir",
    ]
    again = nvshim("run", "--frontend=ptx", "--", *command).stderr
    assert "compiled nothing through nvshim; its objects are up to date" in again
    assert "warning: the build compiled nothing" in nvshim("run", "true", cwd=project / "ir").stderr


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("ninja", ["1", "0"])
def test_pytorch_extension(ninja, nvshim, run, root, tmp_path, on_gpu):
    if run(sys.executable, "-c", "import torch; assert torch.version.cuda", check=False).returncode:
        pytest.skip("this PyTorch is built without CUDA")
    shutil.copytree(root / "fixtures/projects/torch", tmp_path, dirs_exist_ok=True)
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    env = {"USE_NINJA": ninja, "TORCH_CUDA_ARCH_LIST": "8.0+PTX"}
    build = nvshim("run", "--frontend=source", *command, env=env)
    assert "1 unit: 1 from source" in build.stderr
    (library,) = tmp_path.glob("square*.so")
    script = (
        f"import torch; torch.ops.load_library({str(library)!r}); "
        "x = torch.arange(4.0).cuda(); torch.ops.example.square(x); print(x.tolist())"
    )
    assert on_gpu(sys.executable, "-c", script).stdout == "[0.0, 1.0, 4.0, 9.0]\n"

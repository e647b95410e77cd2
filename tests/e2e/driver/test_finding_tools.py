"""Finding the real nvcc, and the commands that show and set things up."""

import os
import subprocess
from pathlib import Path

import pytest

from nvshim.cli import COMMANDS
from nvshim.toolkit import homes


def script(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return path


def test_links_and_wrappers_never_lead_back(run, root, real_nvcc, tmp_path):
    (tmp_path / "link").mkdir()
    (tmp_path / "link/nvcc").symlink_to(root / "bin/nvcc")
    script(tmp_path / "wrapper/nvcc", f'exec "{tmp_path}/link/nvcc" -O2 "$@"')
    script(tmp_path / "real/nvcc", f'echo through the wrapper; exec "{real_nvcc}" "$@"')
    folders = [tmp_path / name for name in ("wrapper", "link", "real")]
    env = {"PATH": ":".join(map(str, [*folders, os.environ["PATH"]])), "NVSHIM_NVCC": ""}
    banner = run(real_nvcc, "--version").stdout
    assert run("nvcc", "--version", env=env).stdout == "through the wrapper\n" + banner

    result = run("nvcc", "-V", env={**env, "NVSHIM_NVCC": str(folders[0] / "nvcc")}, check=False)
    assert result.returncode == 1 and "leads back to nvshim" in result.stderr


def test_a_plain_link_imports_nothing_heavy(shim):
    result = shim("--version", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "nvshim.driver.invocation" in imported
    heavy = {"click", "dataclasses", "llvmlite", "subprocess", "typing", "nvshim.driver.build"}
    assert not imported & heavy


def test_env_gives_a_cuda_home_whose_nvcc_is_nvshim(run, root, tmp_path):
    line = f'eval "$("{root}/bin/nvshim" env --dump-ir="i r")"'
    checks = 'ls "$CUDA_HOME/bin/ptxas" "$CUDA_HOME/nvvm" >/dev/null; cd /; echo "$NVSHIM_DUMP_IR"'
    probes = (f"{name} --nvshim-identify" for name in ("nvcc", '"$CUDA_HOME/bin/nvcc"', "$CUDACXX"))
    lines = run(
        "sh", "-ec", "; ".join([line, line, checks, *probes, "nvcc -V"]), cwd=tmp_path
    ).stdout
    assert lines.splitlines()[:4] == [f"{tmp_path}/i r", *["this nvcc is nvshim"] * 3]
    assert "Cuda compiler driver" in lines


def test_run_keeps_the_commands_words_and_status(nvshim):
    result = nvshim(
        "run", "--opt=1", "sh", "-c", 'echo "$NVSHIM_OPT $0"; exit 7', "--opt=2", check=False
    )
    assert (result.returncode, result.stdout) == (7, "1 --opt=2\n")
    assert "cannot run no-such-make" in nvshim("run", "no-such-make", check=False).stderr


def test_doctor(nvshim):
    said = nvshim("doctor", "--pass=absent.py", check=False).stdout
    assert "FAILED  settings: a small program" in said and "cannot read the pass" in said
    assert "CUPTI" in said and "nvdisasm" in said
    assert "ok      trial compile: built from source and linked" in said and "pyelftools" in said
    broken = nvshim("doctor", "--nvcc=/no/nvcc", "--clang=true", check=False)
    assert broken.returncode == 1
    assert "FAILED  nvcc: the nvcc setting names /no/nvcc" in broken.stdout
    assert "FAILED  clang: true is no clang" in broken.stdout


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_has_examples(command, nvshim):
    assert "Example" in nvshim(*command, "--help").stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("do", "doctor"), ("run --dump-i", "--dump-ir"), ("--frontend s", "source")],
)
def test_completion(typed, offered, nvshim):
    words = {"COMP_WORDS": f"nvshim {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert nvshim(env={"_NVSHIM_COMPLETE": "bash_complete", **words}).stdout == f"plain,{offered}\n"


def test_the_wheels_toolkit_gains_what_linking_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("bin/nvcc", "lib/libcudart.so.13", "lib/libnvvm.so.4", "nvvm/bin/cicc"):
        script(tmp_path / "cu13" / name, name)
    home = homes.complete_wheels(tmp_path / "cu13")
    for name in ("bin/nvcc", "lib64/libcudart.so", "nvvm/lib64/libnvvm.so", "nvvm/bin/cicc"):
        assert Path(name).name in (home / name).read_text()
    assert homes.complete_wheels(tmp_path / "cu13") == home


def test_launchers_started_at_once_set_up_one_environment(root, tmp_path):
    """A stand-in for Python takes the place of the download."""
    for name in ("bin/nvcc", "scripts/python.sh"):
        script(tmp_path / "checkout" / name, (root / name).read_text())
    python = script(
        tmp_path / "path/python3",
        f'case "$*" in *-m\\ venv*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python";;\n'
        f'*install.py*) sleep 0.2; echo noise; echo installed >> "{tmp_path}/log";;\n'
        "*__main__.py*) echo ran;; esac",
    )
    env = {"PATH": f"{python.parent}:{os.environ['PATH']}"}
    launcher = tmp_path / "checkout/bin/nvcc"
    started = [subprocess.Popen([launcher], env=env, stdout=subprocess.PIPE) for _ in range(8)]
    assert [each.communicate()[0] for each in started] == [b"ran\n"] * 8
    assert (tmp_path / "log").read_text() == "installed\n"


def test_every_data_file_is_declared_for_the_wheel(root):
    import tomllib

    project = tomllib.loads((root / "pyproject.toml").read_text())
    patterns = [*project["tool"]["setuptools"]["package-data"]["*"], "*.py", "*.pyc"]
    files = [path for path in (root / "nvshim").rglob("*") if path.is_file()]
    assert [path for path in files if not any(map(path.match, patterns))] == []


def test_a_misspelt_command_gets_a_hint(nvshim):
    result = nvshim("chek", "./app", check=False)
    assert result.returncode == 1 and "did you mean `check`?" in result.stderr

"""The parts of a distributed build that need no worker."""

import os
import sys
import tomllib
from pathlib import Path

import pytest

from nvshim.driver.dist import configuration, trial
from nvshim.driver.dist.links import follow
from nvshim.driver.dist.packets import Inputs, Result
from nvshim.driver.dist.steps import run_step
from nvshim.support.errors import NvshimError

URL = "http://127.0.0.1:1"
TOOLCHAIN = {"compiler_executable": '/caf\u00e9 "\\1"/cicc', "archive": "/a.tar.gz"}
WATCHED = """import os, pathlib, sys, tempfile
from nvshim.driver.dist.worker import Watch
from nvshim.support import reads

scratch = pathlib.Path("scratch").absolute()
reads.start(scratch / "reads")
(watch := Watch(scratch)).start()
pathlib.Path("optional.txt").exists(), os.path.isfile("there.py")
try:
    import absent
except ImportError:
    open("log", "a").close()
tempfile.NamedTemporaryFile().close()
print(*reads.recorded(), sep="\\n")
print(*watch.written(), file=sys.stderr)
"""


def test_packing_again_keeps_what_the_user_wrote(tmp_path):
    file = tmp_path / "sccache.toml"
    first = configuration.updated(file, URL, "secret", {"archive": "/old.tar.gz"})
    file.write_bytes(
        f"\ufeff{first}\n[cache.disk]\nsize = 5 # mine\n".replace("\n", "\r\n").encode()
    )
    text = configuration.updated(file, None, None, TOOLCHAIN)
    assert "# mine" in text and tomllib.loads(text) == {
        "cache": {"disk": {"size": 5}},
        "dist": {
            "scheduler_url": URL,
            "auth": {"type": "token", "token": "secret"},
            "toolchains": [{"type": "path_override", **TOOLCHAIN}],
        },
    }


@pytest.mark.parametrize(
    ("text", "scheduler", "message"),
    [
        ("", None, "names no scheduler yet"),
        ("[dist", URL, "cannot read"),
        ('[dist]\nscheduler_url = "http://127.0.0.1:2"', URL, "change its scheduler_url"),
        (f'[dist]\nscheduler_url = "{URL}"\ntoolchains = []', URL, "toolchains"),
    ],
)
def test_a_configuration_that_cannot_be_extended(text, scheduler, message, tmp_path):
    (file := tmp_path / "sccache.toml").write_text(text)
    with pytest.raises(NvshimError, match=message):
        configuration.updated(file, scheduler, None, TOOLCHAIN)


def test_doctor_knows_an_archive_of_another_nvshim(tmp_path, monkeypatch):
    (program := tmp_path / "sccache").write_text("#!/bin/sh\necho sccache 0.16.0")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SCCACHE_CONF", str(file := tmp_path / "sccache.toml"))
    assert "not set up" in trial.check(Path(), [], str)
    file.write_text(configuration.updated(file, URL, None, TOOLCHAIN))
    with pytest.raises(NvshimError, match="names no archive of this nvshim"):
        trial.check(Path(), [], str)


def test_links_and_parents_on_the_way_to_a_file(tmp_path):
    (tmp_path / "real/bin").mkdir(parents=True)
    (tmp_path / "short").symlink_to("real/bin")
    (tmp_path / "loop").symlink_to("loop")
    links, folders = {}, set()
    assert follow(tmp_path / "short/../file", links, folders) == tmp_path / "real/file"
    assert follow(tmp_path / "loop", links, folders) == tmp_path / "loop"
    assert (links, folders) == ({f"{tmp_path}/short": "real/bin"}, {f"{tmp_path}/real/bin"})


def test_inputs_follow_the_source_and_leave_it_whole(tmp_path):
    (source := tmp_path / "a.ii").write_bytes(text := b"caf\xe9\r\n")
    assert Inputs.split(text) == (text, Inputs())
    (inputs := Inputs(files={"/a\udcff": (0o755, b"\0")}, folders=["/b"])).append_to(source)
    assert Inputs.split(source.read_bytes()) == (text, inputs)
    Inputs.remove_from(source)
    assert source.read_bytes() == text
    with pytest.raises(NvshimError, match="not the result of a job"):
        Result.read(source)


def test_a_worker_notices_what_a_pass_misses_and_writes(run, root, tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "there.py").write_text(WATCHED)
    result = run(sys.executable, "there.py", cwd=tmp_path, env={"PYTHONPATH": str(root)})
    missed = {Path(name).name for name in result.stdout.splitlines()}
    assert {"optional.txt", "absent.py", "absent"} <= missed and "there.py" not in missed
    assert result.stderr == f"{tmp_path}/log\n"


def test_a_step_is_not_for_people():
    with pytest.raises(NvshimError, match="only lines that"):
        run_step(["--version"])

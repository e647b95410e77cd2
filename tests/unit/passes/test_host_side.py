"""The host object that collects result buffers, from several devices and with no CUPTI."""

import json

import pytest

from nvshim.config.settings import Settings, UserPass
from nvshim.driver.context import find_toolchain
from nvshim.instrument import host, results
from nvshim.support.errors import NvshimError

UNIT = """
extern "C" void HOOK(void **), cudaDeviceSynchronize(), cudaDeviceReset();
static int registered = (HOOK(nullptr), 0);
"""
MAIN = "int main(int count, char **) { cudaDeviceSynchronize(); if (count > 1) cudaDeviceReset(); }"
STATEFUL = """
#include <cstdio>
#include <string>
#include <nvshim_results.h>
struct Log {
  std::string text = "a text too long to be stored inline:";
  ~Log() { puts(text.c_str()); }
} seen;
int nvshim_on_result(const nvshim_result *result) {
  seen.text += " " + std::to_string(*(long *)result->data);
  return 1;
}
"""


@pytest.fixture
def build(run, root, real_nvcc, tmp_path):
    """Links a program of two units that both have a buffer."""
    fake = tmp_path / "libcuda.so.1"
    source = root / "fixtures/passes/fake_cuda.c"
    run("gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", source, "-o", fake)
    host.Needs("", has_buffers=True, has_events=False, files=()).save(tmp_path)
    toolchain = find_toolchain(real_nvcc)

    def link(*link_host, flags=()):
        settings = Settings(passes=(UserPass("pass", "any"),), link_host=link_host)
        objects = [tmp_path / "first.o", tmp_path / "second.o"]
        for path, extra in zip(objects, (MAIN, ""), strict=True):
            text = UNIT.replace("HOOK", host.hook_name(settings, path.stem)) + extra
            run("g++", "-x", "c++", "-c", "-", "-o", path, stdin=text)
            host.attach(path, path.stem, [tmp_path], ["g++"], settings, toolchain, tmp_path)
        rpath = f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"  # ahead of a real driver
        run("g++", *objects, fake, "-ldl", rpath, *flags, "-o", tmp_path / "main")
        return tmp_path / "main"

    return link


def test_every_unit_and_device_in_use_is_written_once(build, run, tmp_path):
    program = build()
    for arguments in ([], ["reset"]):
        folder = tmp_path / f"new folder/{len(arguments)}"
        assert run(program, *arguments, env={"NVSHIM_RESULTS": str(folder)}).stderr == ""
        (only_run,) = results.runs_in(folder)
        found = [
            (
                b.name,
                b.device,
                json.dumps(b.description),
                int.from_bytes(b.path.read_bytes(), "little"),
            )
            for b in results.read_buffers(only_run)
        ]
        assert sorted(found) == [("bytes", at, '{"a": 1}', 100 + at) for at in (0, 0, 2, 2)]
    unwritable = run(program, env={"NVSHIM_RESULTS": "/dev/null/x"})
    assert "nvshim: warning: /dev/null/x" in unwritable.stderr


def test_link_host_code_exists_once_in_a_program(build, run, tmp_path):
    (tmp_path / "host code.cpp").write_text(STATEFUL)
    program = build(tmp_path / "host code.cpp", flags=["-Wl,--gc-sections"])
    _, seen = run(program, cwd=tmp_path).stdout.split(":")
    assert sorted(seen.split()) == ["100", "100", "102", "102"]
    assert not (tmp_path / "nvshim-results").exists()


def test_bad_link_host_code_gives_the_compilers_message(build, tmp_path):
    (tmp_path / "bad.c").write_text("int x = ;")
    with pytest.raises(NvshimError, match=r"(?s)link-host .*bad.c:1:.*error"):
        build(tmp_path / "bad.c")

"""Runs programs on the GPU if there is one, and otherwise in the emulator."""

import re

import pytest
from emulated_or_real import ROOT, Device


class ToolDevice(Device):
    """A tool's findings set the exit status, so a run may fail."""

    def build(self, *arguments, output="program"):
        super().build(*arguments, "-o", output, compiler=ROOT / "bin/nvshim")
        return self.folder / output

    def run(self, *command, env=None, check=False, **variables):
        return super().run(*command, env=(env or {}) | variables, check=check)

    def report(self):
        """Of the latest run."""
        return self.json("report")[0]

    def must_be_real(self):
        if not self.is_real:
            pytest.skip("needs a GPU")


@pytest.fixture(scope="module")
def device(has_gpu, run, tmp_path_factory):
    """A file that uses this sets `pytestmark = pytest.mark.gpu`."""
    return ToolDevice(run, has_gpu, tmp_path_factory.mktemp("device"))


@pytest.fixture(scope="session")
def marks():
    """marks(path) -> the comment after the code of each line, by the line's number."""

    def read(path):
        lines = enumerate(path.read_text().splitlines(), 1)
        return {at: found[1] for at, line in lines if (found := re.search(r"\S  // (.*)", line))}

    return read

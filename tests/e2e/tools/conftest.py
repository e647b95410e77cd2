"""Runs programs on the GPU if there is one, and otherwise in the emulator."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import emulated
import pytest


@dataclass
class Device:
    folder: Path
    is_real: bool
    _root: Path
    _run: Any

    def nvshim(self, *arguments, **options):
        return self._run(self._root / "bin/nvshim", *arguments, cwd=self.folder, **options)

    def build(self, *arguments, output="program", **options):
        flags = ["-arch=native"] if self.is_real else emulated.FLAGS
        self.nvshim(*flags, *arguments, "-o", output, **options)
        return self.folder / output

    def run(self, *command, **variables):
        variables |= {} if self.is_real else emulated.environment()
        return self._run(*command, cwd=self.folder, env=variables, check=False)

    def report(self):
        """Of the latest run."""
        return json.loads(self.nvshim("report", "--json").stdout)

    def must_be_real(self):
        if not self.is_real:
            pytest.skip("needs a GPU")


@pytest.fixture(scope="module")
def device(has_gpu, root, run, tmp_path_factory):
    """A file that uses this sets `pytestmark = pytest.mark.gpu`."""
    return Device(tmp_path_factory.mktemp("device"), has_gpu, root, run)


@pytest.fixture(scope="session")
def marks():
    """marks(path) -> the comment after the code of each line, by the line's number."""

    def read(path):
        lines = enumerate(path.read_text().splitlines(), 1)
        return {at: found[1] for at, line in lines if (found := re.search(r"\S  // (.*)", line))}

    return read

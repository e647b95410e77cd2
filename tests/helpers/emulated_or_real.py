"""One way to build and run a program: on the GPU if there is one, and else in the emulator."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import emulated

ROOT = Path(__file__).resolve().parents[2]
_IMPORTS = str(ROOT), str(Path(__file__).parent), os.environ.get("PYTHONPATH")


@dataclass(frozen=True)
class Device:
    run_command: object  # the `run` fixture
    is_real: bool
    folder: Path

    @property
    def flags(self):
        return ("-arch=sm_90",) if self.is_real else emulated.FLAGS

    def build(self, *arguments, compiler=ROOT / "bin/nvcc"):
        return self.run_command(compiler, *self.flags, *arguments, cwd=self.folder)

    def run(self, *command, env=None, input_file=None, **options):
        if input_file:
            command = "sh", "-c", 'exec "$@" < "$0"', input_file, *command
        variables = {} if self.is_real else emulated.environment()
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, _IMPORTS))
        return self.run_command(*command, cwd=self.folder, env=variables | (env or {}), **options)

    def nvshim(self, *arguments, **options):
        stand_in = sys.executable, Path(__file__).with_name("emulated_nvshim.py")
        return self.run(
            *([ROOT / "bin/nvshim"] if self.is_real else stand_in), *arguments, **options
        )

    def json(self, command, *arguments, status=0, **options):
        """What the command reports, and its standard error, which has the program's output."""
        result = self.nvshim(command, "--json", *arguments, check=False, **options)
        assert result.returncode == status and result.stdout, result.stdout + result.stderr
        return json.loads(result.stdout), result.stderr


def by_name(report):
    return {each["kernel"].partition("(")[0]: each for each in report["kernels"]}

from pathlib import Path

import pytest

from nvshim.config.settings import Settings, UserPass
from nvshim.config.unit import CodeOptions
from nvshim.instrument.session import Session
from nvshim.ir import llvm
from nvshim.toolkit.toolchain import Toolchain

HEADER = """
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
"""


@pytest.fixture
def stages(tmp_path):
    """Runs transforms on IR text, with no nvcc, and returns the stages by name."""

    def run(ir, *transforms, hooks="", point="optimized", options=None, **settings):
        if hooks:
            (tmp_path / "hooks.ll").write_text(hooks)
            settings["link_ir"] = (tmp_path / "hooks.ll",)
        items = [t if isinstance(t, UserPass) else UserPass("pass", str(t)) for t in transforms]
        toolchain = Toolchain(*[Path("/toolkit")] * 5)
        options = CodeOptions("sm_90", **(options or {}))
        session = Session(
            Settings(passes=tuple(items), **settings), toolchain, options, "u", tmp_path
        )
        return dict(session.run(point, str(llvm.parse(HEADER + ir))))

    return run


@pytest.fixture
def pass_file(tmp_path):
    """Writes a pass called `edit` with the given lines as its body."""

    def write(*lines, at="optimized"):
        head = f"import nvshim\n@nvshim.device_pass(at={at!r})\ndef edit(module):\n"
        path = tmp_path / "edit.py"
        path.write_text(head + "".join(f"    {line}\n" for line in lines))
        return path

    return write

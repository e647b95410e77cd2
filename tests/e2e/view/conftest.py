"""One dump for all these tests, of a file as an editor on Windows might save it."""

from pathlib import Path
from types import SimpleNamespace

import pytest

TEXT = Path(__file__).with_name("story.cu").read_text()


@pytest.fixture(scope="session")
def story(root, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("view") / "a b é"
    folder.mkdir()
    source = folder / "a<i>story.cu"
    source.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode("latin-1"))
    run(root / "bin/nvshim", "--dump-after=all", "-arch=sm_90", "-cubin", source, cwd=folder)
    source.unlink()  # the dump has it
    marks = {line.rpartition("// ")[2]: at for at, line in enumerate(TEXT.split("\n"), 1)}
    return SimpleNamespace(folder=folder, dump=folder / "nvshim-ir", source=source, line=marks)

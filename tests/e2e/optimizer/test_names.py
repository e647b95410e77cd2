"""Identifiers, strings and file names do not steer the optimiser."""

import shutil
from pathlib import Path

from nvshim.formats import ptx

HOSTILE = {
    "A": "prefetch",
    "B": "call",
    "C": "ptrtoint",
    "D": "noundef",
    "E": "zebra",
    "F": "aardvark",
    "G": "cudaMallocManagedBytes",
    "H": "div",
    "LONG": "very" * 200,
}
TEXT = (
    "mma.sync.aligned.m16n8k16 cudaMallocManaged universal_vector = zext i32 add ("
    " addrspacecast ptr addrspace(4) @__nv_sinf __nvshim_doubles"
)


def test_hostile_names_and_strings_give_the_same_code(shim, tmp_path):
    def kernels(file, text, names):
        shutil.copy(Path(__file__).with_name("names.cu"), tmp_path / file)
        macros = {**names, "TEXT": f'"{text}"'}
        (tmp_path / "names.h").write_text("".join(f"#define {k} {v}\n" for k, v in macros.items()))
        flags = ("-arch=sm_90", "-ptx", "-include", "names.h", "--nvshim-frontend=source")
        shim(*flags, file, "-o", "out.ptx")
        module = ptx.parse((tmp_path / "out.ptx").read_text())
        return {each.name: each.text.split() for each in module.kernels}

    neutral = kernels("a.cu", "words", {name: f"name{name}" for name in HOSTILE})
    assert "streams" in neutral
    assert kernels("cudaMallocManaged.cu", TEXT, HOSTILE) == neutral

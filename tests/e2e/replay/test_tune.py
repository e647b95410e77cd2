"""`nvshim tune`, and builds from tuning files."""

import json
import os
import re
import shutil

import pytest
import sccache_server

from nvshim.config import tuning_file
from nvshim.config.tuning_file import Entry, Recipe
from nvshim.ir.model import Module
from nvshim.pipeline.recipes import digest_of
from nvshim.replay.search import Search

FACTS = {"grid.x": 4, "grid.y": 2, "block.x": 8, "argument1": 8, "alignment3": 16}
FACTS |= {"argument0+0:32": 3, "argument0+4:16": 2}
OF_WARPS = FACTS | {"block.x": 64}
# For each kernel of recipes.cu, its choice and the remark that this causes.
RECIPES = {
    "specialised": ({"facts": FACTS}, "a second body relies on grid.x=4"),
    "coarse_x": ({"facts": FACTS, "coarsen": "x*4"}, "does the work of 4 along x"),
    "coarse_y": ({"facts": FACTS, "coarsen": "y*2"}, "does the work of 2 along y"),
    "apart": ({"facts": FACTS | {"apart": 1}}, "are tested not to overlap: 1"),
    "tiled": ({"facts": OF_WARPS, "coarsen": "thread.x*2"}, "each thread does the work of 2"),
    "unrolled": ({"unroll": 8}, "unrolled by 8, as its tuning says"),
    "limited": ({"registers": 24}, "tuned: registers 24 "),
    "switched": ({"off": ["unroll-partial"]}, "[candidate] tuned"),
    "lifted": ({"build": "ptx"}, "ptx instead of tuned (the tuning file says so)"),
    "nvccs": ({"build": "nvcc"}, "nvcc (the tuning file says so)"),
}
UNFIT = (
    "index_in_callee index_in_assembly own_argument own_array early_return barrier atomic shuffle"
)
RECIPES |= dict.fromkeys(UNFIT.split(), (RECIPES["coarse_x"][0], "[coarsen] missed"))


def test_each_kind_of_recipe_gives_nvccs_results_on_any_launch(device, root, real_nvcc):
    source = root / "fixtures/tools/recipes.cu"
    device.build("-ptx", "--nvshim-opt=0", "--nvshim-dump-ir=ir", source)
    (ir,) = device.folder.glob("ir/*/*/00-frontend.ll")
    entries = (
        Entry(each.name, "sm_90", digest_of(each), Recipe.of(RECIPES[each.name][0]))
        for each in Module.parse(ir.read_text()).kernels
    )
    tuning_file.write(device.folder / "recipes.json", entries)
    options = "--nvshim-tuning=recipes.json", "--nvshim-remarks"
    lines = device.build(*options, source, "-o", "tuned").stderr.splitlines()
    remarks = {name: "".join(e for e in lines if f", in {name} (" in e) for name in RECIPES}
    assert [name for name, (_, remark) in RECIPES.items() if remark not in remarks[name]] == []
    assert "[unroll-partial]" not in remarks["switched"]
    device.build(source, "-o", "reference", compiler=real_nvcc)
    expected = device.run("./reference").stdout.splitlines()
    assert len(expected) == len(RECIPES) + 1
    assert device.run("./tuned").stdout.splitlines() == expected


def test_tune_finds_a_gain_and_keeps_other_entries(device, root):
    """So small a budget leaves one candidate. A real GPU's noise may reject it."""
    source, path = root / "fixtures/tools/series.cu", device.folder / "nvshim-tuning.json"
    name = "series(unsigned int*, unsigned int, int)"
    namesake = Entry(name, "sm_90", "0" * 16, Recipe(unroll=2), source="other.cu")
    stale = Entry(name, "sm_90", "1" * 16, Recipe(unroll=2), source="series.cu")
    tuning_file.write(path, [namesake, stale])
    device.build("--nvshim-embed-ir", source, "-o", "series")
    (device.folder / "input").write_text("1")
    report, output = device.json("tune", "--budget=0.001", "--", "./series", input_file="input")
    assert output == f"{64 * sum(range(100))}\n"
    (row,) = report["kernels"]
    _, special = row["candidates"]
    shape = {f"{part}.{axis}": 1 for part in ("grid", "block") for axis in "xyz"}
    assert special["choice"] == {"facts": {**shape, "alignment0": 16, "argument1": 1}}  # n varies
    is_chosen = not (device.is_real and row["choice"] == {})
    kept, *new = tuning_file.read(path)
    assert kept == namesake
    assert [each.recipe.as_json() for each in new] == [special["choice"]] * is_chosen
    notes = device.build(f"--nvshim-tuning={path}", "--nvshim-remarks", source).stderr
    assert ("a second body" in notes) == is_chosen and "note:" not in notes
    for factor in (1, 3):
        total = sum(at // 64 * pow(factor, 6399 - at, 2**32) for at in range(6400)) % 2**32
        assert device.run("./a.out", stdin=str(factor)).stdout == f"{total}\n"


class Project:
    """tiny.cu with its tuning file, whose register limit shows in the PTX."""

    def __init__(self, root, folder):
        self.source, self.tuning = folder / "tiny.cu", folder / "my tuning.json"
        shutil.copy(root / "fixtures/formats/tiny.cu", self.source)
        os.utime(self.source, (1, 1))  # ccache distrusts files of this very second
        self._entries = json.loads((root / "fixtures/formats/tuning-1.json").read_text())

    def limit(self, registers):
        self._entries["kernels"][0]["choice"] = {"registers": registers}
        self.tuning.write_text(json.dumps(self._entries))
        os.utime(self.tuning, (1, 1))


@pytest.fixture
def project(root, tmp_path):
    return Project(root, tmp_path)


@pytest.fixture
def follows_the_file(project, run, root, tmp_path):
    def check(env, launcher=(), options=()):
        env = {**env, "NVSHIM_TUNING": str(project.tuning)}
        command = root / "bin/nvcc", "-arch=sm_90", "-no-compress", "-c", "tiny.cu", "-o", "tiny.o"
        for registers in (40, 48):
            project.limit(registers)
            run(*launcher, *command, *options, cwd=tmp_path, env=env)
            found = re.findall(rb"\.maxnreg (\d+)", (tmp_path / "tiny.o").read_bytes())
            assert list(map(int, found)) == [registers]

    return check


def test_the_file_is_a_dependency_and_part_of_the_step_caches_key(follows_the_file, tmp_path):
    follows_the_file({"NVSHIM_CACHE": str(tmp_path / "cache")}, options=["-MD"])
    assert r"my\ tuning.json" in (tmp_path / "tiny.d").read_text()


def test_ccache_follows_the_file(follows_the_file, tmp_path):
    program = shutil.which("ccache") or pytest.skip("ccache is not installed")
    follows_the_file({"CCACHE_DIR": str(tmp_path / "ccache")}, [program])


def test_sccache_follows_the_file(follows_the_file, tmp_path):
    with sccache_server.running(True, tmp_path) as (program, env):
        follows_the_file(env, [program])


def test_a_stale_entry_is_skipped_with_a_note(project, shim, tmp_path):
    project.limit(40)
    project.source.write_text(project.source.read_text().replace("*= factor", "+= factor"))
    result = shim("-arch=sm_90", "-ptx", f"--nvshim-tuning={project.tuning}", "tiny.cu")
    assert "skips the tuning of twice(int*, int), which has changed" in result.stderr
    assert ".maxnreg 40" not in (tmp_path / "tiny.ptx").read_text()


def test_a_damaged_file_stops_the_compile(project, shim):
    project.limit(4000)
    result = shim("-ptx", f"--nvshim-tuning={project.tuning}", "tiny.cu", check=False)
    assert result.returncode
    assert result.stderr == f"nvshim: error: {project.tuning}:1: 'registers' takes 24 to 255\n"


@pytest.mark.parametrize(("usual", "build"), [(1.005, "tuned"), (1.015, "nvcc")])
def test_a_kernel_that_no_candidate_helps_ends_no_slower_than_nvccs(usual, build):
    outcome = Search(None, (), (), 0, print).without_gain([usual] * 3, [1.0] * 3)
    assert outcome.recipe == Recipe(build) and outcome.over_nvcc <= 1.01

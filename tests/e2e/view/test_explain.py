"""`nvshim explain`, and the facts behind the page."""

import json
import re
import shutil

import pytest

from nvshim.view import dumps, explanation, kernels, sass

LOOP = """\
__global__ void k(%s *p, int n) {
#pragma unroll 1
  for (int i = 0; i < n; i++) p[i] *= 3;
}
"""


@pytest.fixture(scope="module")
def unit(story, cuda_tool):
    cuda_tool("nvdisasm")
    (found,) = kernels.study([dumps.read(*dumps.folders_in(story.dump))], sass.find_tools())
    return found


def rows_of(stage, line):
    rows = (row for function in stage.code.values() for row in function)
    return [row.opcode for row in rows if any(at == line for _, at in row.place)]


def test_figures_and_sass_are_those_of_the_real_cubin(unit, story, run, cuda_tool):
    cubin = next(story.folder.glob("*.cubin"))
    usage = run(cuda_tool("cuobjdump"), "-res-usage", cubin).stdout
    real = run(cuda_tool("nvdisasm"), "-c", cubin).stdout
    for kernel in unit.kernels:
        assert (
            f"{kernel.symbol}:\n  REG:{kernel.ours.registers} STACK:{kernel.ours.stack} " in usage
        )
        code = next(each.code for each in kernel.stages if each.name == "sass")
        shown = [row.text.split() for rows in code.values() for row in rows if row.opcode]
        section = real.partition(f"\n.text.{kernel.symbol}:")[2]
        printed = [each.split() for each in re.findall(r"(/\*\w+\*/.*?) ?;", section)]
        assert shown == printed[: len(shown)] and printed[len(shown)][1] == "BRA"


def test_every_stage_knows_the_lines_even_through_inlining(unit, story):
    stages = {each.name: each for each in unit.kernels[0].stages}
    assert not unit.kernels[0].estimated
    for name, product in (("80-final.ll", "fmul"), ("90-device.ptx", "mul.f32"), ("sass", "FMUL")):
        assert product in rows_of(stages[name], story.line["callee"])
    for name, load in (("sass", "LDG.E.CONSTANT"), ("reference.sass", "LDG.E.CONSTANT")):
        assert load in rows_of(stages[name], story.line["helper"])
        assert load in rows_of(stages[name], story.line["inlining"])
    assert "LDG.E.128" in rows_of(stages["sass"], story.line["vectors"])
    assert "LDG.E.128" not in rows_of(stages["reference.sass"], story.line["vectors"])
    assert all(rows_of(each, story.line["vectors"]) for each in stages.values())
    assert list(unit.sources) == [str(story.source)]


def test_a_kernel_that_keeps_nvccs_ptx_has_lines_too(unit, story):
    kept = unit.kernels[1]
    assert kept.route == "nvcc" and "asynchronous copies" in kept.reason
    assert "80-final.ll" not in {each.name for each in kept.stages}
    for stage in kept.stages:
        assert re.search("atom|red", " ".join(rows_of(stage, story.line["kept"])), re.IGNORECASE)
    # 228 KB hold 14 blocks of 16 KB, each of one warp.
    assert (kept.ours.shared, kept.ours.occupancy) == (16384, 14 / 64)


def test_json_has_loops_beside_nvccs(unit, story):
    record = json.loads(json.dumps(explanation.of_units([unit])))
    kernel = record["units"][0]["kernels"][0]
    assert (record["version"], kernel["route"], kernel["line"]) == (1, "tuned", 12)
    for build in ("nvshim", "nvcc"):
        (loop,) = kernel[build]["loops"]
        assert (loop["line"], loop["depth"], loop["mix"]["branch"]) == (story.line["loop"], 1, 1)
    assert ("vectorize", story.line["vectors"]) in [
        (e["transform"], e["line"]) for e in kernel["remarks"]
    ]


def test_without_nvdisasm_it_counts_ptx(story):
    tools = sass.find_tools()
    found = [dumps.read(*dumps.folders_in(story.dump))]
    for given in (sass.Tools(tools.ptxas, None, tools.include), None):
        (unit,) = kernels.study(found, given, ("rows",), with_ir=False)
        (kernel,) = unit.kernels
        assert (kernel.ours.counted_in, bool(kernel.ours.registers)) == ("ptx", bool(given))
        assert [each.at[1] for each in kernel.ours.loops] == [story.line["loop"]]


def test_text_of_a_dump(story, nvshim):
    text = nvshim("explain", story.dump, "--kernel", "rows").stdout
    assert "rows(float const*, float*, int) at a<i>story.cu:12\n  tuned: " in text
    assert re.search(r"story.cu:15  nvshim +1 +\d+ .*\n +nvcc +1 +\d+", text)
    assert re.search(r"story.cu:19  for .* // vectors\n    \[vectorize\] 8 loads", text)
    assert "copied" not in text
    assert "the nearest: rows" in nvshim("explain", story.dump, "--kernel=row", check=False).stderr


def test_nvccs_arguments_leave_no_output_and_lifted_code_has_lines(nvshim, tmp_path):
    (tmp_path / "k.cu").write_text(LOOP % "__int128")
    (tmp_path / "k.o").write_text("mine")
    words = ("-arch", "sm_80", "-cubin", "k.cu", "-o", "k.o", "-MD", "-MF", "k.d")
    (unit,) = json.loads(nvshim("explain", "--json", *words).stdout)["units"]
    (kernel,) = unit["kernels"]
    assert (unit["arch"], kernel["route"]) == ("sm_80", "ptx") and "128-bit" in kernel["reason"]
    assert [each["line"] for each in kernel["nvshim"]["loops"]] == [3]
    assert {each.name: each.read_text()[:4] for each in tmp_path.iterdir()} == {
        "k.cu": "__gl",
        "k.o": "mine",
    }


def test_a_link_under_dlto(nvshim, tmp_path):
    (tmp_path / "k.cu").write_text(LOOP % "float")
    words = ("-arch=sm_90", "-dlto", "-lineinfo", "k.cu", "-o", "program")
    units = json.loads(nvshim("explain", "--json", *words).stdout)["units"]
    assert [each["frontend"] for each in units] == ["source", "link"]
    (kernel,) = units[1]["kernels"]
    assert "-dlto link" in kernel["reason"] and kernel["nvcc"]["registers"] > 0
    assert [each["line"] for each in kernel["nvshim"]["loops"]] == [3]


def test_bad_input_is_named(root, nvshim, tmp_path):
    def refusal(*words):
        result = nvshim(*words, check=False)
        assert result.returncode and "Traceback" not in result.stderr
        return result.stderr

    (tmp_path / "bad.cu").write_text("int x = ;")
    assert "bad.cu(1): error" in refusal("explain", "-ptx", "bad.cu")
    assert "no dump in ." in refusal("explain", ".")
    assert "nvshim-ir does not exist" in refusal("view")
    shutil.copytree(root / "fixtures/formats/dump-1", tmp_path / "old")
    assert "bad.cu exists, and is no page" in refusal("view", "old", "-o", "bad.cu")
    assert "bad.cu is not" in refusal("view", "old", "bad.cu")
    (record,) = tmp_path.glob("old/*/*/unit.json")
    for text, cause in (("{", "damaged"), ('{"version": 1}', "lacks"), ('{"version": 9}', "newer")):
        record.write_text(text)
        assert cause in refusal("view", "old")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["bad.cu", "old"]


def test_results_of_another_program_earn_a_warning(root, nvshim, tmp_path):
    line = {"file": "/other.cu", "line": 1, "executions": 1, "flops": 0, "bytes": {}}
    report = {"version": 1, "count": [{"kernel": "other()", "lines": [line]}], "fpcheck": []}
    (tmp_path / "report.json").write_text(json.dumps(report))
    messages = nvshim("view", root / "fixtures/formats/dump-1", "report.json").stderr
    assert "the results of count are for other kernels" in messages
    assert (tmp_path / "nvshim-view.html").exists()


def test_a_stored_dump_with_lines_opens_whole(root):
    (folder,) = dumps.folders_in(root / "fixtures/formats/dump-1-lines")
    (unit,) = kernels.study([dumps.read(folder)], None)
    (kernel,) = explanation.of_units([unit])["units"][0]["kernels"]
    assert unit.notes == [] and "row_sums" in unit.sources["/src/sums.cu"]
    assert {each.name for each in unit.kernels[0].stages} >= {e.name for e in folder.glob("[0-9]*")}
    assert [loop["line"] for side in ("nvshim", "nvcc") for loop in kernel[side]["loops"]] == [4, 4]
    assert kernel["route"] == "tuned"


def test_edited_and_damaged_stages(story, tmp_path):
    (folder,) = dumps.folders_in(shutil.copytree(story.dump, tmp_path / "ir"))
    stage = folder / "50-optimized.ll"
    stage.write_text(stage.read_text().replace("\n}", "\n  } ; mine").replace("\n", "\r\n"))
    (folder / "00-frontend.ll").write_text("define nonsense")
    (unit,) = kernels.study([dumps.read(folder)], None)
    (edited,) = (each for each in unit.kernels[0].stages if each.name == stage.name)
    assert edited.title.endswith("(edited)") and rows_of(edited, story.line["vectors"])
    assert [each.split(":")[0] for each in unit.notes] == ["00-frontend.ll is left out"]

"""Results that earlier programs stored, beside the report that their own nvshim made of them."""

import json

import pytest
from click.testing import CliRunner

from nvshim.cli.report import report
from nvshim.instrument import tables

SAMPLES = {
    "results-0.1.0": ["count", "fpcheck"],
    "results-1": ["count", "fpcheck", "memcheck", "racecheck", "memprofile"],
    "results-2": ["memcheck"],
}


@pytest.mark.parametrize(("name", "tools"), SAMPLES.items())
def test_stored_results_open_whole(root, monkeypatch, name, tools):
    monkeypatch.chdir(folder := root / "fixtures/formats" / name)
    then = json.loads((folder / "report.json").read_text())
    now = json.loads(CliRunner().invoke(report, ["--json", "run"]).output)
    assert all(map(then.get, tools)) and {key: now[key] for key in then} == then
    from_json = tables.of_path(folder / "report.json")
    assert len(from_json) == len(tools) and from_json == tables.of_path(folder / "run")


def test_the_manual_shows_real_output(root, monkeypatch):
    monkeypatch.chdir(root / "fixtures/formats/results-1")
    printed = CliRunner().invoke(report, ["run"]).output.replace("/tmp/example/", "")
    blocks = (root / "docs/tools.md").read_text().split("```text\n")[1:]
    lines = [line for each in blocks for line in each.partition("```")[0].splitlines()]
    missing = {" ".join(each.split()) for each in lines}
    missing -= {" ".join(each.split()) for each in printed.splitlines()}
    assert len(blocks) == 5 and missing == {"allocated at bugs.cu:11"}  # which needs the program

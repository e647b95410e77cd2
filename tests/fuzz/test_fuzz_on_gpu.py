"""The whole command, on a few kernels."""

import json
import sys


def test_a_short_campaign_finds_no_fault(on_gpu, root, tmp_path):
    on_gpu(sys.executable, "-m", "fuzz", "--first=80", "--kernels=40", "--out", tmp_path, cwd=root)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["kernels"] == 40
    assert summary["verdicts"]["same"] >= 36

"""The results of `check` and `tune` as tables, for a terminal and for a page."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nvshim.config import tuning_file
from nvshim.instrument.results import check_version, damage_in
from nvshim.support.table import Row, Table


def of_path(path: Path) -> list[Table]:
    """The output of `check --json` or `tune --json`, or a tuning file."""
    with damage_in(path):
        found = json.loads(path.read_bytes())
        check_version(found, path)
        if "command" in found:
            return [{"check": of_check, "tune": of_tune}[found["command"]](found)]
        rows = (
            Row(
                (
                    _ratio(e.measured.get("over_nvcc")),
                    _ratio(e.measured.get("over_default")),
                    str(e.recipe),
                ),
                e.kernel,
            )
            for e in tuning_file.read(path)
        )
        return [Table("tune", ("over nvcc", "over default", "choice"), tuple(rows))]


def _ratio(value: float | None) -> str:
    return f"{value:.2f}" if value else ""


def of_check(summary: Mapping[str, Any]) -> Table:
    def row(each: Mapping[str, Any]) -> Row:
        time = f"{each['ratio']:.2f} ±{each['spread']:.2f}" if each["ratio"] else ""
        registers = f"{each['registers']} ({each['nvcc_registers']})" if each["registers"] else ""
        error = f", {each['largest_error']:.0e}" * (each["verdict"] == "within rounding")
        cells = (
            f"{each['launches']:,}",
            f"{each['share']:.0%}",
            time,
            registers,
            each["verdict"] + error,
        )
        return Row(cells, each["kernel"], heat=each["share"])

    columns = ("launches", "time", "over nvcc", "registers", "verdict")
    return Table("check", columns, tuple(map(row, summary["kernels"])))


def of_tune(summary: Mapping[str, Any]) -> Table:
    def row(each: Mapping[str, Any]) -> Row:
        ratios = (_ratio(each.get(key)) for key in ("default_over_nvcc", "tuned_over_nvcc"))
        choice = each.get("description") or f"not tuned: {each['not_tuned']}"
        return Row((f"{each['share']:.0%}", *ratios, choice), each["kernel"], heat=each["share"])

    return Table(
        "tune", ("time", "default", "tuned", "choice"), tuple(map(row, summary["kernels"]))
    )

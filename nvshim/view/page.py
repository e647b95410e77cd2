"""Writes the page: one file, whose kernels and sources are each unpacked when they are shown."""

import gzip
import html
import json
from base64 import b64encode
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict
from hashlib import sha256
from itertools import combinations
from pathlib import Path
from string import Template
from typing import Any, TypeVar

from nvshim.device.lines import read_source
from nvshim.device.listing import Row
from nvshim.support.demangle import demangle, full_name
from nvshim.support.table import Table
from nvshim.view import colours, diff, explanation, graph
from nvshim.view.dumps import Stage
from nvshim.view.kernels import Figures, Kernel, Unit
from nvshim.view.mix import KINDS
from nvshim.view.names import abridged, short_name

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("common", "list", "overview", "graph", "pane", "details", "kernel", "main")
_Key = TypeVar("_Key", bound=Hashable)


class _Numbers(dict[_Key, int]):
    """Numbers each key when it is first looked up."""

    def __missing__(self, key: _Key) -> int:
        return self.setdefault(key, len(self))


def render(units: Iterable[Unit], tables: Sequence[Table] = ()) -> str:
    page = _Page(tables)
    findings = page.pack(list(map(asdict, tables)))
    summaries = list(map(page.unit, units))
    index = {"units": summaries, "kinds": KINDS, "tables": findings}
    blobs = {"index": _packed(index), **{f"data{at}": e for at, e in enumerate(page.blobs)}}
    style = (_ASSETS / "page.css").read_text("utf-8")
    script = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    names = list(dict.fromkeys(each["title"] for each in summaries))
    title = ", ".join(names) if len(names) < 4 else f"{len(names)} sources"
    return Template((_ASSETS / "page.html").read_text("utf-8")).substitute(
        title=html.escape(title).encode("ascii", "xmlcharrefreplace").decode(),
        style=style,
        script=script,
        style_digest=_digest(style),
        script_digest=_digest(script),
        data="\n".join(
            f'<script type="text/plain" id="{k}">{v}</script>' for k, v in blobs.items()
        ),
    )


def _digest(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()


def _packed(value: object) -> str:
    """Base64 has no character that means anything in HTML."""
    data = json.dumps(value, separators=(",", ":")).encode()
    return b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()


class _Page:
    def __init__(self, tables: Sequence[Table]) -> None:
        self.blobs: list[str] = []
        self._sources: dict[str, str] = {}  # each text's blob
        self._found_in: dict[str, set[str]] = {}  # the files that results name, by kernel
        for row in (row for table in tables for row in table.rows):
            self._found_in.setdefault(row.kernel, set()).update(file for file, _ in row.places)

    def pack(self, value: object) -> str:
        self.blobs.append(_packed(value))
        return f"data{len(self.blobs) - 1}"

    def unit(self, unit: Unit) -> dict[str, Any]:
        return {
            "id": unit.dump.name,
            "title": Path(unit.dump.source).name,
            "source": unit.dump.source,
            "arch": unit.dump.options.arch,
            "notes": unit.notes,
            "kernels": [self._summary(each, unit) for each in unit.kernels],
        }

    def _summary(self, kernel: Kernel, unit: Unit) -> dict[str, Any]:
        def brief(figures: Figures) -> dict[str, Any]:
            return {**vars(figures), "loops": len(figures.loops)}

        return {
            "symbol": kernel.symbol,
            "name": demangle(kernel.symbol),  # as tools give it
            "short": short_name(signature := abridged(kernel.name)),
            "signature": signature,
            "route": kernel.route,
            "reason": kernel.reason,
            "ours": brief(kernel.ours),
            "nvccs": kernel.nvccs and brief(kernel.nvccs),
            "remarks": len(kernel.remarks),
            "blob": self.pack(self._details(kernel, unit)),
        }

    def _details(self, kernel: Kernel, unit: Unit) -> dict[str, Any]:
        stages = [(each, _rows(each)) for each in _worth_showing(kernel.stages)]
        texts, places = _Numbers[tuple[str, str, str]](), _Numbers[Any]({(): 0})
        shown = [
            {
                "id": stage.name,
                "title": stage.title,
                "language": stage.language,
                "estimated": stage.name in kernel.estimated,
                "texts": [texts[row.text, row.opcode, stage.language] for row in rows],
                "places": [places[row.place] for row in rows],
                "ptxLines": [row.ptx_line for row in rows] if stage.language != "ir" else [],
                "graph": graph.of_function(stage.code[kernel.symbol]),
            }
            for stage, rows in stages
        ]
        named = [kernel.at[0]] if kernel.at else [*{unit.dump.source} & unit.sources.keys()]
        named += (file for place in places for file, _ in place)
        named += (each.file for each in kernel.remarks if each.file)
        named += sorted(self._found_in.get(demangle(kernel.symbol), ()))
        files = {file: at for at, file in enumerate(dict.fromkeys(named))}
        shapes = _Numbers[str]()
        return {
            "at": kernel.at,
            "files": [{"path": file, "blob": self._source(file, unit)} for file in files],
            "places": [[(files[file], line) for file, line in place] for place in places],
            "texts": [
                (text, colours.of_row(text, language), opcode, shapes[diff.shape(text, language)])
                for text, opcode, language in texts
            ],
            "stages": shown,
            "diffs": dict(_diffs(stages)),
            "remarks": list(map(asdict, kernel.remarks)),
            "loops": [[e and explanation.of_loop(e) for e in pair] for pair in kernel.paired_loops],
        }

    def _source(self, file: str, unit: Unit) -> str | None:
        if (text := unit.sources.get(file)) is None and (text := read_source(file)) is None:
            return None
        if text not in self._sources:
            plain = text.removesuffix("\n").expandtabs(4)
            spans = colours.of_text(plain, "ptx" if file.endswith(".ptx") else "cuda")
            self._sources[text] = self.pack(list(zip(plain.split("\n"), spans, strict=True)))
        return self._sources[text]


def _rows(stage: Stage) -> list[Row]:
    """The kernel's own come first, where its graph expects them."""
    comment = ";" if stage.language == "ir" else "//"
    first, *callees = stage.code
    rows = list(stage.code[first])
    for symbol in callees:
        rows += [Row(""), Row(f"{comment} {abridged(full_name(symbol))}"), *stage.code[symbol]]
    return rows


def _worth_showing(stages: Iterable[Stage]) -> Iterator[Stage]:
    """Most steps leave most kernels as they were."""
    last: list[str] = []
    for stage in stages:
        texts = [row.text for row in _rows(stage)]
        is_same = len(texts) == len(last)
        is_same = is_same and diff.unchanged(last, texts, stage.language) == [(0, 0, len(texts))]
        if not (is_same and stage.is_snapshot):
            yield stage
        last = texts


def _diffs(stages: Sequence[tuple[Stage, list[Row]]]) -> Iterator[tuple[str, list[diff.Run]]]:
    texts = [(stage, [row.text for row in rows]) for stage, rows in stages]
    for (first, old), (second, new) in combinations(texts, 2):
        if first.language == second.language:
            yield f"{first.name}~{second.name}", diff.unchanged(old, new, first.language)

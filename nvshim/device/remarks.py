"""Gives a unit's remarks their source lines, and prints them."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from nvshim.config.settings import Settings
from nvshim.config.step_names import CANDIDATE
from nvshim.config.unit import Unit
from nvshim.support.demangle import demangle
from nvshim.support.errors import NvshimError
from nvshim.support.paths import unescaped
from nvshim.transforms.transform import Remark


def paired(remarks: Iterable[Remark], shadows: Iterable[Remark]) -> Iterator[Remark]:
    """With the lines of their twins in a second build."""
    twins = defaultdict[Remark, deque[Remark]](deque)
    for twin in shadows:
        twins[replace(twin, file=None, line=0)].append(twin)
    for each in remarks:
        queue = twins[each] or deque([each])
        yield queue.popleft() if len(queue) > 1 else queue[0]


def in_order(remarks: Iterable[Remark], unit: Unit | None) -> list[Remark]:
    """Each once. One without a line gets its function's, or else is a library's, and goes."""
    places = _definitions(unit)
    placed = (
        each if each.file else replace(each, **places.get(each.function, {})) for each in remarks
    )
    own = (each for each in placed if each.file or not places or each.transform == CANDIDATE)
    return sorted(dict.fromkeys(own), key=lambda each: (each.file or "", each.line))


def _definitions(unit: Unit | None) -> dict[str, dict[str, Any]]:
    with suppress(NvshimError, OSError, ImportError):  # frontend=nvcc must work without LLVM
        from nvshim.frontend.lowered_c.reader import Kind, read_items

        if unit and unit.cicc:
            items = read_items(unit.cicc.lowered_c.read_text("utf-8", "surrogateescape"))
            return {
                each.name: {"file": unescaped(each.file), "line": each.line}
                for each in items
                if each.kind is Kind.FUNCTION
            }
    return {}


def show(remarks: Sequence[Remark], settings: Settings, source: Path, arch: str) -> None:
    names, here = {*settings.remarks}, Path.cwd()
    for each in remarks:
        if not names.isdisjoint(("all", each.transform)):
            file = Path(each.file or source)
            place = f"{file.relative_to(here) if file.is_relative_to(here) else file}"
            place += f":{each.line}" if each.line else ""
            message = f"{'' if each.fired else 'missed: '}{each.message}"
            message += f", in {demangle(each.function)} ({arch})"
            sys.stderr.buffer.write(os.fsencode(f"{place}: remark: [{each.transform}] {message}\n"))
    sys.stderr.flush()

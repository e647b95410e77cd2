"""The files in one dump's folder: which of them nvshim wrote, and which the user has edited.

An edit is never overwritten or removed.
"""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError, report

RECORD = "unit.json"
_PENDING = ".written"  # what a compile wrote that has not reached its end, and so its record


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class DumpFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def record(self) -> dict[str, Any]:
        """As it was before this compile. Empty if there is none, or it is damaged."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            if isinstance(
                (record := json.loads((self.path / RECORD).read_bytes()))["stages"], dict
            ):
                return dict(record)
        return {}

    def _own(self) -> set[tuple[str, str]]:
        pending = []
        with suppress(OSError):
            pending = (self.path / _PENDING).read_text(errors="replace").splitlines()
        written = ((name, found) for name, _, found in (each.partition(" ") for each in pending))
        return {*self.record.get("stages", {}).items(), *written}

    def edit_of(self, name: str) -> bytes | None:
        try:
            data = (self.path / name).read_bytes()
        except FileNotFoundError:
            return None
        return None if (name, digest(data)) in self._own() else data

    def edits(self) -> dict[str, bytes]:
        found = ((name, self.edit_of(name)) for name in self.record.get("stages", ()))
        return {name: data for name, data in found if data is not None}

    def write(self, name: str, data: bytes, is_edit: bool = False) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise NvshimError(f"cannot create {self.path}: {error.strerror}") from error
        with suppress(FileNotFoundError):
            if (self.path / name).read_bytes() == data:
                return  # a newer date would make objects that depend on it outdated
        self._set_aside(name)
        if not is_edit:
            with (self.path / _PENDING).open("a") as pending:
                pending.write(f"{name} {digest(data)}\n")
        write_atomically(self.path / name, data)

    def finish(self, record: bytes, stages: Collection[str]) -> None:
        """Removes what an earlier compile wrote and this one did not."""
        for name in {name for name, _ in self._own() if "/" not in name}.difference(stages):
            self._set_aside(name)
            (self.path / name).unlink(missing_ok=True)
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path / RECORD, record)
        (self.path / _PENDING).unlink(missing_ok=True)

    def _set_aside(self, name: str) -> None:
        if self.edit_of(name) is not None:
            names = (self.path / f"edited-{number}-{name}" for number in count(1))
            (self.path / name).rename(free := next(each for each in names if not each.exists()))
            report("warning", f"your edit no longer fits this dump, and is kept as {free}")

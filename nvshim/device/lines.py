"""A dump's `lines.json`: the source line of each instruction, and the source itself.

Line information can change the code, so the code in a dump has none. This holds the opcodes and
places of second builds that do. A reader gives a function the lines of the version most like it.
"""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from nvshim.device import listing
from nvshim.device.listing import Listing, Place
from nvshim.ir.debug import Locations
from nvshim.ir.model import Module

VERSION = 1
LARGEST_SOURCE = 16 << 20  # bytes
_OWN_HEADERS = f"{Path(__file__).resolve().parents[1]}/"

Versions = dict[tuple[str, ...], list[Place]]  # of one function, by its opcodes


@dataclass
class Lines:
    functions: dict[str, Versions] = field(default_factory=dict)  # IR and PTX alike
    sources: dict[str, str] = field(default_factory=dict)  # by path
    libraries: set[Path] = field(default_factory=set)  # folders of code that is not the user's

    def add(self, code: Listing) -> None:
        """The first of two versions with the same opcodes counts."""
        for symbol, rows in code.items():
            places = [row.place for row in rows if row.opcode]
            if any(places):
                opcodes = tuple(row.opcode for row in rows if row.opcode)
                self.functions.setdefault(symbol, {}).setdefault(opcodes, places)

    def add_text(self, name: str, text: str) -> None:
        if listing.has_lines(text):
            self.add(listing.of_ptx(text) if name.endswith(".ptx") else listing.of_ir(text))

    def merge(self, other: "Lines") -> None:
        for symbol, versions in other.functions.items():
            for opcodes, places in versions.items():
                self.functions.setdefault(symbol, {}).setdefault(opcodes, places)

    def finish(self, also: Iterable[str], hidden: Collection[str] = ()) -> None:
        """Keeps only the user's frames of a place that has any, and reads the files that remain."""
        is_users = cache(Locations(Module(), self.libraries).is_user_file)

        @cache
        def shown(place: Place) -> Place:
            real = (each for each in place if not each[0].startswith(_OWN_HEADERS))
            return tuple(dict.fromkeys([each for each in place if is_users(each[0])] or real))

        self.functions = {
            symbol: {opcodes: list(map(shown, places)) for opcodes, places in versions.items()}
            for symbol, versions in self.functions.items()
            if symbol not in hidden
        }
        for file in {*also, *(file for place in self._places() for file, _ in place)}:
            if (text := read_source(file)) is not None:
                self.sources[file] = text

    def _places(self) -> list[Place]:
        versions = (each for function in self.functions.values() for each in function.values())
        return list(dict.fromkeys(place for places in versions for place in places))

    def as_json(self) -> bytes:
        places = {place: number for number, place in enumerate(self._places())}
        files = sorted({*self.sources, *(file for place in places for file, _ in place)})
        numbers = {file: number for number, file in enumerate(files)}
        record = {
            "version": VERSION,
            "files": [{"path": file, "text": self.sources.get(file)} for file in files],
            "places": [[(numbers[file], line) for file, line in place] for place in places],
            "functions": {
                symbol: [
                    {"opcodes": opcodes, "places": [places[each] for each in own]}
                    for opcodes, own in versions.items()
                ]
                for symbol, versions in self.functions.items()
            },
        }
        return json.dumps(record, separators=(",", ":")).encode()

    @staticmethod
    def from_json(data: bytes) -> "Lines":
        """Raises ValueError."""
        try:
            record = json.loads(data)
            if record["version"] != VERSION:
                raise ValueError(f"it has version {record['version']}; this nvshim reads {VERSION}")
            files = [str(each["path"]) for each in record["files"]]
            places = [tuple((files[f], int(line)) for f, line in p) for p in record["places"]]
            functions = {
                symbol: {
                    tuple(each["opcodes"]): [
                        places[at] for _, at in zip(each["opcodes"], each["places"], strict=True)
                    ]
                    for each in versions
                }
                for symbol, versions in record["functions"].items()
            }
            texts = (each["text"] for each in record["files"])
            sources = {f: str(t) for f, t in zip(files, texts, strict=True) if t is not None}
        except (AttributeError, LookupError, TypeError) as error:
            raise ValueError(f"it is damaged: {error!r}") from error
        return Lines(functions, sources)


def read_source(file: str) -> str | None:
    """`#line` may name anything at all."""
    with suppress(OSError, ValueError):
        if os.path.isfile(file) and (path := Path(file)).stat().st_size <= LARGEST_SOURCE:  # noqa: PTH113
            return path.read_text("utf-8-sig", "replace")
    return None

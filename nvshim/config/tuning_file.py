"""The file that `nvshim tune` writes, and `tuning=FILE` reads. docs/formats.md describes it."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from json.decoder import JSONObject  # type: ignore[attr-defined]
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from nvshim.config.step_names import OPTIONAL
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError

VERSION = 1
_LARGEST_FILE = 16 << 20
_FACT = re.compile(
    r"(?:block|grid)\.[xyz]|argument\d{1,4}(?:\+\d{1,5}:(?:8|16|32|64))?|alignment\d{1,4}|apart"
)
_WARP = 32


class Coarsening(NamedTuple):
    unit: str  # "block" or "thread"
    axis: str
    factor: int

    @staticmethod
    def parse(text: str) -> "Coarsening":
        """From such as "y*4", for blocks, or "thread.y*4"."""
        unit, _, rest = text.rpartition(".")
        return Coarsening(unit or "block", rest[0], int(rest[2:]))

    def lacks(self, facts: Mapping[str, int]) -> str | None:
        """What the facts must say and do not."""
        size = f"{'block' if self.unit == 'thread' else 'grid'}.{self.axis}"
        if facts.get(size, 1) % self.factor:
            return f"a fact {size} that {self.factor} divides"
        inner = prod(facts.get(f"block.{axis}", 1) for axis in "xyz" if axis <= self.axis)
        is_known = all(f"block.{axis}" in facts for axis in "xyz" if axis <= self.axis)
        if self.unit == "thread" and (not is_known or inner % (_WARP * self.factor)):
            return f"facts for a multiple of {_WARP * self.factor} threads, up to {size}"
        return None


@dataclass(frozen=True)
class Recipe:
    """How one kernel is built."""

    build: str = "tuned"  # or "ptx", lifted; or "nvcc"
    off: tuple[str, ...] = ()  # transforms
    unroll: int | None = None
    registers: int | None = None
    facts: tuple[tuple[str, int], ...] = ()  # that a second body may rely on
    coarsen: str | None = None  # of that body
    prefetch: bool = False

    def as_json(self) -> dict[str, Any]:
        own = {
            name: value for name, value in asdict(self).items() if value != getattr(Recipe, name)
        }
        return own | ({"facts": dict(self.facts)} if self.facts else {})

    @staticmethod
    def of(fields: Mapping[str, Any]) -> "Recipe":
        """Raises ValueError, with a message and the name of the field."""
        for name, value in fields.items():
            if name not in _CHECKS:
                raise ValueError(f"'{name}' is none of {', '.join(_CHECKS)}", name)
            if not _CHECKS[name][0](value):
                raise ValueError(f"'{name}' takes {_CHECKS[name][1]}", name)
        how = "coarsen" in fields and Coarsening.parse(fields["coarsen"])
        if how and (needed := how.lacks(fields.get("facts", {}))):
            raise ValueError(f"'coarsen' needs {needed}", "coarsen")
        lists = {
            "off": tuple(fields.get("off", ())),
            "facts": tuple(fields.get("facts", {}).items()),
        }
        return Recipe(**{**fields, **lists})

    def __str__(self) -> str:
        kinds = dict.fromkeys(
            name.partition(".")[0].rstrip("0123456789+:").replace("apart", "no overlap")
            for name, _ in self.facts
        )
        how = Coarsening.parse(self.coarsen) if self.coarsen else None
        parts = [
            *{"nvcc": ["nvcc's code"], "ptx": ["lifted"]}.get(self.build, ()),
            *[f"specialised on {', '.join(kinds)}"] * bool(kinds),
            *([f"{how.unit}s coarsened {how.axis}*{how.factor}"] if how else ()),
            *["prefetching"] * self.prefetch,
            *[f"unrolled by {self.unroll}"] * bool(self.unroll),
            *[f"{self.registers} registers"] * bool(self.registers),
            *(f"no-{each}" for each in self.off),
        ]
        return "; ".join(parts) or "default"


def _is_fact(name: str, value: object) -> bool:
    if not _FACT.fullmatch(name) or type(value) is not int:
        return False
    if name.startswith("argument"):
        return -(2**63) <= value < 2**64
    if name == "apart":
        return value == 1
    return value in (8, 16) if name.startswith("alignment") else 0 < value < 2**31


_CHECKS: dict[str, tuple[Any, str]] = {
    "build": (lambda value: value in ("tuned", "ptx", "nvcc"), "tuned, ptx or nvcc"),
    "off": (
        lambda value: isinstance(value, list) and all(each in OPTIONAL for each in value),
        "a list of the names that `nvshim transforms` gives",
    ),
    "unroll": (lambda value: type(value) is int and 1 <= value <= 64, "1 to 64"),
    "registers": (lambda value: type(value) is int and 24 <= value <= 255, "24 to 255"),
    "facts": (
        lambda value: isinstance(value, dict) and all(_is_fact(*pair) for pair in value.items()),
        'numbers such as "block.x": 256, "argument2": 1024 and "alignment0": 16',
    ),
    "coarsen": (
        lambda value: re.fullmatch(r"(thread\.)?[xyz]\*[248]", str(value)),
        'such as "y*4" or "thread.y*4"',
    ),
    "prefetch": (lambda value: type(value) is bool, "true or false"),
}


@dataclass(frozen=True)
class Entry:
    kernel: str  # demangled, since a static kernel's symbol depends on the checkout
    arch: str
    digest: str  # of its IR
    recipe: Recipe
    measured: Mapping[str, Any] = field(default_factory=dict)  # only for readers
    source: str = ""  # its file's name, which tells it from a namesake

    def may_be_from(self, source: str) -> bool:
        return self.source in ("", source)

    def replaces(self, old: "Entry") -> bool:
        is_same = old.digest == self.digest or old.may_be_from(self.source)
        return is_same and (old.kernel, old.arch) == (self.kernel, self.arch)


def read(path: Path) -> list[Entry]:
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise NvshimError(f"cannot read the tuning file {path}: {error.strerror}") from error
    if len(text) > _LARGEST_FILE:
        raise NvshimError(f"{path}: a tuning file has at most {_LARGEST_FILE >> 20} MB")
    decoder, starts, at = json.JSONDecoder(), dict[int, int](), 0

    def parse_object(place: tuple[str, int], *others: Any) -> Any:
        found, end = JSONObject(place, *others)
        starts[id(found)] = place[1]
        return found, end

    vars(decoder).update(parse_object=parse_object)
    vars(decoder).update(scan_once=py_make_scanner(decoder))
    try:
        whole, entries = decoder.decode(text), []
        if not isinstance(whole, dict) or not isinstance(whole.get("kernels"), list):
            raise ValueError("this is no tuning file: it has no list of kernels")
        if whole.get("version") != VERSION:
            raise ValueError(
                f"it has version {whole.get('version')!r}; this nvshim reads {VERSION}", "version"
            )
        for each in whole["kernels"]:
            at = starts.get(id(each), at)
            names = (
                [each.get(key) for key in ("kernel", "arch", "digest")]
                if isinstance(each, dict)
                else []
            )
            if {*map(type, names)} != {str} or not isinstance(each.get("choice"), dict):
                raise ValueError("an entry needs a kernel, an arch, a digest and a choice")
            at = starts[id(each["choice"])]
            kernel, arch, digest = (" ".join(str(name).split()) for name in names)
            recipe, source = Recipe.of(each["choice"]), str(each.get("source", ""))
            entries.append(Entry(kernel, arch, digest, recipe, each.get("measured", {}), source))
    except json.JSONDecodeError as error:
        raise NvshimError(f"{path}:{error.lineno}: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        message, *names = error.args
        at = max([at, *(text.find(f'"{name}"', at) for name in names)])
        raise NvshimError(f"{path}:{text.count(chr(10), 0, at) + 1}: {message}") from None
    return entries


def write(path: Path, entries: Iterable[Entry]) -> None:
    listed = [
        {
            "kernel": e.kernel,
            "source": e.source,
            "arch": e.arch,
            "digest": e.digest,
            "choice": e.recipe.as_json(),
            "measured": e.measured,
        }
        for e in sorted(entries, key=lambda each: (each.kernel, each.arch, each.digest))
    ]
    write_atomically(
        path, (json.dumps({"version": VERSION, "kernels": listed}, indent=2) + "\n").encode()
    )

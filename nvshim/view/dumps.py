"""Finds the dumps in a folder, and reads each one's record and stages."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from nvshim.config.unit import CodeOptions
from nvshim.device import dump, listing
from nvshim.device.dump_folder import RECORD, digest
from nvshim.device.lines import Lines
from nvshim.device.listing import Listing
from nvshim.support.errors import NvshimError, describe, one_line
from nvshim.transforms.transform import Remark

_STAGE = re.compile(r"(\d\d)-(?:(\d{3,})-)?([^/]*)\.(ll|ptx)|reference\.ptx")
_TITLES = {
    dump.FRONTEND: "IR from the front end",
    dump.OPTIMIZED: "Optimised IR",
    dump.FINAL: "Final IR",
    dump.DEVICE: "PTX",
    dump.REFERENCE: "nvcc's PTX",
}


@dataclass(frozen=True)
class Stage:
    name: str  # of its file
    title: str
    language: str  # "ir", "ptx" or "sass"
    code: Listing
    text: str = ""
    is_snapshot: bool = False  # made by `dump-after`


@dataclass(frozen=True)
class Dump:
    folder: Path
    source: str
    frontend: str
    reason: str | None
    options: CodeOptions
    symbols: list[str]  # of its kernels
    replaced: dict[str, tuple[str, str]]  # each symbol's candidate, and the reason
    remarks: list[Remark]
    digests: dict[str, str]  # by stage
    reference_relocatable: bool

    @property
    def name(self) -> str:
        return "/".join(self.folder.absolute().parts[-2:])

    def stages(self, notes: list[str], only_ptx: bool = False) -> Iterator[Stage]:
        """In order. One that cannot be read is left out, with a note."""
        known: dict[bytes, tuple[Listing, str]] = {}
        for name in sorted(self.digests):
            if not (parts := _STAGE.fullmatch(name)) or (only_ptx and parts[4] == "ll"):
                continue
            language = "ir" if parts[4] == "ll" else "ptx"
            try:
                data = (self.folder / name).read_bytes()
                is_edited = digest(data) != self.digests[name]
                known[data] = known.get(data) or _read(data, name, language, is_edited)
            except (NvshimError, OSError, ValueError) as error:
                notes.append(f"{name} is left out: {one_line(describe(error))}")
                continue
            title = _TITLES.get(name) or f"{language.upper()} after {parts[3]}"
            if parts[1] == "81":
                title = f"Final IR of the {parts[3].removeprefix('final-')} build"
            is_snapshot = bool(parts[2]) and parts[1] != "81"
            yield Stage(name, title + " (edited)" * is_edited, language, *known[data], is_snapshot)

    def lines(self, stages: list[Stage], libraries: set[Path], notes: list[str]) -> Lines:
        """Without a file of them, those that the code itself has."""
        try:
            with suppress(FileNotFoundError):
                return Lines.from_json((self.folder / dump.LINES).read_bytes())
        except (OSError, ValueError) as error:
            notes.append(f"{dump.LINES} is left out: {one_line(describe(error))}")
        lines = Lines(libraries=libraries)
        for stage in stages:
            lines.add(stage.code)
        source = [self.source] * (self.frontend != "link")
        lines.finish([*source, *(each.file for each in self.remarks if each.file)])
        return lines


def _read(data: bytes, name: str, language: str, is_edited: bool) -> tuple[Listing, str]:
    text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    if language == "ptx":
        return listing.of_ptx(text), text
    if is_edited:  # and so in any layout
        from nvshim.ir import files

        text = files.read(data, name)
    return listing.of_ir(text), ""


def folders_in(root: Path) -> list[Path]:
    """The root is that of `dump-ir`, or one source's or one unit's folder."""
    found = (root.glob(f"{above}{RECORD}") for above in ("", "*/", "*/*/"))
    return sorted(path.parent for paths in found for path in paths)


def read(folder: Path) -> Dump:
    path = folder / RECORD
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > dump.VERSION:
            raise NvshimError(f"{folder} was written by a newer nvshim")
        given = {**record["options"], "ptxas_options": tuple(record["options"]["ptxas_options"])}
        options = CodeOptions(**{f.name: given[f.name] for f in fields(CodeOptions)})
        if not re.fullmatch(r"sm_\d+[af]?", options.arch):
            raise ValueError(f"{options.arch} is no architecture")
        return Dump(
            folder,
            str(record["source"]),
            str(record["frontend"]),
            record["reason"],
            options,
            [str(each["symbol"]) for each in record["kernels"]],
            {e["symbol"]: (e["candidate"], e["reason"]) for e in record.get("replaced", ())},
            [Remark(**each) for each in record.get("remarks", ())],
            dict(record["stages"]),
            record.get("reference_relocatable", options.relocatable),
        )
    except KeyError as error:
        raise NvshimError(f"{path} is damaged: it lacks {error}") from error
    except (TypeError, ValueError) as error:
        raise NvshimError(f"{path} is damaged: {error}") from error

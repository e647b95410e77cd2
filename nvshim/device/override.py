"""`override-ir`: finds the edits for a unit. One that is not used earns an error or a warning."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from glob import escape
from pathlib import Path

from nvshim.device import dump
from nvshim.device.dump_folder import RECORD, DumpFolder
from nvshim.formats import ptx
from nvshim.support.errors import NvshimError, report


@dataclass(frozen=True)
class Edit:
    path: Path
    data: bytes
    original_digest: str

    def checked_text(self) -> str:
        """The text as LLVM would print it, or as it is for PTX. A fault names the file."""
        if self.path.name != dump.DEVICE:
            from nvshim.ir import files

            return files.read(self.data, self.path)
        text = self.data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
        ptx.parse(text, str(self.path))
        return text


def _dumps(root: Path, stem: str = "") -> Iterator[DumpFolder]:
    """Of the sources with this stem, or of all. The root may also be one source's or one unit's."""
    name = f"{escape(stem[: dump.LONGEST_NAME])}-????????" if stem else "*"
    inside = (root, *sorted(root.glob("sm_*")), *sorted(root.glob(f"{name}*/sm_*")))
    for path in inside:
        if (path / RECORD).exists() and path.absolute().parent.match(f"{name}*"):
            yield DumpFolder(path)


def editable_files(root: Path, source: Path) -> list[Path]:
    """Those whose change could change the source's code. Until it is dumped, that is the root."""
    stages = (
        (e.path, name) for e in _dumps(root, source.stem) for name in e.record.get("stages", ())
    )
    return [path / name for path, name in stages if not dump.VIEW.fullmatch(name)] or [root]


def find_edits(root: Path | None, name: Path, source: Path, source_digest: str) -> dict[str, Edit]:
    """The edited stages of one unit, by file name. `name` is the folder that its dump would get."""
    if root is None:
        return {}
    if not root.is_dir():
        raise NvshimError(f"override-ir: {root} is not a folder")
    dumps = [each for each in _dumps(root, source.stem) if each.path.name == name.name]
    own = [each for each in dumps if each.path.absolute().parent.name == name.parent.name]
    others = [each for each in dumps if each not in own and each.edits()]
    twins = [each for each in others if each.record.get("source_digest") == source_digest]
    if not own and len(twins) > 1:
        places = " and ".join(str(each.path) for each in twins)
        raise NvshimError(f"override-ir: {places} both have edits for {source.name}; name one")
    if not own and (root / name).is_dir():
        own = [DumpFolder(root / name)]
    chosen = next(iter(own or twins), None)
    edits = _edits(chosen, source_digest) if chosen else {}
    for each in (each for each in others if each is not chosen and not edits):
        if each in twins:
            _warn(each, f"it is for another output, and {root / name} is this one's dump")
        elif not own or each.record.get("source") == str(source):
            _warn(each, "it was made from other source or with other options")
    return edits


def _warn(folder: DumpFolder, reason: str) -> None:
    report("warning", f"the edited {folder.path / min(folder.edits())} is not used: {reason}")


def warn_of_other_architectures(root: Path, source: Path, compiled: set[str]) -> None:
    for each in _dumps(root, source.stem):
        if each.path.name not in compiled and each.edits():
            _warn(each, f"this compile is for {', '.join(sorted(compiled))}")


def warn_of_other_sources(root: Path, read: set[str]) -> None:
    """For a whole build, whose compiles have looked at these files."""
    for each in _dumps(root):
        files = {str((each.path / name).absolute()) for name in each.edits()}
        if files and files.isdisjoint(read) and not each.path.parent.name.endswith(".link"):
            _warn(each, f"this build has not compiled {each.record.get('source')}")


def _edits(folder: DumpFolder, source_digest: str) -> dict[str, Edit]:
    path = folder.path
    try:
        record = json.loads((path / RECORD).read_bytes())
        if record["version"] > dump.VERSION:
            raise NvshimError(f"override-ir: {path} was written by a newer nvshim")
        originals = dict(record["stages"])
        edits = {n: Edit(path / n, data, originals[n]) for n, data in folder.edits().items()}
        is_stale, is_partial = record["source_digest"] != source_digest, record["kernel_filter"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise NvshimError(f"override-ir: cannot read {path / RECORD}: {error}") from error
    if edits and is_stale:
        raise NvshimError(
            f"override-ir: {path} was made from other source; dump the IR again and redo the edit"
        )
    if view := next(filter(dump.VIEW.fullmatch, edits), None):
        raise NvshimError(
            f"override-ir: {path / view} is edited, but no later stage is made from it;"
            f" make the edit in {dump.FRONTEND}, {dump.OPTIMIZED} or {dump.DEVICE}"
        )
    if edits and is_partial:
        raise NvshimError(f"override-ir: {path} holds only some kernels; dump without `kernel`")
    for aside in sorted(path.glob("edited-*"))[:1] if not edits else ():
        report("warning", f"the edited {aside} is not used: it is of an earlier dump")
    return edits

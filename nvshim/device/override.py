"""`override-ir`: finds the files of a dump that the user has edited."""

import json
from dataclasses import dataclass
from pathlib import Path

from nvshim.device import dump
from nvshim.formats import ptx
from nvshim.support.errors import NvshimError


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


def find_edits(root: Path | None, folder: Path, source_digest: str) -> dict[str, Edit]:
    """The edited stages of one unit, by file name. A unit that was not dumped has none."""
    if root is None:
        return {}
    if not root.is_dir():
        raise NvshimError(f"override-ir: {root} is not a folder")
    folder = root / folder
    if not folder.is_dir():
        return {}
    try:
        record = json.loads((folder / dump.RECORD).read_bytes())
        if record["version"] > dump.VERSION:
            raise NvshimError(f"override-ir: {folder} was written by a newer nvshim")
        edits = {
            name: Edit(folder / name, data, original)
            for name, original in record["stages"].items()
            if (folder / name).exists()
            and dump.digest(data := (folder / name).read_bytes()) != original
        }
        is_stale, is_partial = record["source_digest"] != source_digest, record["kernel_filter"]
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise NvshimError(f"override-ir: cannot read {folder / dump.RECORD}: {error}") from error
    if edits and is_stale:
        raise NvshimError(
            f"override-ir: {folder} was made from other source; dump the IR again and redo the edit"
        )
    if view := next(filter(dump.VIEW.fullmatch, edits), None):
        raise NvshimError(
            f"override-ir: {folder / view} is edited, but no later stage is made from it;"
            f" make the edit in {dump.FRONTEND}, {dump.OPTIMIZED} or {dump.DEVICE}"
        )
    if edits and is_partial:
        raise NvshimError(f"override-ir: {folder} holds only some kernels; dump without `kernel`")
    return edits

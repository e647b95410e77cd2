"""The programs of a folder: how each is built and run."""

import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Program:
    name: str
    folder: Path
    sources: tuple[str, ...]  # relative to the folder, as paths in the flags are
    flags: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()


def _program(path: Path, entry: dict[str, str]) -> Program:
    if path.is_dir():
        found = sorted(each.name for each in path.iterdir() if each.suffix in (".cu", ".cpp", ".c"))
        folder, name = path, path.name
    else:
        folder, name, found = path.parent, path.stem, [path.name]
    sources, flags, arguments = (
        tuple(shlex.split(entry.get(key, ""))) for key in ("sources", "flags", "arguments")
    )
    return Program(name, folder, sources or tuple(found), flags, arguments)


def find_programs(folder: Path, listing: Path | None = None) -> list[Program]:
    """Each .cu file, and each subfolder that has some; or those that a TOML file lists.

    A table of the listing is named after the file or subfolder, and may give `sources`, `flags`
    and `arguments`, each as one line of shell words.
    """
    folder = folder.resolve()
    if listing is None:
        paths = {*folder.glob("*.cu"), *(source.parent for source in folder.glob("*/*.cu"))}
        return [_program(path, {}) for path in sorted(paths)]
    entries = tomllib.loads(listing.read_text("utf-8-sig"))
    return [_program(folder / name, entry) for name, entry in entries.items()]

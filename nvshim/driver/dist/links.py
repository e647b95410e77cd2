"""A worker has each file at the client's path, and so needs the links on the way to it."""

from pathlib import Path


def follow(path: Path, links: dict[str, str], folders: set[str]) -> Path:
    """The real path. Adds the links that lead to it, and the folders that a `..` leaves."""
    real = Path("/")
    for part in path.parts[1:]:
        if part == "..":
            folders.add(str(real))
            real = real.parent
        elif (real := real / part).is_symlink() and real.exists():
            links[str(real)] = str(real.readlink())
            real = follow(real.parent / real.readlink(), links, folders)
    return real

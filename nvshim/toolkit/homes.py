"""Toolkit folders made of links. They live in the user's cache, as builds remember their paths."""

import os
from collections.abc import Mapping
from pathlib import Path
from zlib import crc32

from nvshim.config.setting_table import user_cache
from nvshim.support.errors import NvshimError

Entries = Mapping[str, Path | str]  # relative name -> a link's target, or a script's text


def complete_wheels(top: Path) -> Path:
    """The wheels' toolkit plus what nvcc and CMake expect of an installed one.

    The wheels ship `lib` where nvcc looks in `lib64`, have no `libcudart.so` beside the versioned
    library, and keep libnvvm outside `nvvm/lib64`, where nvlink loads it from.
    """
    libraries = _children(top / "lib", "lib/")
    for name, target in sorted(libraries.items()):
        if ".so." in name:
            libraries.setdefault(name.partition(".so.")[0] + ".so", target)
    entries = _children(top) | _children(top / "bin", "bin/") | _children(top / "nvvm", "nvvm/")
    for opened in ("bin", "lib", "nvvm"):
        entries.pop(opened, None)
    entries |= libraries | {"lib64": Path("lib")}
    entries.setdefault("nvvm/lib64", Path("../lib"))
    return _build("wheels", entries)


def with_nvcc(top: Path, script: str) -> Path:
    """The toolkit at `top`, with `script` in the place of bin/nvcc."""
    entries = _children(top) | _children(top / "bin", "bin/")
    entries.pop("bin", None)
    return _build("cuda", {**entries, "bin/nvcc": script})


def with_scripts(kind: str, scripts: Mapping[str, str]) -> Path:
    """A folder that holds only these programs."""
    return _build(kind, scripts)


def _children(folder: Path, prefix: str = "") -> dict[str, Path]:
    return {prefix + path.name: path for path in folder.glob("*")}


def _build(kind: str, entries: Entries) -> Path:
    """Make the folder unless it exists. Its name follows from its entries, so it is never stale."""
    listing = ascii(sorted((name, str(entry)) for name, entry in entries.items()))
    home = user_cache() / f"{kind}-{crc32(listing.encode()):08x}"
    try:
        if not home.exists():
            _create(home, entries)
    except OSError as error:
        if not home.exists():  # else another process was quicker
            hint = "set XDG_CACHE_HOME to a folder that you can write to"
            raise NvshimError(f"cannot create {home}: {error.strerror}; {hint}") from error
    return home


def _create(home: Path, entries: Entries) -> None:
    from tempfile import TemporaryDirectory

    home.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=home.parent) as scratch:
        draft = Path(scratch, home.name)
        for name, entry in entries.items():
            path = draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(entry, Path):
                path.symlink_to(entry)
            else:
                path.write_bytes(os.fsencode(entry))
                path.chmod(0o755)
        draft.rename(home)

"""Records the files, folders and variables that a user's Python code really reads."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from nvshim.instrument.inputs import command_files
from nvshim.support import reads

_NVSHIM = f"{Path(__file__).parents[1]}/"
_LOADER = str(Path(__file__).with_name("loading.py"))  # which imports on the user's behalf
_STANDARD = f"{sysconfig.get_path('stdlib')}/"
_EVENTS = frozenset({"open", "import", "os.listdir", "os.scandir", "subprocess.Popen"})


class _Watch:
    def __init__(self) -> None:
        self.is_on = False
        self.read: set[Path | str] = set()
        self.written: set[Path] = set()
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not self.is_on or not _is_users(frame := sys._getframe(1)):
            return
        if event == "subprocess.Popen":
            self.read.update(command_files(list(map(os.fsdecode, arguments[1]))))
            return
        name = arguments[1] if event == "import" else arguments[0]  # there, of a compiled module
        # Imports list every folder on the path, where a build writes much that is no module.
        is_search = event == "os.listdir" and "importlib" in frame.f_code.co_filename
        if isinstance(name, str | bytes | os.PathLike) and not is_search:
            path = Path(os.fsdecode(name)).absolute()
            is_write = event == "open" and arguments[2] & os.O_ACCMODE != os.O_RDONLY
            (self.written if is_write else self.read).add(_source_of(path))


_watch = cache(_Watch)  # a hook cannot be removed


class _Environment(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: str) -> Any:
        if _is_users(sys._getframe(1), through=("<frozen os>", "<frozen _collections_abc>")):
            _watch().read.add(name)
        return super().__getitem__(name)


@contextmanager
def watched() -> Iterator[None]:
    watch, writes_bytecode = _watch(), not sys.dont_write_bytecode
    # Bytecode goes by the second and the size, and so may outlive a quick edit.
    watch.is_on, sys.dont_write_bytecode, os.environ.__class__ = True, True, _Environment
    try:
        yield
    finally:
        watch.is_on, sys.dont_write_bytecode = False, not writes_bytecode
        os.environ.__class__ = os._Environ
        # What it writes too, such as a log or a counter, would leave every object out of date.
        reads.record(*filter(_is_input, watch.read - watch.written))
        watch.read.clear()


def _is_users(frame: FrameType | None, through: tuple[str, ...] = ()) -> bool:
    """Whether the user's code acts, by way of the standard library or only of these files."""
    while frame and (
        frame.f_code.co_filename in through if through else _is_standard(frame.f_code.co_filename)
    ):
        frame = frame.f_back
    file = frame.f_code.co_filename if frame else _NVSHIM
    return file == _LOADER or not (file.startswith(_NVSHIM) or _is_standard(file))


def _is_standard(file: str) -> bool:
    return file.startswith(("<frozen ", _STANDARD)) and "-packages/" not in file


def _source_of(path: Path) -> Path:
    if path.suffix != ".pyc":
        return path
    try:
        return Path(source_from_cache(str(path)))
    except ValueError:
        return path


def _is_input(entry: Path | str) -> bool:
    elsewhere = (_NVSHIM, "/proc/", "/sys/", "/dev/")
    return not (str(entry).startswith(elsewhere) or _is_standard(str(entry)))

"""Makes a worker's sandbox look like the client, and notices where a pass could tell them apart."""

import os
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib import invalidate_caches
from importlib.machinery import all_suffixes
from pathlib import Path
from types import FrameType
from typing import Any

from nvshim.driver.dist.packets import Inputs
from nvshim.support import reads

_NVSHIM = f"{Path(__file__).parents[2]}/"
_STANDARD = (f"{Path(os.__file__).parent}/", "<frozen ")


def unpack(inputs: Inputs, working_folder: Path) -> None:
    """The sandbox's root is a private overlay. What the archive has put there stays."""
    for name, target in inputs.links.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            Path(name).symlink_to(target)
    for name, (mode, data) in inputs.files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), Path(name).open("xb") as file:
            file.write(data)
            os.fchmod(file.fileno(), mode)
    for folder in (*map(Path, inputs.folders), working_folder):
        with suppress(FileExistsError):  # a link whose target has not travelled
            folder.mkdir(parents=True, exist_ok=True)
    invalidate_caches()  # Python has seen that the folders of PYTHONPATH were missing


class Watch:
    """Logs the files and modules that the user's code misses here, and the files that it writes.

    A pass may go on without an optional file, and would then give other code than on the client.
    """

    def __init__(self, scratch: Path) -> None:
        self._passing = (f"{scratch}/", "/dev/", "/proc/")
        self._written = scratch / "written"
        self._stat = os.stat

    def start(self) -> None:
        os.stat = self._watched_stat
        sys.meta_path.append(self)
        sys.addaudithook(self._hear)

    def written(self) -> Collection[str]:
        """Temporary files, which are gone again, do not count."""
        return list(filter(os.path.isfile, reads.listed_in(self._written)))

    def find_spec(self, name: str, folders: Sequence[str] | None, target: object = None) -> None:
        """As the last finder, this hears only of modules that no other has found."""
        if name.partition(".")[0] not in sys.stdlib_module_names and self._is_for_user():
            stem = name.rpartition(".")[2]
            ends = ("", *all_suffixes())
            reads.record(*(Path(each, stem + end) for each in folders or sys.path for end in ends))

    def _watched_stat(self, path: Any, **options: Any) -> os.stat_result:
        try:
            return self._stat(path, **options)
        except FileNotFoundError:
            if file := self._users_file(path):
                reads.record(file)
            raise

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_write = event == "open" and arguments[2] & os.O_ACCMODE != os.O_RDONLY
        if is_write and (file := self._users_file(arguments[0])):
            with self._written.open("ab") as log:
                log.write(bytes(file) + b"\0")

    def _users_file(self, name: object) -> Path | None:
        if not isinstance(name, str | bytes | os.PathLike):
            return None
        file = Path(os.fsdecode(name)).absolute()
        return file if not str(file).startswith(self._passing) and self._is_for_user() else None

    def _is_for_user(self) -> bool:
        """Whether the user's code acts, by way of nothing but the standard library."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename == __file__:
            frame = frame.f_back
        while frame and _is_standard(frame.f_code.co_filename):
            frame = frame.f_back
        return bool(frame and not frame.f_code.co_filename.startswith(_NVSHIM))


def _is_standard(file: str) -> bool:
    return file.startswith(_STANDARD) and "-packages/" not in file

"""What earlier compiles with the same settings have read, and so what the next job should take.

It is only a forecast: every result says what its job really read, and the client checks that.
"""

import fcntl
import marshal
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nvshim.config import digests
from nvshim.config.setting_table import user_cache
from nvshim.config.unit import Unit
from nvshim.driver.dist.packets import files_in
from nvshim.driver.dist.request import Request
from nvshim.frontend import compiled_hooks
from nvshim.support.atomic import write_atomically

_VERSION = "manifest 1"
_SHAPE_HOOKS = ("CPATH", "CPLUS_INCLUDE_PATH", "NVCC_CCBIN")


class Manifest:
    def __init__(self, request: Request, unit: Unit) -> None:
        hooks = request.include_folders, request.host_options, *map(os.environ.get, _SHAPE_HOOKS)
        tools = digests.of_nvshim(), digests.of_file(Path(request.toolchain["ptxas"]))
        key = request.settings, request.toolchain, request.folder, unit.options, hooks, tools
        self._file = user_cache() / "manifests" / digests.digest([_VERSION, repr(key)])
        self._unit = unit
        self._load()

    def _load(self) -> None:
        self.names: list[str] = []
        self.hooks: dict[str, bytes] = {}
        self._failures: dict[str, str] = {}
        self.is_current = False
        with suppress(OSError, ValueError, EOFError, TypeError):
            self.names, hooks, self._failures = marshal.loads(self._file.read_bytes())
            self.hooks = {name: data for name, data in hooks.items() if compiled_hooks.holds(data)}
            self.is_current = self.hooks == hooks

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Others may have added to it while this process waited."""
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with self._file.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._load()
            yield

    @property
    def attempt(self) -> str:
        """Changes with each failure of the unit's job, which sccache has cached as a result."""
        return self._failures.get(str(self._unit.output), "")

    def add(self, names: Iterable[str], has_failed: bool = False) -> None:
        """After a compile of the unit on this machine, whose hooks it takes too."""
        self.names = sorted({*self.names, *names})
        self.hooks |= files_in(self._unit.scratch, compiled_hooks.PATTERN)
        if has_failed:
            self._failures[str(self._unit.output)] = os.urandom(8).hex()
        write_atomically(self._file, marshal.dumps((self.names, self.hooks, self._failures)))

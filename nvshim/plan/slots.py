"""How many steps may run at once: the cores at hand, shared through make's jobserver."""

import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_LOAD = Path("/proc/loadavg")


@dataclass
class Slots:
    """Every process has one slot of its own. Under a jobserver, each further one takes a token."""

    limit: int
    pipe: int | None = None  # the jobserver, open for reading and writing without blocking
    tokens: list[bytes] = field(default_factory=list)

    @staticmethod
    def for_make(flags: str, cores: int) -> "Slots":
        """The slots that MAKEFLAGS allows."""
        given = re.findall(r"--jobserver-(?:auth|fds)=(\S+)", flags)
        if not given:
            return Slots(cores)
        pipe = _open_jobserver(given[-1])
        # make before 4.4 closes the pipe for recipes without a "+", and then lends no slots.
        return Slots(1) if pipe is None else Slots(cores, pipe)

    def acquire(self, running: int) -> bool:
        """Take a slot for one more step, beside `running` others."""
        if running >= self.limit:
            return False
        if running <= len(self.tokens):
            return True
        if self.pipe is None:  # in a build that fills every core, one more step only takes memory
            return _runnable() - 1 - running < (os.cpu_count() or 1)
        try:
            self.tokens.append(os.read(self.pipe, 1))
        except BlockingIOError:
            return False
        return True

    def release(self, running: int) -> None:
        """Give back the tokens that `running` steps do not need."""
        while self.pipe is not None and len(self.tokens) > max(running - 1, 0):
            os.write(self.pipe, self.tokens.pop())


def _runnable() -> int:
    """How many of the machine's threads want a core just now, with this one."""
    with suppress(OSError):  # a sandbox may hide it
        return int(_LOAD.read_text().split()[3].partition("/")[0])
    return 0


def _open_jobserver(address: str) -> int | None:
    """Opening the pipe anew keeps our non-blocking mode from make's own descriptor."""
    numbers = list(map(int, address.split(","))) if re.fullmatch(r"\d+,\d+", address) else []
    ends = [f"/proc/self/fd/{number}" for number in numbers] or [address.removeprefix("fifo:")]
    try:
        found = [os.stat(end) for end in ends]  # noqa: PTH116
        # Closed numbers may since have been reused, even for a pipe of our own.
        is_ours = any(not os.get_inheritable(number) for number in numbers)
        if (
            stat.S_ISFIFO(found[0].st_mode)
            and os.path.samestat(found[0], found[-1])
            and not is_ours
        ):
            return os.open(ends[0], os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        pass
    return None

"""Remembers what each object was made with, so that a build under other settings makes it again.

Neither make nor ninja sees nvshim's variables, and not every build keeps dependency files. But all
make a file again that is older than its source, and so an outdated object is dated back.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from nvshim.config import digests
from nvshim.config.setting_table import (
    LOG_VARIABLE,
    TABLE,
    from_environment,
    overlay,
    to_environment,
    user_cache,
)
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError

_BUILD = "build"  # a file in the log folder of `nvshim run`
_VERSION = 1
_VIEWS = tuple(TABLE[name].variable for name in ("dump-ir", "dump-after", "remarks"))
_TRIALS = re.compile("/(CompilerIdCUDA|CMakeScratch|CMakeTmp|meson-private)/")  # of the compiler
_SHELF = 64  # entries, beyond which a write first clears out those whose files are gone


@dataclass(frozen=True)
class Entry:
    output: str
    source: str
    folder: str  # in which the build started
    settings: dict[str, str]  # from the build's environment. Flags are the build's own business.
    reads: dict[str, str]  # with their digests
    version: int = _VERSION

    def is_outdated(self, environment: Mapping[str, str]) -> bool:
        """A dump or remarks that are no longer asked for do not count."""
        wanted = _settings(environment)
        had = {k: v for k, v in self.settings.items() if k in wanted or k not in _VIEWS}
        changed = (digests.of_read(name, environment) != old for name, old in self.reads.items())
        return had != wanted or any(changed)


def _settings(environment: Mapping[str, str]) -> dict[str, str]:
    given = overlay(from_environment(environment), ())
    return to_environment([(name, value) for name, value in given if value and name != "cache"])


def announce(log: Path) -> None:
    """Tells the compiles of a build how it was started."""
    (log / _BUILD).write_text(json.dumps([str(Path.cwd()), dict(os.environ)]))


def record(
    outputs: Iterable[tuple[Path, Path]], reads: Sequence[str], environment: Mapping[str, str]
) -> None:
    """Takes each output with its source. Without a folder for the ledger, builds still work."""
    with suppress(OSError, NvshimError):
        folder = str(Path.cwd())
        if log := environment.get(LOG_VARIABLE):  # a makefile may have changed both since
            folder, environment = json.loads(Path(log, _BUILD).read_bytes())
        found = {name: digests.of_read(name, environment) for name in reads}
        for output, source in outputs:
            files = str(output.resolve()), str(source.resolve())
            entry = Entry(*files, folder, _settings(environment), found)
            (place := _place(entry.output)).parent.mkdir(parents=True, exist_ok=True)
            if len(shelf := list(place.parent.iterdir())) > _SHELF:
                _living(shelf)
            write_atomically(place, json.dumps(asdict(entry)).encode())


def reads_of(output: Path) -> list[str]:
    entry = _read(_place(str(output.resolve())))
    return list(entry.reads) if entry else []


def _place(output: str) -> Path:
    name = digests.digest([output])
    return user_cache() / "objects" / name[:2] / name


def _read(place: Path) -> Entry | None:
    with suppress(OSError, ValueError, TypeError):
        return Entry(**json.loads(place.read_bytes()))
    return None


def _living(places: Iterable[Path]) -> list[Entry]:
    entries = []
    for place in places:
        if (entry := _read(place)) and Path(entry.output).is_file():
            entries.append(entry)
        elif entry:
            with suppress(OSError):
                # A launcher's entry comes before its object.
                if place.stat().st_mtime < place.parent.stat().st_mtime - 3600:
                    place.unlink()
    return entries


def of_build(command: Sequence[str]) -> list[Entry]:
    """Those in the folders that it names, as `make -C` does, or else those made in or from here.

    An object that the ledger lacks counts as made with settings of its own.
    """
    from nvshim.driver import foreign

    def within(folders: Sequence[Path], *files: str) -> bool:
        return any(Path(file).is_relative_to(folder) for file in files for folder in folders)

    entries = _living(user_cache().glob("objects/*/[0-9a-f]*"))
    known = {each.output for each in entries}
    named = {Path(name).resolve() for name in _operands(command) if os.path.isdir(name)}  # noqa: PTH112
    named -= set(Path.cwd().parents)  # as in `cmake ..`, which names the source
    for folders, by_source in (([*named], False), ([*named, Path.cwd()], True)):
        found = [e for e in entries if within(folders, e.output, *[e.source, e.folder] * by_source)]
        others = dict.fromkeys(foreign.objects(folders, known))
        found += [Entry(each, each, "", {"compiler": "another"}, {}) for each in others]
        if found := [each for each in found if not _TRIALS.search(each.output)]:
            break
    return found


def adopt(outputs: Iterable[str]) -> None:
    """Records objects that a build has made by a way of its own, such as renaming."""
    unknown = (Path(each) for each in outputs if not _place(each).exists())
    record(((each, each) for each in unknown), (), os.environ)


def _operands(command: Sequence[str]) -> Iterator[str]:
    for word in " ".join(command[1:]).split() + list(command[1:]):
        yield from (word, word.partition("=")[2], word.removeprefix("-C"))


def date_back(entries: Iterable[Entry]) -> dict[str, os.stat_result]:
    """Returns what `restore` needs."""
    before = {}
    for entry in entries:
        with suppress(OSError):
            state = Path(entry.output).stat()
            os.utime(entry.output, (state.st_atime, _own_date()))
            before[entry.output] = state
    return before


def restore(before: Mapping[str, os.stat_result]) -> set[str]:
    """Gives their dates back to the files that were not made again, and returns those."""
    left = set()
    for output, state in before.items():
        with suppress(OSError):
            if Path(output).stat().st_mtime == _own_date():
                os.utime(output, ns=(state.st_atime_ns, state.st_mtime_ns))
                left.add(output)
    return left


def _own_date() -> int:
    """In 1970, and another for each process: a build beside this one may need the file outdated."""
    return 86_400 + os.getpid()

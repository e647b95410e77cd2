"""Builds the host runtime and the host files of passes, so that a program may hold many copies."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from nvshim.config import cache, digests
from nvshim.config.setting_table import user_cache
from nvshim.formats.elf import Elf
from nvshim.formats.elf_edit import rename_symbol, weaken_symbols
from nvshim.instrument import PACKAGE, RUNTIME
from nvshim.plan.dependencies import prerequisites
from nvshim.support import process, reads
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import Toolchain

_CONSTRUCTORS = "__nvshim_constructors"
_OF_A_GROUP = (
    *(f"nvshim_on_{event}" for event in ("allocate", "release", "launch", "records", "result")),
    *("__nvshim_started", _CONSTRUCTORS),
)


@dataclass(frozen=True)
class HostBuild:
    compiler: tuple[str, ...]
    toolchain: Toolchain
    folder: Path
    include_folders: Sequence[Path] = ()
    _numbers: Iterator[int] = field(default_factory=count)

    def _output(self, suffix: str = ".o") -> Path:
        return self.folder / f"part{next(self._numbers)}{suffix}"

    @property
    def _cupti_options(self) -> list[str]:
        """A toolkit keeps CUPTI beside its other files, or in a folder of extras."""
        top = self.toolchain.top
        places = [top / each for each in ("lib64", "lib", "extras/CUPTI/lib64")]
        found = [file for place in places for file in sorted(place.glob("libcupti.so.*"))]
        library = found[0] if found else Path("/libcupti.so")
        names = {"CUPTI_FOLDER": library.parent.resolve(), "CUPTI_NAME": library.name}
        macros = (f"-D{name}={_c_string(str(text))}" for name, text in names.items())
        return [*macros, f"-I{top}/extras/CUPTI/include"]

    def compile(self, file: Path, *options: str) -> Path:
        output, is_ours = self._output(), file.is_relative_to(PACKAGE)
        folders = (RUNTIME, self.toolchain.include, *self.include_folders)
        words = [*self.compiler, "-c", "-O2", "-fPIC", *(f"-I{each}" for each in folders), *options]
        words += ["-D_GNU_SOURCE=1", *self._cupti_options] if is_ours else []
        words += ["-x", "c" if file.suffix == ".c" else "c++", str(file), "-o", str(output)]
        listing = output.with_suffix(".d")
        _run(
            [*words, "-MD", "-MF", listing], "the host runtime" if is_ours else f"link-host {file}"
        )
        reads.record(*map(Path, () if is_ours else prerequisites(listing)))
        return output

    def merge(self, objects: Iterable[Path], *options: str) -> Path:
        output = self._output()
        _run(
            [*self.compiler, "-r", "-nostdlib", *options, *objects, "-o", output], "the host object"
        )
        return output

    def shared_library(self, objects: Iterable[Path]) -> Path:
        output = self._output(".so")
        _run([*self.compiler, "-shared", *objects, "-ldl", "-lpthread", "-o", output], "a library")
        return output

    def remembered(self, name: str, build: Callable[[], Path]) -> Path:
        """For what is built from the package's C files alone."""
        tools = (*process.which(self.compiler[0])[:1], self.toolchain.nvcc)
        key = [name, *self.compiler, *self._cupti_options, *map(digests.of_file, tools)]
        output = self._output()
        output.write_bytes(
            cache.remember(user_cache() / "runtime", key, lambda: build().read_bytes())
        )
        return output

    def runtime(self) -> Path:
        def build() -> Path:
            files = (RUNTIME / f"{name}.c" for name in ("events", "buffers", "files"))
            return _weakened(self.merge([self.compile(each) for each in files]))

        return self.remembered("runtime", build)

    def group(self, files: Sequence[Path], suffix: str = "") -> Path:
        """Files that have one set of callbacks between them."""
        macros = [f"-D{name}={name}{suffix}" for name in _OF_A_GROUP]
        reads.record(*files)
        objects = [f if f.suffix == ".o" else self.compile(f.absolute(), *macros) for f in files]
        merged = self.merge(objects, "-T", str(RUNTIME / "constructors.ld"))
        if suffix:
            renamed = rename_symbol(Elf(merged.read_bytes()), _CONSTRUCTORS, _CONSTRUCTORS + suffix)
            merged.write_bytes(renamed)
        return _weakened(self.merge([merged, self.compile(RUNTIME / "callbacks.c", *macros)]))

    def private_group(self, file: Path) -> Path:
        build = partial(self.group, [file], f"_{digests.of_file(file)[:16]}")
        is_plain = file.is_relative_to(PACKAGE) and file.suffix == ".c"
        return self.remembered(file.name, build) if is_plain else build()


def _c_string(text: str) -> str:
    return '"' + re.sub(r'["\\?]', r"\\\g<0>", text).replace("\n", r"\n") + '"'


def _weakened(file: Path) -> Path:
    elf = Elf(file.read_bytes())
    file.write_bytes(weaken_symbols(elf, {each.name for each in elf.symbols if each.defined}))
    return file


def _run(command: Sequence[str | Path], what: str) -> None:
    finished = process.capture(command)
    if finished.returncode:
        messages = finished.stderr.decode(errors="replace")
        raise NvshimError(f"cannot build {what}:\n{messages}".rstrip())

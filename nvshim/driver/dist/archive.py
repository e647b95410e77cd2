"""The toolchain archive: a file system in which a job runs, with each file at the client's path."""

import os
import re
import shlex
import sys
import sysconfig
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from py_compile import PycInvalidationMode
from py_compile import compile as compile_python
from tempfile import TemporaryDirectory

from nvshim.driver.dist import programs
from nvshim.driver.dist.links import follow
from nvshim.plan.step import Plan
from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import Toolchain

PROGRAM = "/nvshim-job"
# A job gets the client's variables, and these name what only the client has.
_SCRIPT = "#!/bin/sh\nunset MAKEFLAGS PYTHONPYCACHEPREFIX TMPDIR\n"
_NVSHIM = Path(__file__).parents[2]
_PACKAGES = ("elftools", "llvmlite", "lz4", "zstandard")
_UNUSED_IN_PYTHON = re.compile(r"\w+-packages|tests?|config-.*|idlelib|ensurepip|lib2to3")
_LIBRARY = re.compile(r"(/.*) \(0x[0-9a-f]+\)")


def write_archive(
    to: Path, plan: Plan, toolchain: Toolchain, added: Sequence[Path], level: int
) -> None:
    links: dict[str, str] = {}
    folders = {"/tmp"}
    # Line markers name headers by these paths, and a job tells the toolkit's by where they lead.
    for word in shlex.split(f"{plan.variable('INCLUDES')} {plan.variable('SYSTEM_INCLUDES')}"):
        follow(Path("/", word.removeprefix("-I")), links, folders)
    wanted = [*_python(), *_compilers(plan, toolchain)]
    wanted += (file for each in added for file in _tree(each.absolute()))
    wanted += _libraries(wanted)
    files = sorted({follow(file, links, folders) for file in wanted if file.is_file()})
    with (
        TemporaryDirectory(dir=to.parent, prefix=".nvshim-") as scratch,
        tarfile.open(draft := Path(scratch, to.name), "w:gz", compresslevel=level) as archive,
    ):
        archive.dereference = True  # so that a second hard link is a file too
        for folder in sorted(folders - {"/"}):
            _add(archive, folder, kind=tarfile.DIRTYPE)
        for file in files:
            archive.add(file)
            if file.suffix == ".py" and (code := _bytecode(file, Path(scratch, "bytecode"))):
                _add(archive, str(_cached(file)), code)
        for name, target in sorted(links.items()):
            _add(archive, name, kind=tarfile.SYMTYPE, target=target)
        _add(archive, PROGRAM, os.fsencode(_SCRIPT + programs.script(programs.ON_WORKER)))
        archive.close()
        draft.replace(to)


def _add(
    archive: tarfile.TarFile,
    name: str,
    data: bytes = b"",
    kind: bytes = tarfile.REGTYPE,
    target: str = "",
) -> None:
    entry = tarfile.TarInfo(name.removeprefix("/"))
    entry.type, entry.linkname, entry.size, entry.mode = kind, target, len(data), 0o755
    archive.addfile(entry, BytesIO(data))


def _python() -> Iterator[Path]:
    yield from (Path(sys.executable), Path(sys.prefix, "pyvenv.cfg"))
    yield from _tree(Path(sysconfig.get_path("stdlib")), _UNUSED_IN_PYTHON)
    yield from _tree(_NVSHIM)
    for name in _PACKAGES:
        spec = find_spec(name)
        if not spec or not spec.origin:
            raise NvshimError(f"{name} is missing: `nvshim doctor` says how to install it")
        yield from _tree(Path(spec.origin).parent)


def _compilers(plan: Plan, toolchain: Toolchain) -> Iterator[Path]:
    yield from (Path(process.SHELL), *process.which("rm", os.defpath), Path("/etc/ld.so.cache"))
    yield from process.which("c++filt")[:1]  # or `kernel` would miss very long names there
    yield Path(plan.variable("CICC_PATH"), "cicc")
    yield Path(plan.variable("NVVMIR_LIBRARY_DIR"), toolchain.libdevice.name)
    yield from (toolchain.ptxas, toolchain.libdevice, *toolchain.include.glob("*.h*"))
    yield from _tree(toolchain.include / "crt")
    yield from (clang := process.which(toolchain.clang[0])[:1])
    if toolchain.clang_override:
        resources = process.capture([*clang, "-print-resource-dir"]).stdout.strip()
        yield from _tree(Path(os.fsdecode(resources), "include"))
    else:
        yield clang[0].with_name("__init__.py")  # by which it is found
        yield from _tree(Path(toolchain.clang[-1]))


def _tree(top: Path, unused: re.Pattern[str] | None = None) -> Iterator[Path]:
    if top.is_file():
        yield top
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [each for each in subfolders if not (unused and unused.fullmatch(each))]
        yield from (Path(folder, name) for name in names if not folder.endswith("/__pycache__"))


def _libraries(files: Iterable[Path]) -> list[Path]:
    """The dynamic linker knows where they are. It passes over what is not a dynamic program."""
    binaries = [each for each in files if ".so" in each.suffixes or os.access(each, os.X_OK)]
    listing = os.fsdecode(process.capture(["ldd", *binaries]).stdout)
    return list(map(Path, dict.fromkeys(_LIBRARY.findall(listing))))


def _cached(source: Path) -> Path:
    return source.parent / "__pycache__" / f"{source.stem}.{sys.implementation.cache_tag}.pyc"


def _bytecode(source: Path, scratch: Path) -> bytes:
    """A worker keeps nothing between jobs, so each would compile all that it imports."""
    if _cached(source).is_file() and not source.is_relative_to(_NVSHIM):
        return _cached(source).read_bytes()
    mode = PycInvalidationMode.UNCHECKED_HASH
    is_valid = compile_python(str(source), str(scratch), invalidation_mode=mode, quiet=2)
    return scratch.read_bytes() if is_valid else b""

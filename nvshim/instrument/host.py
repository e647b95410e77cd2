"""The host side of passes: a small object, merged into the one that the user asked for."""

from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path

from nvshim.config.settings import Settings
from nvshim.plan.dependencies import prerequisites
from nvshim.support import process, reads
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import Toolchain

BUFFERS_MARK = "result-buffers"  # a file in a unit's scratch folder, if the unit has any
_RUNTIME = Path(__file__).parent / "runtime"
_HOOK = "__nvshim_register_"
_RESET, _OUR_RESET = "cudaDeviceReset", "__nvshim_device_reset"


def unit_tag(module_id: str) -> str:
    return blake2b(module_id.encode(), digest_size=8).hexdigest()


def directory_symbol(module_id: str) -> str:
    return f"__nvshim_results_{unit_tag(module_id)}"


def link_id(output: Path) -> str:
    """The module id of a device link."""
    return "link_" + blake2b(bytes(output.absolute()), digest_size=8).hexdigest()


def hook_name(settings: Settings, module_id: str) -> str | None:
    """The weak function that the unit's registration must call with its fatbin's handle."""
    # With a cache it is always there, so that adding a pass does not recompile the host code.
    wanted = settings.passes or settings.link_host or settings.cache
    return f"{_HOOK}{unit_tag(module_id)}" if wanted else None


def attach(
    target: Path,
    module_id: str,
    unit_scratches: Sequence[Path],
    compiler: Sequence[str],
    settings: Settings,
    toolchain: Toolchain,
    scratch: Path,
) -> None:
    """Merge into an object the code that collects its result buffers, and the `link-host` files."""
    from nvshim.formats.elf import Elf, is_elf
    from nvshim.formats.elf_edit import rename_symbol
    from nvshim.support.atomic import write_atomically

    data = target.read_bytes()
    has_buffers = any((folder / BUFFERS_MARK).exists() for folder in unit_scratches)
    symbols = Elf(data).symbols if is_elf(data) and _RESET.encode() in data else []  # slow to parse
    resets = any(symbol.name == _RESET and not symbol.defined for symbol in symbols)
    if not (has_buffers or resets or settings.link_host):
        return
    folder = scratch / f"host-{unit_tag(module_id)}"
    folder.mkdir(exist_ok=True)
    unit, runtime, merged = (folder / name for name in ("unit.o", "results.o", "merged.o"))
    data = rename_symbol(Elf(data), _RESET, _OUR_RESET) if resets else data
    # With a cache, equal files in two folders have one id, and may meet in one program.
    hook = f"{_HOOK}{unit_tag(module_id + str(Path.cwd()))}"
    if has_buffers:
        data = rename_symbol(Elf(data), f"{_HOOK}{unit_tag(module_id)}", hook)
    unit.write_bytes(data)
    build = [*compiler, "-c", "-O2", "-fPIC", f"-I{_RUNTIME}", f"-I{toolchain.include}"]
    macros = [f"-DUNIT={unit_tag(module_id)}", f"-DHOOK={hook}", f"-DHAS_BUFFERS={has_buffers:d}"]
    _run([*build, *macros, "-x", "c", _RUNTIME / "results.c", "-o", runtime], "the host runtime")
    build += [f"-I{each}" for each in settings.include_folders]
    extra = [_users_code(settings.link_host, compiler, build, folder)] if settings.link_host else []
    _run([*compiler, "-r", "-nostdlib", unit, runtime, *extra, "-o", merged], "the host object")
    write_atomically(target, merged.read_bytes())


def _users_code(
    files: Sequence[Path], compiler: Sequence[str], build: Sequence[str], folder: Path
) -> Path:
    """One object of the `link-host` files, made so that a program may hold many copies of it."""
    from nvshim.formats.elf import Elf
    from nvshim.formats.elf_edit import weaken_symbols

    objects = []
    for number, file in enumerate(map(Path.absolute, files)):
        reads.record(file)
        if file.suffix == ".o":
            objects.append(file)
            continue
        objects.append(folder / f"link-host-{number}.o")
        language = "c" if file.suffix == ".c" else "c++"
        listing = objects[-1].with_suffix(".d")
        outputs: list[str | Path] = ["-o", objects[-1], "-MD", "-MF", listing]
        _run([*build, "-x", language, file, *outputs], f"link-host {file}")
        reads.record(*map(Path, prerequisites(listing)))
    merged = folder / "link-host.o"
    script = ["-T", str(_RUNTIME / "constructors.ld")]
    _run([*compiler, "-r", "-nostdlib", *script, *objects, "-o", merged], "the link-host files")
    joined = Elf(merged.read_bytes())
    merged.write_bytes(weaken_symbols(joined, {s.name for s in joined.symbols if s.defined}))
    return merged


def _run(command: Sequence[str | Path], what: str) -> None:
    finished = process.capture(command)
    if finished.returncode:
        raise NvshimError(
            f"cannot build {what}:\n{finished.stderr.decode(errors='replace')}".rstrip()
        )

"""The host side of passes: a small object, merged into the one that the user asked for."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from nvshim.config.settings import Settings
from nvshim.instrument import PACKAGE, RUNTIME
from nvshim.toolkit.toolchain import Toolchain

BUFFERS_MARK = "host-needs.json"  # in a unit's scratch folder, if it needs anything on the host
_HOOK = "__nvshim_register_"
_RESET, _OUR_RESET = "cudaDeviceReset", "__nvshim_reset_device"


@dataclass(frozen=True)
class Needs:
    tag: str
    has_buffers: bool
    has_events: bool  # some buffer is of no use unless the runtime hears of launches
    files: tuple[Path, ...]  # from `module.link_host`

    def save(self, scratch: Path) -> None:
        """The package may lie elsewhere where this is read."""
        files = [f.relative_to(PACKAGE) if f.is_relative_to(PACKAGE) else f for f in self.files]
        fields = vars(self) | {"files": list(dict.fromkeys(map(str, files)))}
        (scratch / BUFFERS_MARK).write_text(json.dumps(fields))

    @staticmethod
    def read(data: bytes) -> "Needs":
        fields = json.loads(data)
        return Needs(**fields | {"files": tuple(PACKAGE / each for each in fields["files"])})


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
    """Merge into an object the runtime that serves its buffers, and the host files of passes."""
    from nvshim.formats.elf import Elf, is_elf
    from nvshim.formats.elf_edit import rename_symbol
    from nvshim.instrument.host_build import HostBuild
    from nvshim.support.atomic import write_atomically

    data, marks = target.read_bytes(), (folder / BUFFERS_MARK for folder in unit_scratches)
    needs = [Needs.read(each.read_bytes()) for each in marks if each.exists()]
    symbols = Elf(data).symbols if is_elf(data) and _RESET.encode() in data else []  # slow to parse
    resets = any(symbol.name == _RESET and not symbol.defined for symbol in symbols)
    if not (needs or resets or settings.link_host):
        return
    folder = scratch / f"host-{unit_tag(module_id)}"
    folder.mkdir(exist_ok=True)
    data = rename_symbol(Elf(data), _RESET, _OUR_RESET) if resets else data
    # With a cache, equal files in two folders have one id, and may meet in one program.
    hook = f"{_HOOK}{unit_tag(module_id + str(Path.cwd()))}"
    if has_buffers := any(each.has_buffers for each in needs):
        data = rename_symbol(Elf(data), f"{_HOOK}{unit_tag(module_id)}", hook)
    (unit := folder / "unit.o").write_bytes(data)
    build = HostBuild(tuple(compiler), toolchain, folder, settings.include_folders)
    macros = [f"-DUNIT={unit_tag(module_id)}", f"-DHOOK={hook}", f"-DHAS_BUFFERS={has_buffers:d}"]
    macros.append(f"-DNEEDS_EVENTS={any(each.has_events for each in needs):d}")
    parts = [unit, build.compile(RUNTIME / "unit.c", *macros), build.runtime()]
    parts += map(build.private_group, dict.fromkeys(f for each in needs for f in each.files))
    parts += [build.group(settings.link_host)] if settings.link_host else []
    write_atomically(target, build.merge(parts).read_bytes())

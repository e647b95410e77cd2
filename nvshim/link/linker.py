"""Runs the plan's nvlink step, with stand-ins for some of its inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from nvshim.formats import container
from nvshim.formats.container import Part
from nvshim.link import stand_ins
from nvshim.link.command import Argument, Nvlink
from nvshim.link.inputs import LinkUnit
from nvshim.support import process
from nvshim.toolkit.toolchain import Toolchain

_OUTPUTS = ("o", "register-link-binaries", "ghls", "time")


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: bytes
    stderr: bytes
    copies: Mapping[Path, Path]  # the stand-ins that its messages name, by original


class Linker:
    def __init__(self, nvlink: Nvlink, scratch: Path, toolchain: Toolchain) -> None:
        self.nvlink, self.scratch, self.toolchain = nvlink, scratch, toolchain
        self._files, self._arguments = _read_inputs(nvlink)

    @property
    def parts(self) -> list[Part]:
        return [part for _, path in self._arguments if path for part in self._files[path]]

    def run(
        self,
        code: Mapping[LinkUnit, bytes],
        with_lto: bool,
        instead: Sequence[str] = (),
        also: Sequence[str] = (),
    ) -> Outcome:
        """Links with these fatbins for those units. `instead` replaces the plan's outputs."""
        copies = stand_ins.write(self._files, code, Path(mkdtemp(dir=self.scratch)))
        words = [self.nvlink.program]
        for argument, path in self._arguments:
            if path in copies:
                words.append(str(copies[path]))
            elif argument.option == "nvvmpath" and with_lto:
                words.append(f"-nvvmpath={self._nvvm_folder(Path(argument.value))}")
            elif instead and argument.option in _OUTPUTS:
                continue
            elif with_lto or not argument.is_for_lto:
                words += argument.words
        result = process.capture([*words, *instead, *also])
        status = result.returncode if result.returncode >= 0 else 128 - result.returncode
        return Outcome(status, result.stdout, result.stderr, copies)

    def _nvvm_folder(self, planned: Path) -> Path:
        """nvlink loads lib64/libnvvm.so from this folder, but NVIDIA's wheels keep it elsewhere."""
        elsewhere = sorted(self.toolchain.top.glob("lib*/libnvvm.so*"))
        if (planned / "lib64/libnvvm.so").exists() or not elsewhere:
            return planned
        if not (library := self.scratch / "nvvm/lib64/libnvvm.so").exists():
            library.parent.mkdir(parents=True)
            library.symlink_to(elsewhere[0].absolute())
        return self.scratch / "nvvm"


def _read_inputs(
    nvlink: Nvlink,
) -> tuple[dict[Path, list[Part]], list[tuple[Argument, Path | None]]]:
    """Each input's parts, and the arguments with the file that each names.

    Like nvlink, this takes every member of an archive, and a repeated archive once.
    """
    files: dict[Path, list[Part]] = {}
    arguments, archives = [], set()
    for argument in nvlink.arguments:
        path = nvlink.file_of(argument)
        if path and path.resolve() in archives:
            continue
        if path:
            files[path] = container.read(path)
            if any(part.member is not None for part in files[path]):
                archives.add(path.resolve())
        arguments.append((argument, path))
    return files, arguments

"""The folder that `dump-ir` writes for one unit and architecture, and its `unit.json`."""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nvshim.analysis.selection import matches
from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.device import remarks
from nvshim.device.dump_folder import DumpFolder, digest
from nvshim.formats import ptx
from nvshim.ir.model import Module
from nvshim.support.demangle import demangle
from nvshim.support.errors import report
from nvshim.transforms.transform import Remark

if TYPE_CHECKING:
    from nvshim.device.lines import Lines

VERSION = 1
FRONTEND, OPTIMIZED, DEVICE = "00-frontend.ll", "50-optimized.ll", "90-device.ptx"
REFERENCE, FINAL, LINES = "reference.ptx", "80-final.ll", "lines.json"
# The files that only show the code: no later stage is made from them.
VIEW = re.compile(r"reference\.ptx|lines\.json|8\d-.*|[46]0-\d{3}-.*")
LONGEST_NAME = 100


def folder_name(source: Path | None, output: Path, arch: str) -> Path:
    """Where a dump lies under its root. A device link has no source."""
    paths = b"\0".join(os.fsencode(path) for path in (source, output) if path)
    stem = (source or output).stem[:LONGEST_NAME]
    return Path(f"{stem}-{digest(paths)[:8]}{'' if source else '.link'}", arch)


def stage_name(number: int, label: str) -> str:
    name = re.sub(r"[^\w.-]+", "_", label, flags=re.ASCII)[:LONGEST_NAME]
    return f"{number:02}-{name}.ll"


@dataclass(frozen=True)
class Dump:
    """Without a folder it writes nothing, but still describes the unit."""

    folder: DumpFolder | None
    source: Path
    source_digest: str
    settings: Settings
    options: CodeOptions
    stages: dict[str, str] = field(default_factory=dict)  # the digest of each file, as generated
    replaced: list[dict[str, str]] = field(default_factory=list)  # functions of other builds
    remarks: list[Remark] = field(default_factory=list)
    facts: dict[str, object] = field(default_factory=dict)  # keys that only some records have

    @cached_property
    def lines(self) -> "Lines":
        from nvshim.device.lines import Lines  # a plain compile has no use for it

        return Lines()

    def write(self, name: str, text: str) -> None:
        if self.folder:
            shown = self._shown_ptx(text) if name.endswith(".ptx") else self._shown_ir(text)
            data = shown.encode(errors="surrogateescape")
            if digest(data) not in self.stages.values():
                with suppress(ptx.PtxError, ValueError):  # of a .ptx input or an edit
                    self.lines.add_text(name, text)
            self.stages[name] = digest(data)
            if not self._keeps_edit(self.folder, name):
                self.folder.write(name, data)

    def _keeps_edit(self, folder: DumpFolder, name: str) -> bool:
        """An edit stays in its place for as long as `override-ir` could use it."""
        old = folder.record
        is_whole = not (self.settings.kernel or old.get("kernel_filter") or VIEW.fullmatch(name))
        fits = is_whole and old.get("source_digest") == self.source_digest and name in old["stages"]
        if stays := fits and folder.edit_of(name) is not None:
            self.stages[name] = old["stages"][name]
            root = folder.path.parent.parent
            report(
                "warning", f"the edited {folder.path / name} is kept; override-ir={root} uses it"
            )
        return stays

    def add_replaced(self, symbol: str, candidate: str, reason: str) -> None:
        names = {"symbol": symbol, "name": demangle(symbol)}
        self.replaced.append({**names, "candidate": candidate, "reason": reason})

    def write_snapshots(self, number: int, snapshots: list[tuple[str, str]]) -> None:
        """Empties the list. Those of PTX come after `FINAL`, whatever the number."""
        for at, (name, text) in enumerate(snapshots):
            self.write(f"{89 if name.endswith('.ptx') else number}-{at:03}-{name}", text)
        snapshots.clear()

    def write_edited(self, name: str, data: bytes, original_digest: str) -> None:
        """An edited stage keeps its first digest, so that it still counts as edited."""
        if self.folder:
            self.stages[name] = original_digest
            self.folder.write(name, data, is_edit=True)

    def finish(self, frontend: str, reason: str | None, final: ptx.Module) -> bytes:
        """Writes `unit.json`, removes the stages of an earlier compile, and returns the JSON."""
        remarks.show(self.remarks, self.settings, self.source, self.options.arch)
        if self.folder:
            self._write_lines(self.folder, frontend != "link", final)
        record = {
            "version": VERSION,
            "source": str(self.source),
            "source_digest": self.source_digest,
            "arch": self.options.arch,
            "frontend": frontend,
            "reason": reason,
            "kernels": [_describe(kernel) for kernel in final.kernels],
            "replaced": self.replaced,
            "remarks": list(map(asdict, self.remarks)),
            "options": {
                **asdict(self.options),
                "ptx_version": final.version,
                "opt": self.settings.opt,
                "levels": self.settings.levels,
                "disabled": self.settings.disabled,
                "llvm_options": self.settings.llvm_options,
            },
            "kernel_filter": self.settings.kernel and ",".join(self.settings.kernel),
            **self.facts,
            "stages": self.stages,
            "dump": self.folder and str(self.folder.path.absolute()),
        }
        data = (json.dumps(record, indent=2) + "\n").encode()
        if self.folder:
            self.folder.finish(data, self.stages)
        return data

    def _write_lines(self, folder: DumpFolder, has_source: bool, final: ptx.Module) -> None:
        files = [*[str(self.source)] * has_source, *(e.file for e in self.remarks if e.file)]
        self.lines.finish(files, {k.name for k in final.kernels if self._is_hidden(k.name)})
        folder.write(LINES, data := self.lines.as_json())
        self.stages[LINES] = digest(data)

    def _is_hidden(self, kernel: str) -> bool:
        return not matches(self.settings.kernel, kernel)

    def _shown_ir(self, ir: str) -> str:
        from nvshim.backend import target  # frontend=nvcc must not need LLVM
        from nvshim.ir import llvm

        module = Module.parse(ir)
        if hidden := [kernel for kernel in module.kernels if self._is_hidden(kernel.name)]:
            for kernel in hidden:
                kernel.undefine()
            handle = llvm.parse(str(module))
            target.run_passes(handle, self.options, "global_dead_code_eliminate")
            module = Module.parse(str(handle))
        for function in module.functions.values():
            if (name := demangle(function.name)) != function.name:
                function.comments = [f"; {name}"]
        return str(module)

    def _shown_ptx(self, text: str) -> str:
        if self.settings.kernel is None:
            return text
        lines = text.split("\n")
        for kernel in reversed(ptx.parse(text).kernels):
            if self._is_hidden(kernel.name) and kernel.source:
                del lines[kernel.line - 1 : kernel.source.line + kernel.text.count("\n")]
        return "\n".join(lines)


def _describe(kernel: ptx.Function) -> dict[str, object]:
    parameters = [{"size": each.size, "align": each.align} for each in kernel.parameters]
    return {"symbol": kernel.name, "name": demangle(kernel.name), "parameters": parameters}

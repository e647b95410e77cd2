"""The named stages of a device compile: each is dumped, and may be replaced by the user's edit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.device import dump
from nvshim.device.dump_folder import DumpFolder, digest
from nvshim.device.override import Edit, find_edits
from nvshim.support.errors import NvshimError, report


@dataclass(frozen=True)
class Stages:
    dump: dump.Dump
    edits: Mapping[str, Edit]
    used: set[str] = field(default_factory=set)

    @staticmethod
    def of(
        source: Path | None, output: Path, content: bytes, options: CodeOptions, settings: Settings
    ) -> "Stages":
        """A device link has no source, and its content is the merged IR."""
        folder, found = dump.folder_name(source, output, options.arch), digest(content)
        place = DumpFolder(settings.dump_ir / folder) if settings.dump_ir else None
        return Stages(
            dump.Dump(place, source or output, found, settings, options),
            find_edits(settings.override_ir, folder, source or output, found),
        )

    def reach(self, name: str, text: str) -> str:
        """Dumps a stage, and returns the text to go on with: the user's, if they edited it."""
        if name not in self.edits:
            self.dump.write(name, text)
            return text
        edit = self.edits[name]
        report("note", f"using the edited {edit.path}")
        self.used.add(name)
        self.dump.write_edited(name, edit.data, edit.original_digest)
        return edit.checked_text()

    def after_passes(self, ir: str, results: Iterable[tuple[str, str]], first_number: int) -> str:
        """Dumps the result of each pass of one point. Only the last may be edited."""
        name = ""
        for number, (label, result) in enumerate(results, first_number):
            name, ir = dump.stage_name(number, label), result
            if name not in self.edits:
                self.dump.write(name, ir)
        return self.reach(name, ir) if name in self.edits else ir

    def device_code(self, generate: Callable[[], str]) -> str:
        """The final PTX. An edit that no stage took up is an error, never silently dropped."""
        text = self.reach(dump.DEVICE, "" if dump.DEVICE in self.edits else generate())
        if unused := sorted(self.edits.keys() - self.used):
            raise NvshimError(
                f"override-ir: cannot use {self.edits[unused[0]].path}: this compile has no such"
                " stage, or another pass follows it"
            )
        return text

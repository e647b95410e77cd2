"""The stages from a front end's IR to PTX: passes, optimisation, overrides and dumps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nvshim import dump
from nvshim.errors import NvshimError, report
from nvshim.formats import ptx
from nvshim.ir import llvm
from nvshim.ir.debug import strip_debug_info
from nvshim.ir.model import Module
from nvshim.override import Edit

if TYPE_CHECKING:
    from nvshim.passes.session import Session


@dataclass
class Stages:
    dump: dump.Dump
    session: "Session | None"
    edits: Mapping[str, Edit]
    used: set[str] = field(default_factory=set)

    def reach(self, name: str, text: str) -> str:
        """Dumps a stage, and returns the text to go on with: the user's, if they edited it."""
        if name not in self.edits:
            self.dump.write(name, text)
            return text
        edit = self.edits[name]
        report("note", f"using the edited {edit.path}")
        self.used.add(name)
        self.dump.write_edited(name, edit.data, edit.original_digest)
        if name == dump.DEVICE:
            ptx.parse(edit.text, str(edit.path))
            return edit.text
        try:
            llvm.verify(edit.text)
            return str(llvm.parse(edit.text))
        except NvshimError as error:
            raise NvshimError(f"{edit.path}: {error}") from error

    def transform(self, point: str, first_number: int, ir: str) -> str:
        """Runs the user's passes of one point. Of their results, only the last may be edited."""
        if self.session is None:
            return ir
        name = None
        for number, (label, result) in enumerate(self.session.run(point, ir), first_number):
            name, ir = dump.stage_name(number, label), result
            if name not in self.edits:
                self.dump.write(name, ir)
        return self.reach(name, ir) if name in self.edits else ir

    def for_code_generation(self, ir: str) -> str:
        """Drops the source lines that were there only for the passes."""
        options = self.dump.options
        if options.debug or options.line_info or "!llvm.dbg.cu" not in ir:
            return ir
        module = Module.parse(ir)
        strip_debug_info(module)
        return str(module)

    def device_code(self, generate: Callable[[], str]) -> str:
        """The final PTX. An edit that no stage took up is an error, never silently dropped."""
        text = self.reach(dump.DEVICE, "" if dump.DEVICE in self.edits else generate())
        for name in sorted(self.edits.keys() - self.used):
            raise NvshimError(
                f"override-ir: cannot use {self.edits[name].path}: this compile has no such"
                " stage, or another pass follows it"
            )
        return text

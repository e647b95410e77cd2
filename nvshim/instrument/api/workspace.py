"""What the objects of the API share while one pass runs."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from nvshim.analysis.spaces import Spaces
from nvshim.config.unit import CodeOptions
from nvshim.instrument import buffers, effects, fusion
from nvshim.instrument.hooks import INSERTED, Hooks
from nvshim.ir import llvm, model
from nvshim.ir.debug import Locations
from nvshim.ir.types import PTR, AddressSpace
from nvshim.ir.values import byte_array
from nvshim.support.errors import report


@dataclass(frozen=True)
class Context:
    """The unit that passes run on."""

    options: CodeOptions
    module_id: str
    hooks: Hooks
    kernel_pattern: tuple[str, ...] | None = None
    system_folders: tuple[Path, ...] = ()
    lifted: bool = False
    host_files: list[Path] = field(default_factory=list)  # which passes add to


class Workspace:
    def __init__(self, ir: str, context: Context, point: str) -> None:
        self.module = model.Module.parse(ir)
        self.context = context
        self.point = point
        self.locations = Locations(self.module, context.system_folders)
        self._spaces: dict[model.Function, Spaces] = {}
        self._changed: dict[model.Function, list[fusion.Pair]] = {}
        self._leaking: set[model.Function] = set()
        self._strings: dict[str, model.Value] = {}
        self.renames = defaultdict[model.Function, dict[str, str]](dict)  # when the pass ends
        self.undecoded: dict[tuple[str, int, str], None] = {}

    @cached_property
    def _mark(self) -> str:
        metadata = self.module.metadata
        return (metadata.reading(INSERTED) or [metadata.add(INSERTED)])[0]

    def is_inserted(self, instruction: model.Instruction) -> bool:
        """Whether it belongs to instrumentation, which passes do not see."""
        return (node := instruction.attachment("annotation")) is not None and node == self._mark

    def mark(self, instruction: model.Instruction, beside: model.Instruction) -> None:
        instruction.attach("dbg", beside.debug_location)
        instruction.attach("annotation", self._mark)

    def adopt(self, name: str, replaced: model.Instruction) -> None:
        """Unmarks what was inserted just before `replaced` to make the value, but for hooks."""
        needed, each = {name}, replaced
        while each.previous and self.is_inserted(each := each.previous):
            if each.result in needed and (each.opcode != "call" or each.calls("llvm.")):
                each.attach("annotation", None)
                needed.update(each.references)

    def attachments(self, beside: model.Instruction) -> str:
        """The metadata for a new instruction: its neighbour's line, and the mark."""
        line = beside.debug_location
        return (f", !dbg {line}" if line else "") + f", !annotation {self._mark}"

    def spaces(self, function: model.Function) -> Spaces:
        if function not in self._spaces:
            self._spaces[function] = Spaces(function)
        return self._spaces[function]

    def will_change(self, function: model.Function, leaks_pointer: bool = False) -> None:
        """Called before an edit that may give a function new effects."""
        if function not in self._changed:
            fuses = self.point != "frontend" and fusion.applies(self.context.options)
            self._changed[function] = fusion.plan(function) if fuses else []
        if leaks_pointer:
            self._leaking.add(function)

    def add_local(self, function: model.Function, type_: model.Type | str) -> model.Value:
        entry = function.blocks[0].first
        assert entry
        name = function.fresh_name("local")
        for text in (f"{name} = alloca {type_}", f"store {type_} zeroinitializer, ptr {name}"):
            self.mark(entry.insert_before(text), entry)
        return model.Value(PTR, name)

    def fuse_now(self, function: model.Function) -> None:
        self.will_change(function)
        fusion.apply(self._changed[function])
        self._changed[function] = []

    def string(self, text: str) -> model.Value:
        """A `const char *` to a copy of the text in device memory."""
        if text not in self._strings:
            number = len(self.module.globals)
            while (name := f"__nvshim_string_{number}") in self.module.globals:
                number += 1
            type_, contents, _ = byte_array(text.encode(errors="surrogateescape") + b"\0")
            variable = model.Global(name, type_, contents, "private", AddressSpace.GLOBAL, True)
            self.module.globals[name] = variable
            self._strings[text] = model.Value(PTR, variable.generic_address)
        return self._strings[text]

    def cannot_decode(self, instruction: model.Instruction, why: str) -> None:
        file, line = place[:2] if (place := self.locations.place(instruction)) else ("", 0)
        if (file, line, why) not in self.undecoded:
            self.undecoded[file, line, why] = None
            report("warning", f"{f'{file}:{line}: ' if place else ''}accesses() leaves out {why}")

    def replaced_by(self, text: str) -> "Workspace":
        """The workspace for a module that was edited as text, in ways that must be worked out."""
        new = Workspace(str(llvm.parse(text)), self.context, self.point)
        edited = {function.name for function in self._changed}
        edited |= effects.grown(self.module, new.module)
        for function in new.module.definitions:
            if function.name in edited:
                new.will_change(function, leaks_pointer=True)
        return new

    def finish(self) -> str:
        """The module's text, with what the edits made untrue put right."""
        for pairs in self._changed.values():
            fusion.apply(pairs)
        unit, options = self.context.module_id, self.context.options
        for instruction in buffers.read_from_slots(self.module, unit, options.relocatable):
            self.mark(instruction, instruction)
        for function, names in self.renames.items():
            function.rename(names)
        effects.forget(self.module, self._changed, self._leaking)
        return str(self.module)

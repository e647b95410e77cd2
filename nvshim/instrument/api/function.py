"""Functions and blocks, as passes see them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from nvshim.analysis import memory
from nvshim.analysis.flow import ControlFlow, Flow
from nvshim.analysis.memory.access import Undecodable
from nvshim.instrument.api.access import Access
from nvshim.instrument.api.instruction import Instruction
from nvshim.instrument.api.workspace import Workspace
from nvshim.ir import model
from nvshim.ir.calls import COPY_MARK
from nvshim.ir.debug import Location
from nvshim.ir.types import PTR, Type
from nvshim.ir.values import Attributes, Value
from nvshim.support.demangle import demangle


@dataclass(frozen=True)
class Block:
    """A basic block. Iterating gives a snapshot of its instructions, so the loop may edit."""

    _workspace: Workspace = field(repr=False)
    _ir: model.Block = field(repr=False)

    @property
    def label(self) -> str:
        return self._ir.label

    @property
    def instructions(self) -> list[Instruction]:
        """Those of the program. What passes have inserted is left out."""
        workspace = self._workspace
        return [Instruction(workspace, ir) for ir in self._ir if not workspace.is_inserted(ir)]

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions)

    @property
    def terminator(self) -> Instruction:
        """The branch or return that ends the block, whoever inserted it."""
        return Instruction(self._workspace, self._ir.terminator)

    def accesses(self) -> list[Access]:
        """Every memory access, in order. One that cannot be decoded gives a warning."""
        return list(_accesses(self._workspace, self._ir))


@dataclass(frozen=True)
class Function:
    """A kernel or a device function that the module defines."""

    _workspace: Workspace = field(repr=False)
    _ir: model.Function = field(repr=False)

    def __repr__(self) -> str:
        return f"<Function {self.name}>"

    @property
    def symbol(self) -> str:
        return self._ir.name

    @property
    def name(self) -> str:
        """The demangled name, such as "saxpy(int, float, float const*, float*)"."""
        return demangle(self._ir.name.partition(COPY_MARK)[0])

    @property
    def is_kernel(self) -> bool:
        return self._ir.is_kernel

    @property
    def location(self) -> Location | None:
        return self._workspace.locations.of_function(self._ir)

    @property
    def parameters(self) -> list[Value]:
        return [parameter.value for parameter in self._ir.parameters]

    @property
    def result_type(self) -> Type:
        return self._ir.result

    @property
    def attributes(self) -> Attributes:
        """Editable: `function.attributes.add('noinline "nvvm.maxnreg"="64"')`."""
        return self._ir.attributes

    @property
    def blocks(self) -> list[Block]:
        """The entry block comes first."""
        return [Block(self._workspace, block) for block in self._ir.blocks]

    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks for instruction in block]

    def accesses(self) -> list[Access]:
        """Every memory access, in order. One that cannot be decoded gives a warning."""
        return list(_accesses(self._workspace, self._ir.instructions()))

    def control_flow(self) -> ControlFlow:
        """The blocks' order, predecessors, dominators and loops, as they are now."""
        return self._ir.get(Flow)

    def add_local(self, type: Type | str) -> Value:
        """The address of a new variable for each call, at first zero. It may become a register."""
        entry = self._ir.blocks[0].first
        assert entry
        name = self._ir.fresh_name("local")
        for text in (f"{name} = alloca {type}", f"store {type} zeroinitializer, ptr {name}"):
            self._workspace.mark(entry.insert_before(text), entry)
        return Value(PTR, name)


def _accesses(workspace: Workspace, instructions: Iterable[model.Instruction]) -> Iterator[Access]:
    for ir in instructions:
        if ir.opcode not in memory.OPCODES or workspace.is_inserted(ir):
            continue
        try:
            for access in memory.accesses(ir):
                yield Access(workspace, ir, access)
        except Undecodable as error:
            where = (
                f"{place.file}:{place.line}: " if (place := workspace.locations.place(ir)) else ""
            )
            workspace.warn_once(f"{where}accesses() leaves out {error}")

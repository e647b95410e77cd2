"""Functions and their analyses, as passes see them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from nvshim.analysis.affine import Affine
from nvshim.analysis.flow import ControlFlow, Flow
from nvshim.analysis.lanes import Lanes
from nvshim.analysis.loops import loops
from nvshim.analysis.pointers import Pointers
from nvshim.analysis.uniformity import Uniformity
from nvshim.instrument.api import versioning
from nvshim.instrument.api.code import Access, Block, Instruction, accesses_of, of_program
from nvshim.instrument.api.variable import Variable, describe
from nvshim.instrument.api.workspace import Workspace
from nvshim.ir import model
from nvshim.ir.calls import COPY_MARK
from nvshim.ir.debug import Location
from nvshim.ir.types import PTR, Type
from nvshim.ir.values import Attributes, Value
from nvshim.support.demangle import demangle


@dataclass(frozen=True)
class Loop:
    """A natural loop, as it was when it was asked for."""

    header: Block
    blocks: list[Block]  # the header first, and those of inner loops too
    latches: list[Block]
    depth: int  # 1 for an outermost loop
    is_innermost: bool
    entries: list[Block]  # the header's predecessors outside it

    def version(self, condition: Value) -> dict[Instruction, Instruction]:
        """Run it if the condition holds at the end of its only entry, and else a copy of it.

        Returns each instruction's copy.
        """
        if len(self.entries) != 1:
            raise ValueError(f"the loop at {self.header.label} has {len(self.entries)} entries")
        workspace, header = self.header._workspace, self.header._ir
        own = next(each for each in header.function.get(loops) if each.header is header)
        pairs = versioning.of_loop(workspace, own, condition)
        return {Instruction(workspace, old): Instruction(workspace, new) for old, new in pairs}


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
        return list(accesses_of(self._workspace, self._ir.instructions()))

    def control_flow(self) -> ControlFlow:
        """The blocks' order, predecessors, dominators and loops, as they are now."""
        return self._ir.get(Flow)

    def definition(self, value: Value) -> Instruction | None:
        """None for a parameter, a variable or a constant."""
        found = self._ir.definitions().get(value.text)
        return Instruction(self._workspace, found) if found else None

    def users(self, value: Value) -> list[Instruction]:
        """The program's instructions that use a result, a parameter or a variable's address."""
        return of_program(self._workspace, self._ir.users(value.text))

    def loops(self) -> list[Loop]:
        def wrapped(blocks: Iterable[model.Block]) -> list[Block]:
            return [Block(self._workspace, each) for each in blocks]

        depths = self._ir.get(Flow).loops
        return [
            Loop(
                *(Block(self._workspace, each.header), wrapped(each.blocks), wrapped(each.latches)),
                *(len(depths[each.header.label]), each.is_innermost, wrapped(each.entries)),
            )
            for each in self._ir.get(loops)
        ]

    def pointer_origins(self, pointer: Value) -> list[Value | Variable | Instruction]:
        """Each parameter, variable or instruction, such as a load, that it may be derived from."""
        module, definitions = self._ir.module, self._ir.definitions()
        parameters = {each.text: each for each in self.parameters}

        def origin(name: str) -> Value | Variable | Instruction:
            if name in definitions:
                return Instruction(self._workspace, definitions[name])
            variable = module.variable(name)
            return (
                describe(variable, module) if variable else parameters.get(name, Value(PTR, name))
            )

        return list(map(origin, sorted(self._ir.get(Pointers).origins(pointer.text))))

    def base_and_offset(self, pointer: Value) -> tuple[Value, int]:
        """The pointer as another one plus a constant number of bytes."""
        base, offset = self._ir.get(Pointers).base_and_offset(pointer.text)
        return Value(pointer.type, base), offset

    def size_by_value(self, parameter: Value) -> int | None:
        """If the parameter is the address of a class that was passed by value, that one's size."""
        found = (each for each in self._ir.parameters if each.reference == parameter.text)
        named = next((each.attributes.get("byval") for each in found), None)
        return self._ir.module.types.layout(model.parse_type(named)).size if named else None

    def is_uniform(self, value: Value) -> bool:
        """Whether it is proved to be the same in all threads of a block."""
        if not self.is_kernel:  # its callers are not looked at
            return not value.is_local
        return self._ir.get(Uniformity).holds(value.text)

    def lane_stride(self, value: Value, at: Instruction) -> int | None:
        """Its proved difference there from one `threadIdx.x` to the next: bytes for an address."""
        return self._ir.get(Lanes).step(value.text, at._ir.block)

    def known_alignment(self, value: Value) -> int:
        """The greatest power of two, up to 16, that is proved to divide a number or an address."""
        return self._ir.get(Affine).divisor(value)

    def add_local(self, type: Type | str) -> Value:
        """The address of a new variable for each call, at first zero. It may become a register."""
        return self._workspace.add_local(self._ir, type)

"""Instructions, as passes see them."""

from collections.abc import Hashable

from nvshim.analysis import inline_ptx
from nvshim.instrument import origins
from nvshim.instrument.api.insertion import Argument, Inserter
from nvshim.instrument.api.workspace import Workspace
from nvshim.ir import model
from nvshim.ir.debug import Location
from nvshim.ir.line import Line
from nvshim.ir.types import I1, VOID, Type, parse_type
from nvshim.ir.values import Value


class Instruction:
    """One LLVM instruction. Two objects for the same instruction compare equal."""

    __slots__ = ("_ir", "_workspace")

    def __init__(self, workspace: Workspace, ir: model.Instruction) -> None:
        self._workspace = workspace
        self._ir = ir

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instruction) and self._ir is other._ir

    def __hash__(self) -> int:
        return hash(self._ir)

    def __repr__(self) -> str:
        return self._ir.text

    @property
    def opcode(self) -> str:
        """LLVM's name for it, such as "load", "fadd" or "call"."""
        return self._ir.opcode

    @property
    def name(self) -> str | None:
        """The result's name as operands spell it, such as "%sum"."""
        return self._ir.result

    @property
    def type(self) -> Type:
        return self._ir.type

    @property
    def value(self) -> Value:
        """The result, to pass to a later call."""
        return self._ir.value

    @property
    def operands(self) -> tuple[Value, ...]:
        """The operands in the order written; for a call, its arguments."""
        return self._ir.operands

    @property
    def flags(self) -> tuple[str, ...]:
        """The words after the opcode, such as "volatile", a predicate or an atomic's operation."""
        return self._ir.flags

    @property
    def callee(self) -> str | None:
        """The symbol that a direct call calls."""
        return self._ir.callee

    @property
    def ptx(self) -> tuple[str, ...]:
        """The opcodes of inline PTX, such as ("ld.global.cs.f32",)."""
        assembly = self._ir.assembly
        return inline_ptx.opcodes(assembly.template) if assembly else ()

    @property
    def location(self) -> Location | None:
        """The nearest line of the user's own code."""
        return self._workspace.locations.place(self._ir)

    @property
    def file(self) -> str:
        return location.file if (location := self.location) else ""

    @property
    def line(self) -> int:
        return location.line if (location := self.location) else 0

    @property
    def inlining(self) -> tuple[Location, ...]:
        """Every frame, innermost first. Empty if the optimiser left this instruction no line."""
        return self._workspace.locations.chain(self._ir)

    @property
    def origin(self) -> tuple[Hashable, int]:
        """The inlined call that it lies in, and its number on its line: see `track_origins`."""
        return origins.origin(self._ir)

    def call_before(
        self,
        function: str,
        *arguments: Argument,
        when: Value | None = None,
        result: Type | str = VOID,
    ) -> Value:
        """Call a function first, if `when` holds, and return its result.

        The arguments are converted to the function's parameters. `result` is needed only for
        a function that neither the module nor a hook file has, such as an intrinsic.
        """
        return self._inserter(self._ir, self._when(when)).call(function, arguments, result)

    def call_after(
        self,
        function: str,
        *arguments: Argument,
        when: Value | None = None,
        result: Type | str = VOID,
    ) -> Value:
        """Like `call_before`, but afterwards, so that `self.value` can be an argument."""
        when = self._when(when)
        return self._inserter(self._following(self._ir), when).call(function, arguments, result)

    def insert_before(self, text: str, type: Type | str = VOID) -> Value:
        """Insert an instruction written as IR, without a result name, and return its result."""
        inserter = self._inserter(self._ir)
        self._workspace.will_change(self._ir.function, leaks_pointer=Line(text).has_pointer)
        return inserter.emit(text, parse_type(str(type)))

    def branch_before(self, condition: Value, rare: bool = False) -> "Instruction":
        """Insert an empty `if (condition)`. Calls before the returned instruction go inside it."""
        position = self._inserter(self._ir).position
        function = position.function
        self._workspace.will_change(function)
        if condition.type != I1:
            raise TypeError(f"a condition must be an i1, not {condition.type}")
        branch, end = function.branch_before(position, condition.text)
        self._workspace.mark(branch, self._ir)
        self._workspace.mark(end, self._ir)
        if rare:
            weights = '!{!"branch_weights", i32 1, i32 1000000}'
            branch.attach("prof", function.module.metadata.add(weights))
        return Instruction(self._workspace, end)

    def set_operand(self, index: int, value: Argument) -> None:
        """Replace one operand, converted to the type of the old one."""
        type_ = self.operands[index].type
        self._workspace.will_change(self._ir.function, type_.kind == "pointer")
        self._ir.set_operand(index, self._inserter(self._ir).convert(value, type_))

    def replace(self, value: Argument) -> None:
        """Use `value`, converted, wherever the result was used, and erase the instruction."""
        result = self.value
        converted = self._inserter(self._ir).convert(value, result.type)
        self._ir.function.replace_uses(result.text, converted.text)
        self._ir.erase()

    def erase(self) -> None:
        """Remove the instruction. Nothing may still use its result when the pass ends."""
        self._ir.erase()

    def _when(self, when: Value | None) -> Value | None:
        """The whole condition of a call."""
        return when

    def _inserter(self, position: model.Instruction, when: Value | None = None) -> Inserter:
        if self._ir.is_erased:
            raise ValueError(f"this instruction was erased: {self}")
        while position.opcode == "phi":
            position = self._following(position)
        if when is not None:
            position = Instruction(self._workspace, position).branch_before(when)._ir
        return Inserter(self._workspace, position, self._ir)

    def _following(self, instruction: model.Instruction) -> model.Instruction:
        """The program's next instruction, so that insertions keep the order they were made in."""
        following = instruction.next
        while following and self._workspace.is_inserted(following) and following.next:
            following = following.next
        if following is None:
            raise ValueError(f"nothing can follow the end of a block: {instruction}")
        return following

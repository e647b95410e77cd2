"""A function's nested scopes, flattened into basic blocks of instructions with known operands."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from nvshim.analysis.flow import ControlFlow
from nvshim.formats.ptx import Function, Prototype, PtxError, Variable
from nvshim.formats.ptx.operands import Name
from nvshim.formats.ptx.statements import (
    Instruction,
    Label,
    Location,
    Pragma,
    Scope,
    Statement,
    Targets,
)
from nvshim.frontend.lifter.names import Names
from nvshim.frontend.lifter.operands import Operand, Storage, Symbol, Table, Target
from nvshim.frontend.lifter.values import Malformed, local_name
from nvshim.ir.syntax import quote

# A hint about the next load, which would no longer be the next instruction.
_DROPPED_PRAGMA = "used_bytes_mask"


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    opcode: str
    operands: tuple[Operand, ...]
    guard: Operand | None
    line: int
    location: str  # the `, !dbg !N` of the IR that it becomes, or empty


@dataclass(eq=False)
class Block:
    name: str
    steps: list[Step] = field(default_factory=list)
    jump: Step | None = None
    targets: list["Block"] = field(default_factory=list)  # of the jump
    following: "Block | None" = None  # where control goes when no jump is taken
    no_unroll: bool = False

    @property
    def successors(self) -> list["Block"]:
        return [*self.targets, self.following] if self.following else self.targets


class Flow:
    """`blocks` is in the order of the text. The last is empty, and every return jumps to it."""

    def __init__(
        self,
        function: Function,
        filename: str,
        module_names: Names,
        allocate: Callable[[Variable], Storage],
        locate: Callable[[Location | None], str],
    ) -> None:
        self._returns = ("ret", "exit") if function.is_kernel else ("ret",)
        self._allocate, self._locate = allocate, locate
        self._location = locate(None)
        self._line = function.line
        self._labelled: dict[Target, Block] = {}
        self.blocks = [Block("start")]
        self.signature = Names(module_names)
        try:
            for variable in function.results + function.parameters:
                self._line = variable.line
                self._variable(variable, self.signature)
            self._scope(function.body, Names(self.signature))
            self._begin("return")
            for block in self.blocks:
                self._connect(block)
        except Malformed as error:
            raise PtxError(filename, self._line, str(error)) from None

    def steps(self) -> Iterator[Step]:
        return (step for block in self.blocks for step in block.steps)

    def control_flow(self) -> ControlFlow:
        """By the blocks' names."""
        return ControlFlow({b.name: [each.name for each in b.successors] for b in self.blocks})

    def _scope(self, scope: Scope, names: Names) -> None:
        # Labels are visible in their whole scope, other names only after their declaration.
        for statement in scope.statements:
            if isinstance(statement, Label):
                self._line = statement.line
                names.declare(statement.name, Target(statement.name))
        for statement in scope.statements:
            if isinstance(statement, Location):
                self._location = self._locate(statement)
            elif isinstance(statement, Scope):
                self._scope(statement, Names(names))
            else:
                self._line = statement.line
                self._statement(statement, names)

    def _statement(self, statement: Statement, names: Names) -> None:
        match statement:
            case Instruction():
                self._instruction(statement, names)
            case Variable():
                self._variable(statement, names)
            case Label(name):
                target = names.find(name)
                assert isinstance(target, Target)
                self._labelled[target] = self._begin(name)
            case Prototype(name):
                names.declare(name, statement)
            case Targets(name, _, targets):
                names.declare(name, Table(tuple(names.resolve(Name(each)) for each in targets)))
            case Pragma(texts):
                for text in texts:
                    self.add_pragma(text, self.blocks[-1])

    def add_pragma(self, text: str, block: Block) -> None:
        if text == "nounroll":
            block.no_unroll = True
        elif not text.startswith(_DROPPED_PRAGMA):
            block.steps.append(Step(f".pragma {quote(text)}", (), None, self._line, self._location))

    def _variable(self, variable: Variable, names: Names) -> None:
        if variable.space == "reg":
            names.declare_registers(variable)
        else:
            names.declare(variable.name, Symbol(self._allocate(variable)))

    def _instruction(self, instruction: Instruction, names: Names) -> None:
        root = instruction.opcode.partition(".")[0]
        special = root in ("mov", "cvt")
        operands = [
            names.resolve(operand, special and index > 0)
            for index, operand in enumerate(instruction.operands)
        ]
        guard = names.resolve(instruction.guard) if instruction.guard else None
        step = Step(instruction.opcode, tuple(operands), guard, instruction.line, self._location)
        if root in ("bra", "brx") or root in self._returns:
            self.blocks[-1].jump = step
            self._begin("next")
        else:
            self.blocks[-1].steps.append(step)

    def _begin(self, name: str) -> Block:
        last, block = self.blocks[-1], Block(f"{local_name(name, len(self.blocks))}b")
        if last.jump is None or last.jump.guard:
            last.following = block
        self.blocks.append(block)
        return block

    def _connect(self, block: Block) -> None:
        if block.jump is None:
            return
        self._line = block.jump.line
        labels: tuple[Operand, ...]
        match block.jump.opcode.removesuffix(".uni"), block.jump.operands:
            case "ret" | "exit", ():
                block.targets = [self.blocks[-1]]
                return
            case "bra", (label,):
                labels = (label,)
            case "brx.idx", (_, Table(entries)):
                labels = entries
            case _:
                raise Malformed(f"wrong modifiers or operands for {block.jump.opcode}")
        for label in labels:
            if not isinstance(label, Target):
                raise Malformed("the target of a branch must be a label")
            block.targets.append(self._labelled[label])

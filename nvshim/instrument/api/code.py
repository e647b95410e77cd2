"""Instructions, accesses and blocks, as passes see them. They refer to each other."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from nvshim.analysis import inline_ptx, memory
from nvshim.analysis.effects import ARITHMETIC
from nvshim.analysis.flow import Flow
from nvshim.analysis.memory.access import Condition, MemoryAccess, Undecodable
from nvshim.analysis.ordering import Ordering, ordering
from nvshim.analysis.ptx_effects import Reach
from nvshim.instrument import origins
from nvshim.instrument.api import versioning
from nvshim.instrument.api.builder import Builder
from nvshim.instrument.api.insertion import Argument, Inserter
from nvshim.instrument.api.workspace import Workspace
from nvshim.ir import model
from nvshim.ir.debug import Location, is_synthetic, mark_synthetic
from nvshim.ir.line import Line
from nvshim.ir.types import GLOBAL, I1, I64, PTR, VOID, AddressSpace, Type, parse_type, pointer_type
from nvshim.ir.values import Value
from nvshim.transforms.utils import unrolling

_CASE = re.compile(r"(?:\[|\s)\s*i\d+ (-?\d+), label (?!\S+ \[)")
_PURE = ARITHMETIC | {
    *("ptrtoint", "inttoptr", "fpext", "fptrunc", "sitofp", "uitofp", "fptosi", "fptoui"),
    *("extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"),
}
_SINGLE_ACCESSES = tuple(f"llvm.nvvm.{each}." for each in ("ldg", "ldu", "atomic", "cp.async.c"))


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
    def block(self) -> "Block":
        return Block(self._workspace, self._ir.block)

    @property
    def users(self) -> list["Instruction"]:
        """The program's instructions that use its result."""
        return of_program(self._workspace, self._ir.users)

    @property
    def flags(self) -> tuple[str, ...]:
        """The words after the opcode, such as "volatile", a predicate or an atomic's operation."""
        return self._ir.flags

    @property
    def incoming(self) -> list[tuple[Value, "Block"]]:
        """A phi's values, each with the block that it comes from."""
        blocks = self._ir.function.get(Flow).blocks
        return [(value, Block(self._workspace, blocks[at])) for value, at in self._ir.incoming]

    @property
    def cases(self) -> list[tuple[int, str]]:
        """A switch's numbers, each with its label, unless that is the default's."""
        default, *labels = self._ir.successors
        numbers = map(int, _CASE.findall(self._ir.body))
        return [pair for pair in zip(numbers, labels, strict=True) if pair[1] != default]

    @property
    def is_assembly(self) -> bool:
        """Whether it is inline PTX, which may be empty."""
        return self._ir.assembly is not None

    @property
    def named_type(self) -> Type:
        """What is loaded, stored, updated, allocated, indexed or cast to."""
        return self._ir.named_type

    @property
    def ordering(self) -> Ordering | None:
        """The scope and order of an atomic, a volatile access or a fence."""
        return ordering(self._ir)

    @property
    def is_pure(self) -> bool:
        """Whether it only computes, and so may be repeated or done earlier."""
        if self.opcode != "call":
            return self.opcode in _PURE
        if self._ir.assembly:
            is_plain = inline_ptx.always(
                self._ir, lambda e: e.is_pure and e.reach is Reach.REGISTERS
            )
            return is_plain and bool(self.ptx) and not self._ir.call.is_volatile
        callee = self._ir.called
        return callee is not None and "speculatable" in callee.attributes

    @property
    def is_synthetic(self) -> bool:
        """Whether it is a branch that a transform made, rather than one of the program's."""
        return bool(self._ir.successors) and is_synthetic(self._ir)

    @property
    def is_flagged(self) -> bool:
        return not self._ir.successors and is_synthetic(self._ir)

    def flag(self) -> None:
        """For a later pass. The optimiser's copies have the flag, but what it merges may not."""
        mark_synthetic(self._ir)

    def forbid_unrolling(self) -> None:
        """Of the loop whose latch it ends."""
        unrolling.set_hints([self._ir.block], unrolling.STOP, replacing=unrolling.UNROLL)

    @property
    def terms(self) -> tuple[int, list[tuple[Value, int]]]:
        """A `getelementptr`'s constant bytes, and each other index with its bytes for each unit."""
        indices = self.operands[1:]
        steps = self._ir.module.types.steps(self.named_type, (each.integer for each in indices))
        parts = list(zip(indices, steps, strict=True))
        constant = sum(field + scale * (index.integer or 0) for index, (scale, field) in parts)
        return constant, [(index, scale) for index, (scale, _) in parts if index.integer is None]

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

    def insert_after(self, text: str, type: Type | str = VOID) -> Value:
        """Like `insert_before`, but afterwards, so that the text may use `self.name`."""
        inserter = self._inserter(self._following(self._ir))
        self._workspace.will_change(self._ir.function, leaks_pointer=Line(text).has_pointer)
        return inserter.emit(text, parse_type(str(type)))

    def before(self) -> Builder:
        """Builds instructions just before this one."""
        return Builder(self._inserter(self._ir))

    def after(self) -> Builder:
        return Builder(self._inserter(self._following(self._ir)))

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

    def move_before(self, place: "Instruction") -> None:
        """Its operands must be ready there."""
        if (name := self._ir.result) and name[1:].isdigit():  # numbers would have to stay in order
            self._workspace.renames[self._ir.function][name] = f"%moved.{name[1:]}"
        self._ir.move_before(place._ir)

    def copy_before(self, place: "Instruction", operands: Mapping[Value, Value]) -> Value:
        """Insert one that does the same there, with these operands in the place of its own."""
        names = {old.text: new.text for old, new in operands.items() if old.is_local}
        return place._inserter(place._ir).emit(self._ir.expression(names), self.type)

    def version_through(
        self, last: "Instruction", condition: Value
    ) -> dict["Instruction", "Instruction"]:
        """Run it and the rest up to `last`, of the same block, if the condition holds, and else
        copies of them, which are taken to run rarely. Returns each one's copy."""
        copies = versioning.split(self._workspace, self._ir, last._ir, condition, with_copies=True)
        wrap = partial(Instruction, self._workspace)
        return {wrap(original): wrap(copy) for original, copy in copies.items()}

    def skip_unless(self, condition: Value) -> None:
        """Where it is skipped, its result is zero."""
        versioning.split(self._workspace, self._ir, self._ir, condition, with_copies=False)

    def accesses(self) -> list["Access"]:
        return list(accesses_of(self._workspace, [self._ir]))

    def set_operand(self, index: int, value: Argument) -> None:
        """Replace one operand, converted to the type of the old one."""
        type_ = self.operands[index].type
        self._workspace.will_change(self._ir.function, type_.kind == "pointer")
        self._ir.set_operand(index, self._inserter(self._ir).convert(value, type_))

    def replace(self, value: Argument) -> None:
        """Use `value`, converted, wherever the result was used, and erase the instruction.

        What was built for it is then the program's own, which later passes see.
        """
        result = self.value
        converted = self._inserter(self._ir).convert(value, result.type)
        self._workspace.adopt(converted.text, self._ir)
        self._ir.function.replace_uses(result.text, converted.text)
        self._ir.erase()

    def replace_uses(
        self, value: Value, where: Callable[["Instruction"], bool] = lambda _: True
    ) -> None:
        """Use `value` instead of the result in those of `users` for which `where` holds.

        What passes have inserted keeps the result, so `value` may be made from it.
        """
        if value.type != self.type:
            raise TypeError(f"cannot use {value.type} in the place of {self.type}")
        self._workspace.will_change(self._ir.function, value.type.kind == "pointer")
        for user in filter(where, self.users):
            user._ir.substitute({self._ir.name: value.text})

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


class Access(Instruction):
    """One range of memory that an instruction touches. A copy is two: a load and a store.

    Calls before and after it are made only if the access happens.
    """

    __slots__ = ("_access", "_address")

    def __init__(self, workspace: Workspace, ir: model.Instruction, access: MemoryAccess) -> None:
        super().__init__(workspace, ir)
        self._access = access
        self._address: Value | None = None

    @property
    def kind(self) -> str:
        """One of "load", "store" and "atomic"."""
        return self._access.kind

    @property
    def size(self) -> int | Value:
        """The bytes that one thread touches; a Value if that is known only when it runs."""
        size = self._access.size
        return size.integer if isinstance(size, Value) and size.integer is not None else size

    @property
    def address_space(self) -> AddressSpace:
        """Where the memory is; GENERIC if that is known only when it runs."""
        if self._access.space:
            return AddressSpace(self._access.space)
        return self._workspace.spaces(self._ir.function).of(self._access.base)

    @property
    def alignment(self) -> int:
        """What must divide the address, or else the GPU faults."""
        size = self.size
        if self.opcode != "call":
            return min(self._ir.alignment, 16, size & -size if isinstance(size, int) else 1)
        is_single = self._ir.assembly or self._ir.calls(_SINGLE_ACCESSES)
        is_known = isinstance(size, int) and size in (2, 4, 8, 16) and is_single
        return size if is_known and isinstance(size, int) else 1

    @property
    def base(self) -> tuple[Value, int]:
        """The operand that gives the address, and the bytes from that. Inserts nothing."""
        return self._access.base.bare, self._access.offset

    @property
    def address(self) -> Value:
        """The first byte, as a pointer."""
        if self._address is None:
            inserter = self._inserter(self._ir)
            address = self._access.base.bare
            type_ = pointer_type(self._access.space or address.type.address_space)
            if address.type != type_:
                # PTX reads a register as an address in the opcode's space, without converting it.
                # A global address is generic too, and LLVM aborts on a second cast from global.
                type_ = PTR if type_ == GLOBAL else type_
                if address.type.kind == "pointer":
                    address = inserter.emit(f"ptrtoint {address} to i64", I64)
                address = inserter.emit(f"inttoptr {address} to {type_}", type_)
            if offset := self._access.offset:
                address = inserter.emit(f"getelementptr i8, {address}, i64 {offset}", address.type)
            self._address = address
        return self._address

    @property
    def instruction(self) -> Instruction:
        """The instruction itself, whose calls are made whether or not the access happens."""
        return Instruction(self._workspace, self._ir)

    @property
    def is_predicated(self) -> bool:
        """Whether it is inline PTX that a predicate may switch off."""
        return self._access.condition is not None

    def condition(self) -> Value | None:
        """If it is predicated, insert the i1 that says whether the access happens."""
        condition = self._access.condition
        return _evaluate(self._inserter(self._ir), condition) if condition else None

    def _when(self, when: Value | None) -> Value | None:
        own = self.condition()
        if own is None or when is None:
            return own or when
        return self._inserter(self._ir).emit(f"and i1 {own.text}, {when.text}", I1)


def _evaluate(inserter: Inserter, condition: Condition) -> Value:
    left = condition.left
    right = inserter.convert(condition.right, left.type)
    holds = inserter.emit(f"icmp {condition.predicate} {left.type} {left.text}, {right.text}", I1)
    return inserter.emit(f"xor {holds}, true", I1) if condition.negated else holds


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
        return of_program(self._workspace, self._ir)

    @property
    def successors(self) -> list["Block"]:
        return self._blocks(self._ir.successors)

    @property
    def predecessors(self) -> list["Block"]:
        return self._blocks(self._ir.function.get(Flow).predecessors.get(self.label, ()))

    def _blocks(self, labels: Iterable[str]) -> list["Block"]:
        blocks = self._ir.function.get(Flow).blocks
        return [Block(self._workspace, blocks[each]) for each in dict.fromkeys(labels)]

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self.instructions)

    @property
    def terminator(self) -> Instruction:
        """The branch or return that ends the block, whoever inserted it."""
        return Instruction(self._workspace, self._ir.terminator)

    def accesses(self) -> list[Access]:
        """Every memory access, in order. One that cannot be decoded gives a warning."""
        return list(accesses_of(self._workspace, self._ir))


def of_program(
    workspace: Workspace, instructions: Iterable[model.Instruction]
) -> list[Instruction]:
    return [Instruction(workspace, ir) for ir in instructions if not workspace.is_inserted(ir)]


def accesses_of(
    workspace: Workspace, instructions: Iterable[model.Instruction]
) -> Iterator[Access]:
    for ir in instructions:
        if ir.opcode not in memory.OPCODES or workspace.is_inserted(ir):
            continue
        try:
            for access in memory.accesses(ir):
                yield Access(workspace, ir, access)
        except Undecodable as error:
            workspace.cannot_decode(ir, str(error))

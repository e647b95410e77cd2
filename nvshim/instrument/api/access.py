"""Memory accesses, as passes see them."""

from nvshim.analysis.memory.access import Condition, MemoryAccess
from nvshim.instrument.api.insertion import Inserter
from nvshim.instrument.api.instruction import Instruction
from nvshim.instrument.api.workspace import Workspace
from nvshim.ir import model
from nvshim.ir.types import I1, I64, AddressSpace, pointer_type
from nvshim.ir.values import Value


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
    def address(self) -> Value:
        """The first byte, as a pointer."""
        if self._address is None:
            inserter = self._inserter(self._ir)
            address = self._access.base.bare
            type_ = pointer_type(self._access.space or address.type.address_space)
            if address.type != type_:
                # PTX reads a register as an address in the opcode's space, without converting it.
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

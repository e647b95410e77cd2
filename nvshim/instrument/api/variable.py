"""The module's variables, as passes see them."""

from dataclasses import dataclass

from nvshim.ir import model
from nvshim.ir.types import AddressSpace, Type
from nvshim.ir.values import Value
from nvshim.support.demangle import demangle


@dataclass(frozen=True)
class Variable:
    """One that is `__device__`, `__constant__`, `__shared__` or static, or a literal."""

    name: str  # demangled
    symbol: str
    address: Value  # in its own address space
    address_space: AddressSpace
    type: Type
    size: int | None  # in bytes. None if only declared, as dynamic shared memory is.
    is_constant: bool


def describe(variable: model.Global, module: model.Module) -> Variable:
    return Variable(
        *(demangle(variable.name), variable.name, variable.value),
        *(AddressSpace(variable.address_space), variable.type),
        size=None if variable.is_declaration else module.types.layout(variable.type).size,
        is_constant=variable.constant,
    )

"""The classes that passes work with. Users reach them as `nvshim.Module` and so on."""

from nvshim.ir.debug import Location
from nvshim.ir.flow import ControlFlow
from nvshim.ir.types import AddressSpace, Type
from nvshim.ir.values import Attributes, Value
from nvshim.passes.api.access import Access
from nvshim.passes.api.function import Block, Function
from nvshim.passes.api.instruction import Instruction
from nvshim.passes.api.module import Module, device_pass

__all__ = [
    "Access",
    "AddressSpace",
    "Attributes",
    "Block",
    "ControlFlow",
    "Function",
    "Instruction",
    "Location",
    "Module",
    "Type",
    "Value",
    "device_pass",
]

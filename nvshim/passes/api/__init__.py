"""The classes that passes work with. Users reach them as `nvshim.Module` and so on."""

from nvshim.ir.debug import Location as Location
from nvshim.ir.flow import ControlFlow as ControlFlow
from nvshim.ir.types import AddressSpace as AddressSpace
from nvshim.ir.types import Type as Type
from nvshim.ir.values import Attributes as Attributes
from nvshim.ir.values import Value as Value
from nvshim.passes.api.access import Access as Access
from nvshim.passes.api.function import Block as Block
from nvshim.passes.api.function import Function as Function
from nvshim.passes.api.instruction import Instruction as Instruction
from nvshim.passes.api.module import Module as Module
from nvshim.passes.api.module import device_pass as device_pass

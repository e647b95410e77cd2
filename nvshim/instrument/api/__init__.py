"""The classes that passes work with. Users reach them as `nvshim.Module` and so on."""

from nvshim.analysis.flow import ControlFlow as ControlFlow
from nvshim.analysis.ordering import Ordering as Ordering
from nvshim.instrument.api.builder import Builder as Builder
from nvshim.instrument.api.code import Access as Access
from nvshim.instrument.api.code import Block as Block
from nvshim.instrument.api.code import Instruction as Instruction
from nvshim.instrument.api.function import Function as Function
from nvshim.instrument.api.function import Loop as Loop
from nvshim.instrument.api.module import Module as Module
from nvshim.instrument.api.module import device_pass as device_pass
from nvshim.instrument.api.stream import Stream as Stream
from nvshim.instrument.api.variable import Variable as Variable
from nvshim.ir.debug import Location as Location
from nvshim.ir.types import AddressSpace as AddressSpace
from nvshim.ir.types import Type as Type
from nvshim.ir.values import Attributes as Attributes
from nvshim.ir.values import Value as Value

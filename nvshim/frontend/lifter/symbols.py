"""What the functions of one module share: its names, variables, declarations and metadata."""

import re
from graphlib import CycleError, TopologicalSorter

from nvshim.formats.ptx import Module, PtxError, Variable
from nvshim.formats.ptx.variables import OPAQUE_TYPES
from nvshim.frontend.lifter import data
from nvshim.frontend.lifter.lines import LineTables
from nvshim.frontend.lifter.names import Names
from nvshim.frontend.lifter.operands import Storage, Symbol, Verbatim
from nvshim.frontend.lifter.values import Malformed, Value, global_name, pointer_type
from nvshim.ir.metadata import Metadata
from nvshim.support.errors import Unsupported

_ARITHMETIC = re.compile(r"\b(?:add|sub|mul|fma|setp\.\w+)(?:\.rn)?(\.ftz)?\.f32")


class Symbols:
    def __init__(self, module: Module, keep_lines: bool) -> None:
        self.module = module
        self.names = Names()
        self.metadata = Metadata()
        self.lines = LineTables(module, self.metadata) if keep_lines and module.files else None
        self.ftz = _mostly_flushes(module)
        self.intrinsics: dict[str, str] = {}
        self.assembly = [f'.pragma "{text}";' for text in module.pragmas]
        self.used: list[Value] = []  # what the host may look up by name
        self._variables: dict[str, Storage] = {}
        self._has_overlaps = sum(map(_is_dynamic_shared, module.variables.values())) > 1
        for function in module.functions.values():
            self.names.declare(function.name, function)
        for variable in module.variables.values():
            self.names.declare(variable.name, self._module_variable(variable))

    def _module_variable(self, variable: Variable) -> Symbol | Verbatim:
        if variable.type not in OPAQUE_TYPES:
            return Symbol(self.add_variable(variable, variable.name))
        if variable.written_initializer is not None:
            raise Unsupported(f"the .{variable.type} {variable.name} has an initialiser")
        linkage = f".{variable.linkage} " if variable.linkage else ""
        self.assembly.append(f"{linkage}.global .{variable.type} {variable.name};")
        return Verbatim(variable.name)

    def add_inner_variable(self, variable: Variable) -> Storage:
        """One that a function declares, whose name need not be unique."""
        name = variable.name
        while name in self._variables or self.names.find(name):
            name = f"{name}_{len(self._variables)}"
        return self.add_variable(variable, name)

    def add_variable(self, variable: Variable, name: str) -> Storage:
        if variable.space not in ("global", "const", "shared") or variable.count is not None:
            raise Unsupported(f"LLVM cannot declare a variable like {variable.name}")
        pointer = Value(pointer_type(variable.space), global_name(name))
        if self._has_overlaps and _is_dynamic_shared(variable):
            # LLVM takes two globals to be disjoint, but cannot see through the narrow integer.
            address = f"inttoptr (i32 ptrtoint ({pointer} to i32) to {pointer.type})"
            pointer = Value(pointer.type, address)
        storage = Storage(variable, pointer)
        self._variables[name] = storage
        if variable.space != "shared" and variable.linkage != "extern":
            self.used.append(storage.pointer)
        if variable.managed:
            node = self.metadata.add(f'!{{{storage.pointer}, !"managed", i32 1}}')
            self.metadata.append("!nvvm.annotations", node)
        return storage

    def variable_definitions(self) -> list[str]:
        definitions, references = [], {}
        for name, storage in self._variables.items():
            try:
                definitions.append(data.definition(name, storage.variable, self.names))
                references[name] = data.referenced(storage.variable)
            except Malformed as error:
                raise PtxError(self.module.filename, storage.variable.line, str(error)) from None
        try:
            TopologicalSorter(references).prepare()
        except CycleError as cycle:
            name = cycle.args[1][0]
            raise Unsupported(f"LLVM cannot write {name}, which holds its own address") from None
        return definitions


def _is_dynamic_shared(variable: Variable) -> bool:
    """All such arrays start at the same address."""
    return variable.space == "shared" and variable.linkage == "extern" and not variable.size


def _mostly_flushes(module: Module) -> bool:
    """LLVM has one subnormal mode for plain f32 instructions. The commoner one gets them."""
    flushes = [ftz for each in module.functions.values() for ftz in _ARITHMETIC.findall(each.text)]
    return flushes.count(".ftz") > flushes.count("")

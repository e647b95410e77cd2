"""One function: its parameters, its blocks and the branches between them."""

from dataclasses import replace
from functools import cache

from nvshim.config.unit import CodeOptions
from nvshim.formats.ptx import Function, PtxError, Variable
from nvshim.formats.ptx.operands import Name
from nvshim.frontend.directives import kernel_attributes
from nvshim.frontend.lifter import native  # noqa: F401 (fills the table of forms)
from nvshim.frontend.lifter.addresses import parameter_origins
from nvshim.frontend.lifter.assembly import lift_as_assembly
from nvshim.frontend.lifter.asynchronous import pinned_registers
from nvshim.frontend.lifter.builder import Builder
from nvshim.frontend.lifter.data import LINKAGES
from nvshim.frontend.lifter.flow import Block, Flow, Step
from nvshim.frontend.lifter.forms import Form, Opcode, find_form
from nvshim.frontend.lifter.operands import Operand, Storage, Symbol
from nvshim.frontend.lifter.signatures import (
    Passed,
    is_scalar,
    is_variadic,
    kernel_parameter_in_memory,
    passed_by_value,
    signature,
    storage_type,
)
from nvshim.frontend.lifter.symbols import Symbols
from nvshim.frontend.lifter.values import Malformed, NotNative, Value, global_name
from nvshim.support.errors import Unsupported

# noimplicitfloat keeps LLVM from turning bit masks into abs and neg, which change NaNs and flush.
_ATTRIBUTES = (
    "convergent",
    "nounwind",
    "noimplicitfloat",
    "null_pointer_is_valid",
    '"no-builtins"',
)


def declaration(function: Function) -> str:
    passed = list(signature(function).parameters)
    for index, variable in enumerate(function.parameters):
        if function.is_kernel and not is_scalar(variable):
            passed[index] = kernel_parameter_in_memory(variable)
    parameters = [each.as_parameter for each in passed]
    attributes = " noreturn" if "noreturn" in function.directives else ""
    return f"declare {_heading(function, parameters)} convergent nounwind{attributes}"


def _heading(function: Function, parameters: list[str]) -> str:
    result = "ptx_kernel void" if function.is_kernel else signature(function).result.as_result
    return f"{result} {global_name(function.name)}({', '.join(parameters)})"


def _directive_attributes(function: Function, options: CodeOptions) -> list[str]:
    directives = {name: each for name, each in function.directives.items() if name != "pragma"}
    if function.is_kernel:
        attributes = kernel_attributes(replace(function, directives=directives))
        return [f'"{name}"="{value}"' for name, value in attributes.items()]
    for name in directives.keys() - {"noreturn"}:
        raise Unsupported(f"LLVM cannot write the directive .{name} of {function.name}")
    # The compiler that wrote the call has decided against inlining, unless it is another unit's.
    is_shared = options.relocatable and function.linkage == "visible"
    return [*directives, *([] if is_shared else ["noinline"])]


class FunctionLifter:
    def __init__(self, function: Function, symbols: Symbols, options: CodeOptions) -> None:
        self._function, self._symbols, self._options = function, symbols, options
        self._b = Builder(function, symbols.ftz, symbols.intrinsics)
        self._stack: list[Storage] = []
        lines = symbols.lines
        self._subprogram = f" !dbg {lines.begin(function)}" if lines else ""
        locate = lines.locate if lines else lambda _: ""
        self._flow = Flow(function, symbols.module.filename, symbols.names, self._allocate, locate)
        self._pins = pinned_registers(self._flow)
        self._loops: dict[str, str] = {}  # the attachment of each latch, by its name

    def _allocate(self, variable: Variable) -> Storage:
        if variable.space not in ("local", "param"):
            return self._symbols.add_inner_variable(variable)
        if variable.count is not None or variable.size >= 2**32:
            raise Unsupported(f"LLVM cannot declare a variable like {variable.name}")
        self._stack.append(Storage(variable, Value("ptr", self._b.fresh(variable.name))))
        return self._stack[-1]

    def text(self) -> str:
        function, b = self._function, self._b
        parameters = self._enter()
        self._mark_loops()
        for block in self._flow.blocks[:-1]:
            self._block(block)
        b.begin_block(self._flow.blocks[-1].name)
        b.do(f"ret {self._result()}")
        attributes = [*_ATTRIBUTES, *_directive_attributes(function, self._options)]
        if b.ftz:
            attributes.append('"denormal-fp-math-f32"="preserve-sign,preserve-sign"')
        # The back end aborts on an internal kernel. nvcc gives such kernels unique names.
        linkage = LINKAGES[function.linkage or ("visible" if function.is_kernel else "")]
        heading = f"{linkage}{_heading(function, parameters)}"
        return f"define {heading} {' '.join(attributes)}{self._subprogram} {{\n{b.text()}\n}}"

    def _named(self, variable: Variable) -> Operand:
        return self._flow.signature.resolve(Name(variable.name))

    def _enter(self) -> list[str]:
        """Writes the entry block, and returns the parameters of the heading."""
        b, function = self._b, self._function
        meanings = [self._named(each) for each in function.parameters]
        in_memory = {each for each in self._stack if is_variadic(each.variable)}
        if function.is_kernel:
            b.origins, taken = parameter_origins(self._flow.steps())
            storages = (each.storage for each in meanings if isinstance(each, Symbol))
            in_memory = {each for each in storages if each in taken or not is_scalar(each.variable)}
        for storage in self._stack:
            if storage not in in_memory:
                layout = f"{storage_type(storage.variable)}, align {storage.variable.align}"
                b.do(f"{storage.pointer.text} = alloca {layout}")
        parameters = []
        for index, (variable, meaning) in enumerate(
            zip(function.parameters, meanings, strict=True)
        ):
            if isinstance(meaning, Symbol) and meaning.storage in in_memory:
                passing = kernel_parameter_in_memory if function.is_kernel else passed_by_value
                passed, name = passing(variable), meaning.storage.pointer.text
            else:
                passed, name = self._received(index, meaning), f"%param{index}"
            parameters.append(f"{passed.as_parameter} {name}")
        b.save_registers()
        b.do(f"br label %{self._flow.blocks[0].name}")
        return parameters

    def _received(self, index: int, meaning: Operand) -> Passed:
        variable = self._function.parameters[index]
        passed = passed_by_value(variable)
        value = Value(passed.type, f"%param{index}")
        if isinstance(meaning, Symbol):
            self._b.do(f"store {value}, {meaning.storage.pointer}, align {variable.align}")
        else:
            self._b.write(meaning, value)
        return passed

    def _result(self) -> str:
        if not self._function.results:
            return "void"
        variable = self._function.results[0]
        meaning, ir_type = self._named(variable), passed_by_value(variable).type
        if not isinstance(meaning, Symbol):
            return str(self._b.read(meaning, ir_type))
        source = f"{meaning.storage.pointer}, align {variable.align}"
        return str(self._b.emit(ir_type, f"load {ir_type}, {source}"))

    def _mark_loops(self) -> None:
        """`.pragma "nounroll"` stands in a loop's header. LLVM wants it on the back edges."""
        flow, metadata = self._flow, self._symbols.metadata
        for text in self._function.directives.get("pragma", ()):
            flow.add_pragma(str(text), flow.blocks[0])
        everywhere = flow.blocks[0].no_unroll or "nounroll" in self._symbols.module.pragmas
        headers = {each.name for each in flow.blocks if each.no_unroll or everywhere}
        mark = cache(lambda _: metadata.add_loop(metadata.add('!{!"llvm.loop.unroll.disable"}')))
        for latch, header in flow.control_flow().retreating_edges if headers else ():
            if header in headers:
                self._loops[latch] = f", !llvm.loop {mark(header)}"

    def _block(self, block: Block) -> None:
        b, line = self._b, self._function.line
        b.begin_block(block.name)
        try:
            for step in block.steps:
                line, b.location = step.line, step.location
                self._step(step)
            if block.jump:
                line, b.location = block.jump.line, block.jump.location
            self._leave(block)
        except Malformed as error:
            raise PtxError(self._symbols.module.filename, line, str(error)) from None
        except NotNative:
            cause = "expected a register or an integer"
            raise PtxError(self._symbols.module.filename, line, cause) from None

    def _step(self, step: Step) -> None:
        b = self._b
        condition = step.guard and b.read(step.guard, "i1")
        found = find_form(step.opcode)
        if not found:
            lift_as_assembly(b, step, step.guard, self._pins.get(step, ()))
        elif condition:
            with b.only_if(condition):
                self._unguarded(step, *found)
        else:
            self._unguarded(step, *found)

    def _unguarded(self, step: Step, form: Form, opcode: Opcode) -> None:
        try:
            form.lift(self._b, opcode, step.operands)
        except NotNative:
            lift_as_assembly(self._b, step, None)

    def _leave(self, block: Block) -> None:
        b, jump, loop = self._b, block.jump, self._loops.get(block.name, "")
        condition = b.read(jump.guard, "i1") if jump and jump.guard else None
        index = b.read(jump.operands[0], "i32") if jump and jump.opcode.startswith("brx") else None
        b.save_registers()
        labels = [f"label %{each.name}" for each in block.successors]
        if index is None:
            b.do(f"br {f'{condition}, ' if condition else ''}{', '.join(labels)}{loop}")
            return
        if condition:
            b.do(f"br {condition}, label %{block.name}.table, {labels.pop()}{loop}")
            b.label(f"{block.name}.table")
        cases = " ".join(f"i32 {number}, {label}" for number, label in enumerate(labels[:-1]))
        b.do(f"switch {index}, {labels[-1]} [{cases}]{loop}")

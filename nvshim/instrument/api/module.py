"""The module that a pass receives, and the decorator that makes a function a pass."""

import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from nvshim.analysis import selection
from nvshim.config.unit import CodeOptions
from nvshim.instrument import RUNTIME, buffers, inlining, origins
from nvshim.instrument.api.function import Function
from nvshim.instrument.api.stream import Stream
from nvshim.instrument.api.variable import Variable, describe
from nvshim.instrument.api.workspace import Context, Workspace
from nvshim.instrument.buffers import Kind
from nvshim.instrument.hooks import SYSTEM_CALLS, Hooks
from nvshim.instrument.loading import POINT_ATTRIBUTE
from nvshim.ir import calls, files, llvm, model
from nvshim.ir.types import AddressSpace, Type
from nvshim.ir.values import Value
from nvshim.pipeline import optimize
from nvshim.support import reads
from nvshim.support.demangle import demangle
from nvshim.support.errors import NvshimError
from nvshim.transforms.utils import libdevice

Point = Literal["frontend", "optimized", "link", "final"]
POINTS = get_args(Point)
_NOT_THE_PROGRAMS = ("llvm.", "__nvshim_")

_Pass = TypeVar("_Pass", bound=Callable[..., None])


def device_pass(
    at: Point = "optimized",
) -> Callable[[_Pass], _Pass]:
    """Mark a function of a `Module`, and of any arguments, as a pass that runs at this point."""
    if at not in POINTS:
        raise ValueError(f"write @nvshim.device_pass(at=...) with one of {', '.join(POINTS)}")

    def mark(function: _Pass) -> _Pass:
        setattr(function, POINT_ATTRIBUTE, at)
        return function

    return mark


class Module:
    """The device code of one unit for one architecture, or of a whole `-dlto` link."""

    def __init__(self, ir: str, context: Context, point: str) -> None:
        self._workspace = Workspace(ir, context, point)

    @staticmethod
    def parse(
        text: str, arch: str = "sm_90", hooks: Iterable[Path | str] = (), at: Point = "optimized"
    ) -> "Module":
        """A module to try a pass on, with no compile. `hooks` are .ll or .bc files.

        Raises ValueError, with LLVM's message, unless the text is valid IR.
        """
        context = Context(CodeOptions(arch), "parsed", Hooks(map(Path, hooks), _needs_a_compile))
        try:
            return Module(files.read(text.encode(errors="surrogateescape"), "text"), context, at)
        except NvshimError as error:
            raise ValueError(str(error)) from None

    def verify(self) -> None:
        """Raises ValueError, with LLVM's message, if the edits so far have broken the IR."""
        try:
            llvm.verify(self.text)
        except NvshimError as error:
            raise ValueError(str(error)) from None

    @property
    def arch(self) -> str:
        """Such as "sm_90a"."""
        return self._workspace.context.options.arch

    @property
    def frontend(self) -> str:
        """The front end that made the IR: "source" or "ptx"."""
        return "ptx" if self._workspace.context.lifted else "source"

    @property
    def functions(self) -> list[Function]:
        """Every definition, kernels too; under `kernel=PATTERN`, those kernels and callees."""
        workspace = self._workspace
        chosen = selection.functions(workspace.module, workspace.context.kernel_pattern)
        if workspace.point == "frontend":
            chosen = [each for each in chosen if not libdevice.owns(each)]
        return [Function(workspace, function) for function in chosen]

    @property
    def variables(self) -> list[Variable]:
        """Those of the program. Result buffers and LLVM's own lists are left out."""
        module = self._workspace.module
        own = (v for name, v in module.globals.items() if not name.startswith(_NOT_THE_PROGRAMS))
        return [describe(each, module) for each in own]

    @property
    def left_out(self) -> list[tuple[str, int, str]]:
        """The file, line and reason of what `accesses()` has left out, or `kernel` hides."""
        workspace, context = self._workspace, self._workspace.context
        found = dict(workspace.undecoded)
        chosen = self.functions if context.kernel_pattern is not None else ()
        for call in (each for function in chosen for each in function.instructions()):
            callee = call._ir.called
            if not callee or not callee.is_declaration or callee.name.startswith(SYSTEM_CALLS):
                continue
            if not context.hooks.find(callee.name):
                why = f"{demangle(callee.name)} is in another unit, which `kernel` leaves out"
                found[call.file, call.line, why] = None
        return list(found)

    def variable(self, address: Value) -> Variable | None:
        """The variable that a constant address lies in."""
        module = self._workspace.module
        found = None if address.is_local else module.variable(address)
        return describe(found, module) if found else None

    @property
    def kernels(self) -> list[Function]:
        return [function for function in self.functions if function.is_kernel]

    def separate_kernels(self) -> dict[Function, Function | None]:
        """Copy the functions that kernels share, then map each function to its only kernel.

        That is None for one that is reached through a pointer or from another unit. Call this
        before looking at any instruction.
        """
        module, kernels = self._workspace.module, self.kernels
        calls.separate_kernels(module, [module.functions[kernel.symbol] for kernel in kernels])
        graph = calls.CallGraph(module)
        owners = {name: kernel for kernel in kernels for name in graph.reach([kernel.symbol])}
        return {function: owners.get(function.symbol) for function in self.functions}

    def inline_calls(self) -> None:
        """Inline the calls in `functions`, short of recursion and of huge bodies.

        Like assigning to `text`, this ends the life of every object taken from the module.
        """
        workspace = self._workspace
        inlining.mark(workspace.module, [each.symbol for each in self.functions])
        ir = optimize.inline(workspace.finish(), workspace.context.options)
        self._workspace = Workspace(ir, workspace.context, workspace.point)

    def track_origins(self) -> None:
        """Number each line's instructions, so that `origin` reveals the optimiser's copies."""
        if not self._workspace.context.lifted:
            origins.track(self._workspace.module)

    def size_of(self, type: Type | str) -> int:
        """The bytes that a value of the type takes in an array."""
        return self._workspace.module.types.layout(model.parse_type(str(type))).size

    def add_global(
        self,
        name: str,
        type: Type | str,
        initializer: str = "zeroinitializer",
        address_space: AddressSpace = AddressSpace.GLOBAL,
    ) -> Value:
        """Add a variable that is private to the unit, and return its address."""
        module = self._workspace.module
        if name in module.globals or name in module.functions:
            raise ValueError(f"the module already has a symbol {name}")
        contents = "undef" if address_space == AddressSpace.SHARED else initializer
        variable = model.Global(
            name, model.parse_type(str(type)), contents, "internal", address_space
        )
        module.globals[name] = variable
        return variable.value

    def result_buffer(self, name: str, size: int, description: object = None) -> Value:
        """The address of `size` zeroed bytes on each device, which the host collects at exit.

        `description` is any JSON value, and is handed over with the bytes.
        """
        return self._buffer(Kind.RESULT, name, size, description)

    def input_buffer(self, name: str, size: int, description: object = None) -> Value:
        """Like a result buffer, but for host code to write, and one for all units."""
        return self._buffer(Kind.INPUT, name, size, description)

    def stream(
        self,
        name: str,
        words: int,
        capacity: int = 65536,
        when_full: Literal["drop", "wait"] = "drop",
        description: object = None,
    ) -> Stream:
        """Takes records of so many 64-bit words to the host, while kernels run."""
        if not (0 < words <= 512 and 0 < capacity * words <= buffers.MAX_SIZE // 8):
            raise ValueError("a stream has 1 to 512 words in a record, and room for up to 1 GB")
        if when_full not in ("drop", "wait"):
            raise ValueError(f'when_full is "drop" or "wait", not {when_full!r}')
        self.link(RUNTIME / "stream.cu")
        head = struct.pack("<3Q40x", words, capacity, when_full == "wait")
        return Stream(self._buffer(Kind.STREAM, name, head, description), words)

    def _buffer(self, kind: Kind, name: str, contents: int | bytes, description: object) -> Value:
        module, unit = self._workspace.module, self._workspace.context.module_id
        return buffers.add(module, unit, kind, name, contents, description)

    def link_host(self, path: Path | str) -> None:
        """Add a C or C++ file to the program, as `link-host` does, with callbacks of its own."""
        reads.record(Path(path))
        self._workspace.context.host_files.append(Path(path).resolve(strict=True))

    def link(self, path: Path | str) -> None:
        """Add a file of hooks, as `link-ir` does."""
        self._workspace.context.hooks.add(Path(path))

    @property
    def text(self) -> str:
        """The whole module as IR. Assigning to it ends the life of every object taken from it."""
        return str(self._workspace.module)

    @text.setter
    def text(self, text: str) -> None:
        self._workspace = self._workspace.replaced_by(text)

    def to_llvmlite(self) -> Any:
        """A copy as an `llvmlite.binding.ModuleRef`. To keep changes: `module.text = str(copy)`."""
        return llvm.parse(self.text)


def _needs_a_compile(path: Path) -> str:
    raise NvshimError(f"{path} needs a compile; give Module.parse the hooks as IR")


def run_pass(function: Callable[[Module], None], ir: str, context: Context, point: str) -> str:
    module = Module(ir, context, point)
    function(module)
    return module._workspace.finish()

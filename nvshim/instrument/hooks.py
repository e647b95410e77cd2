"""The files of `link-ir`. They join the module after the last pass, so no pass instruments them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from nvshim.ir import files, llvm
from nvshim.ir.debug import strip_debug_info
from nvshim.ir.model import Function, Module
from nvshim.support import reads
from nvshim.support.demangle import demangle
from nvshim.support.errors import NvshimError
from nvshim.transforms.utils.libdevice import PREFIX

_LIBDEVICE = Path("<libdevice>")
INSERTED = '!{!"nvshim.inserted"}'  # the !annotation of every instruction of instrumentation
# How the names start of what the driver supplies to every program.
SYSTEM_CALLS = ("llvm.", "vprintf", "malloc", "free", "__assertfail", "cuda", "__cuda")


class Hooks:
    def __init__(
        self,
        paths: Iterable[Path],
        compile_cuda: Callable[[Path], str],
        from_libdevice: Callable[[str], str] = lambda _: "",
    ) -> None:
        self._from_libdevice = from_libdevice
        self._paths = list(dict.fromkeys(path.resolve() for path in paths))
        self._compile_cuda = compile_cuda
        self._modules: dict[Path, Module] = {}
        self._variables: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._paths)

    def add(self, path: Path) -> None:
        if path.resolve() not in self._paths:
            self._paths.append(path.resolve())

    def find(self, name: str) -> Function | None:
        for module in self.load():
            function = module.functions.get(name)
            if function and not function.is_declaration and not function.is_private:
                return function
        if name.startswith(PREFIX) and name.isidentifier() and _LIBDEVICE / name not in self._paths:
            self._paths.append(_LIBDEVICE / name)
            self._modules[_LIBDEVICE / name] = _bare(self._from_libdevice(name))
            return self.find(name)
        return None

    def mangled(self, name: str) -> bool:
        """Whether a hook of this name exists, but lacks its `extern "C"`."""
        symbols = (symbol for module in self.load() for symbol in module.functions)
        return any(demangle(symbol).startswith(f"{name}(") for symbol in symbols)

    def link_into(self, unit: Module, shared: bool) -> Module:
        """The unit with private copies of the hooks. If `shared`, units share their variables."""
        if not self._paths:
            return unit
        hooks = Module.parse(llvm.link(str(module) for module in self.load()))
        wanted = {
            function.name
            for function in hooks.definitions
            if function.name in unit.functions and unit.functions[function.name].is_declaration
        }
        for name in wanted:
            _check_signature(unit.functions[name], hooks.functions[name])
        # An earlier point may have brought some of their variables already.
        again = {name: unit.globals[name].linkage for name in self._variables & unit.globals.keys()}
        _prepare(hooks, wanted, shared)
        self._variables |= {name for name, each in hooks.globals.items() if not each.constant}
        for name in again:
            hooks.globals[name].initializer = None
            hooks.globals[name].linkage = unit.globals[name].linkage = "external"
        hooks.properties = unit.properties
        linked = Module.parse(llvm.link([str(unit), str(hooks)]))
        for name, linkage in again.items():
            linked.globals[name].linkage = linkage
        for name in wanted:
            linked.functions[name].linkage = "internal"
        return linked

    def load(self) -> Iterable[Module]:
        """Each file as a module, read and compiled once."""
        for path in self._paths:
            if path not in self._modules:
                try:
                    self._modules[path] = self._load(path)
                except OSError as error:
                    raise NvshimError(f"link-ir: cannot read {path}: {error.strerror}") from error
                except NvshimError as error:
                    raise NvshimError(f"link-ir: {error}") from error
        return self._modules.values()

    def _load(self, path: Path) -> Module:
        reads.record(path)
        data = path.read_bytes()
        if path.suffix not in (".cu", ".ll", ".bc"):
            raise NvshimError(f"{path}: hooks must be in a .cu, .ll or .bc file")
        text = self._compile_cuda(path) if path.suffix == ".cu" else files.read(data, path)
        return _bare(text)


def _bare(text: str) -> Module:
    module = Module.parse(text)
    module.properties = {}
    strip_debug_info(module)  # so that inlined hooks take the line of the code they watch
    module.metadata.texts.pop("!llvm.module.flags", None)
    return module


def _check_signature(declared: Function, defined: Function) -> None:
    def signature(function: Function) -> str:
        return f"{function.result} ({', '.join(p.type.text for p in function.parameters)})"

    if signature(declared) != signature(defined):
        raise NvshimError(
            f"the hook {defined.name} is {signature(defined)}, but is called as "
            f"{signature(declared)}"
        )


def _prepare(hooks: Module, wanted: set[str], shared: bool) -> None:
    mark = hooks.metadata.add(INSERTED)
    for function in hooks.definitions:
        function.linkage = "external" if function.name in wanted else "internal"
        function.qualifiers, function.placement = [], ""
        function.attributes.discard("target-cpu", "target-features", "optnone")
        if "noinline" not in function.attributes:
            function.attributes.add("alwaysinline")
        for instruction in function.instructions():  # hides them from passes at a later link
            instruction.attach("annotation", mark)
    hooks.globals.pop("llvm.compiler.used", None)
    hooks.globals.pop("llvm.used", None)
    for variable in hooks.globals.values():
        if not variable.is_declaration and not variable.is_private:
            variable.linkage = "weak" if shared else "internal"
            variable.qualifiers = []

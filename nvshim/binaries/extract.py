"""Recovers the device IR of a file: its embedded bitcode, or else its PTX, lifted."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from nvshim.config.unit import CodeOptions
from nvshim.formats import container, fatbin, ptx
from nvshim.formats.arch import Arch
from nvshim.formats.binary import reading, text
from nvshim.formats.container import DeviceCode
from nvshim.formats.cubin import Cubin
from nvshim.formats.fatbin import Entry
from nvshim.frontend import semantics
from nvshim.frontend.lifter import lift
from nvshim.ir import llvm
from nvshim.ir.model import Global, Module
from nvshim.link import merge
from nvshim.support.demangle import demangle
from nvshim.support.errors import NvshimError, Unsupported, report

_DEVICE_RUNTIME = "_cuda_device_runtime_cu_"  # part of cudadevrt's module id, and so of its kernels
_NAMES_SHOWN = 3


def extract(path: Path, wanted: Arch | None) -> str:
    """All of the file's units for one architecture, the latest by default, as one module."""
    found = [(p.name, code) for p in container.read_known(path) for code in p.code or ()]
    found = [(name, code) for name, code in found if not _is_device_runtime(name, code)]
    arch = _choose(path, [code for _, code in found], wanted)
    merger, taken = merge.Merger(), set[str]()
    for name, code in found:
        with reading(name):
            ir = _unit_ir(name, code, arch)
        if ir is not None:
            merger.add(name, _without_clashes(ir, code.relocatable, taken))
    module = merger.merged()
    _report_missing(found, arch, module)
    return str(module)


def _is_device_runtime(name: str, code: DeviceCode) -> bool:
    sources = [entry for entry in code.fatbin.entries if entry.kind == fatbin.PTX]
    if code.ir or not code.relocatable or not sources:
        return False
    with reading(name):
        return _DEVICE_RUNTIME.encode() in sources[0].code()


def _archs(code: DeviceCode) -> Iterator[Arch]:
    yield from (entry.arch for entry in code.fatbin.entries if entry.kind == fatbin.PTX)
    for ir in code.ir:
        yield from map(Arch.parse, filter(None, (ir.options.arch, ir.options.ptxas_arch)))


def _choose(path: Path, codes: Sequence[DeviceCode], wanted: Arch | None) -> Arch:
    available = sorted({arch for code in codes for arch in _archs(code)})
    listed = ", ".join(map(str, available))
    if not codes:
        raise NvshimError(f"{path} has no device code")
    if not available:
        raise NvshimError(
            f"{path} holds neither IR nor PTX; build it with embed-ir, or with code=compute_NN"
        )
    if wanted and wanted not in available:
        raise NvshimError(f"{path} has no IR or PTX for {wanted}, only for {listed}")
    if not wanted and len(available) > 1:
        report("note", f"extracting {available[-1]}; --arch chooses among {listed}")
    return wanted or available[-1]


def _unit_ir(name: str, code: DeviceCode, target: Arch) -> str | None:
    by_arch = {Arch.parse(ir.options.arch): ir for ir in code.ir}
    best = max((arch for arch in by_arch if arch.compiles_for(target)), default=None)
    source = code.fatbin.best(fatbin.PTX, target)
    if best and (source is None or best >= source.arch):
        return llvm.from_bitcode(by_arch[best].bitcode)
    return _lifted(name, source, code.relocatable) if source else None


def _lifted(name: str, entry: Entry, relocatable: bool) -> str:
    module = ptx.parse(text(entry.code()), f"{name}: PTX for {entry.arch}")
    options = CodeOptions(module.target, relocatable=relocatable)
    try:
        return semantics.of_lifted(lift(module, options, keep_lines=True), module, options)
    except Unsupported as reason:
        raise NvshimError(f"{name}: cannot lift its PTX for {entry.arch}: {reason}") from None


def _without_clashes(ir: str, relocatable: bool, taken: set[str]) -> str:
    """Units that were never linked together may define the same name. Later ones get `$2` on."""
    module, renamed = Module.parse(ir), {}
    for symbol in merge.symbols(module):
        private_copy = not relocatable and isinstance(symbol, Global) and not symbol.is_declaration
        if merge.is_strong(symbol) or private_copy:
            name, number = symbol.name, 1
            while name in taken:
                number += 1
                name = renamed[symbol.name] = f"{symbol.name}${number}"
            taken.add(name)
    if not renamed:
        return ir
    module.rename(renamed)
    return str(module)


def _report_missing(found: Sequence[tuple[str, DeviceCode]], arch: Arch, module: Module) -> None:
    missing = set()
    for name, code in found:
        cubins = [entry for entry in code.fatbin.entries if entry.kind == fatbin.CUBIN]
        if cubins and not any(source.compiles_for(arch) for source in _archs(code)):
            with reading(name):
                missing |= {kernel.symbol for kernel in Cubin(cubins[-1].code()).kernels}
    names = sorted(
        demangle(s) for s in missing - module.functions.keys() if _DEVICE_RUNTIME not in s
    )
    if names:
        more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
        shown = "; ".join(names[:_NAMES_SHOWN])
        report("warning", f"left out, having neither IR nor PTX for {arch}: {shown}{more}")

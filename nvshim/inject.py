"""Replaces the device code of an object, keeping what its host code relies on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nvshim import embed
from nvshim.assemble import assemble, newest_ptx_version
from nvshim.demangle import demangle
from nvshim.errors import NvshimError, report
from nvshim.formats import container, elf, fatbin, ptx
from nvshim.formats.arch import Arch
from nvshim.formats.atomic import write_atomically
from nvshim.formats.binary import Bytes, raw, reading, text
from nvshim.formats.container import DeviceCode, Part
from nvshim.formats.cubin import Cubin
from nvshim.formats.elf import Elf
from nvshim.formats.fatbin import Entry, Style
from nvshim.formats.ir_section import UnitIr
from nvshim.ir import codegen, llvm
from nvshim.unit import CodeOptions


@dataclass(frozen=True)
class Injection:
    host_object: Path
    file: Path
    output: Path
    arch: Arch | None  # replace only this architecture's code
    ptxas: Path
    scratch: Path


def inject(job: Injection) -> None:
    part, code = _only_unit(job.host_object)
    old = [entry for entry in code.fatbin.entries if job.arch in (None, entry.arch)]
    if not old:
        listed = ", ".join(sorted({str(entry.arch) for entry in code.fatbin.entries}))
        raise NvshimError(f"{part.name} has no code for {job.arch}, only for {listed}")
    replacer = _Replacer(job, part, code)
    entries: list[Bytes] = [entry.stored for entry in code.fatbin.entries if entry not in old]
    archs = list(dict.fromkeys(entry.arch for entry in old))
    for arch in archs:
        entries += replacer.replace(arch, [entry for entry in old if entry.arch == arch])
    if not replacer.replaced_any:
        raise NvshimError(f"{job.file} suits none of the code in {part.name}")
    ir = [unit for unit in code.ir if job.arch and not _is_for(unit, job.arch)]
    data = embed.with_fatbin(bytes(part.data), fatbin.write(entries), ir)
    write_atomically(job.output, data)


def _is_for(unit: UnitIr, arch: Arch) -> bool:
    return str(arch) in (unit.options.arch, unit.options.ptxas_arch)


def _only_unit(path: Path) -> tuple[Part, DeviceCode]:
    parts = container.read_known(path)
    part = parts[0] if len(parts) == 1 and parts[0].member is None else None
    header = Elf(part.data).header if part and elf.is_elf(part.data) else None
    if not part or not header or header.type != elf.ET_REL or header.machine == elf.EM_CUDA:
        raise NvshimError(f"{path} is not a host object; inject into the .o file, then link again")
    if not part.code or len(part.code) > 1:
        raise NvshimError(
            f"{path} has {len(part.code or ())} fatbins, and inject needs exactly one"
        )
    return part, part.code[0]


class _Replacer:
    def __init__(self, job: Injection, part: Part, code: DeviceCode) -> None:
        self.job, self.part, self.code = job, part, code
        self.content = bytes(container.load(job.file))
        self.replaced_any = False
        sources = [entry for entry in code.fatbin.entries if entry.kind == fatbin.PTX]
        self.ptx_style = sources[0].style if sources else None

    def replace(self, arch: Arch, old: Sequence[Entry]) -> list[bytes]:
        """The new entries for one architecture, after checking them against the old."""
        kinds = {entry.kind: entry for entry in old}
        is_cubin = self.job.file.suffix == ".cubin"
        if is_cubin and fatbin.PTX in kinds:
            report("note", f"dropping the PTX for {arch}, which no longer matches the cubin")
            if kinds.keys() == {fatbin.PTX} and self._cubin().arch.sm != arch.sm:
                return []
        source = None if is_cubin else self._ptx(arch)
        cubin = self._given_cubin(arch) if source is None else self._assemble(source, arch)
        self._compare(Cubin(self._old_cubin(kinds, arch)), Cubin(cubin))
        self.replaced_any = True
        entries = []
        if is_cubin or kinds.keys() - {fatbin.PTX}:
            style = kinds[fatbin.CUBIN].style if fatbin.CUBIN in kinds else Style()
            label = max(arch, Cubin(cubin).arch)
            entries.append(fatbin.cubin_entry(cubin, label, style))
        if source and fatbin.PTX in kinds:
            entries.append(fatbin.ptx_entry(source, arch, kinds[fatbin.PTX].style))
        return entries

    def _cubin(self) -> Cubin:
        with reading(self.job.file):
            return Cubin(self.content)

    def _given_cubin(self, arch: Arch) -> bytes:
        cubin = self._cubin()
        if cubin.arch.sm != arch.sm:
            raise self._wrong_arch(cubin.arch, arch)
        if cubin.relocatable != self.code.relocatable:
            how = "with" if self.code.relocatable else "without"
            raise NvshimError(f"{self.part.name} needs a cubin compiled {how} -rdc=true")
        return self.content

    def _wrong_arch(self, given: Arch, needed: Arch) -> NvshimError:
        return NvshimError(
            f"{self.job.file} is for {given}, and cannot replace the {needed} code in"
            f" {self.part.name}; --arch replaces the code of one architecture alone"
        )

    def _ptx(self, arch: Arch) -> bytes:
        if self.job.file.suffix == ".ptx":
            target = Arch.parse(ptx.parse(text(self.content), str(self.job.file)).target)
            if not target.compiles_for(arch):
                raise self._wrong_arch(target, arch)
            return self.content
        known = next((unit for unit in self.code.ir if _is_for(unit, arch)), None)
        options = known.options if known else CodeOptions("", relocatable=self.code.relocatable)
        # With fmad off, only the IR's own `contract` flags let operations be fused.
        options = replace(options, arch=str(arch), fmad=False)
        try:
            ir = text(self.content)
            if self.job.file.suffix == ".bc":
                ir = llvm.from_bitcode(self.content)
            return raw(codegen.emit_ptx(ir, options, self._ptx_version()))
        except NvshimError as error:
            raise NvshimError(f"{self.job.file}: {error}") from None

    def _ptx_version(self) -> tuple[int, int]:
        versions = [unit.ptx_version for unit in self.code.ir]
        versions += [e.version for e in self.code.fatbin.entries if e.kind == fatbin.PTX]
        return max(versions) if versions else newest_ptx_version(self.job.ptxas)

    def _assemble(self, source: bytes, arch: Arch) -> bytes:
        """With the options that the object's own PTX was assembled with, where it says."""
        options = [unit.options.ptxas_options for unit in self.code.ir if _is_for(unit, arch)]
        words = (
            self.ptx_style.ptxas_options.split() if self.ptx_style else [*next(iter(options), ())]
        )
        if self.code.relocatable and not {"--compile-only", "-ewp"} & {*words}:
            words.append("--compile-only")
        path = self.job.scratch / f"{self.job.file.stem}.ptx"
        path.write_bytes(source)
        return assemble(self.job.ptxas, path, arch, words, path.with_suffix(".cubin"))

    def _old_cubin(self, kinds: dict[int, Entry], arch: Arch) -> bytes:
        with reading(self.part.name):
            if fatbin.CUBIN in kinds:
                return kinds[fatbin.CUBIN].code()
            if source := self.code.fatbin.best(fatbin.PTX, arch):
                return self._assemble(source.code(), arch)
        raise NvshimError(
            f"{self.part.name} has no PTX or cubin for {arch} to compare kernels with"
        )

    def _compare(self, old: Cubin, new: Cubin) -> None:
        if faults := [*_kernel_faults(old, new), *_variable_faults(old, new, self.part)]:
            heading = f"{self.job.file} does not fit the host code of {self.part.name}:"
            raise NvshimError("\n  ".join([heading, *faults]))


def _kernel_faults(old: Cubin, new: Cubin) -> Iterator[str]:
    before, after = ({k.symbol: list(k.parameters) for k in cubin.kernels} for cubin in (old, new))
    for symbol in sorted(before.keys() | after.keys()):
        kernel = f"kernel {demangle(symbol)}"
        if symbol not in after:
            yield f"{kernel} is missing"
        elif symbol not in before:
            yield f"{kernel} is not in the object"
        elif before[symbol] != after[symbol]:
            yield f"{kernel} has parameters (offset, size) {after[symbol]}, not {before[symbol]}"


def _variable_faults(old: Cubin, new: Cubin, part: Part) -> Iterator[str]:
    """The host registers a variable by its name, which is then among the object's strings."""
    host = Elf(part.data)
    strings = b"".join(host.contents(s) for s in host.sections if s.name.startswith(".rodata"))
    registered, sizes = set(map(text, strings.split(b"\0"))), new.variables
    for name, size in old.variables.items():
        if name in registered and name not in sizes:
            yield f"variable {demangle(name)} is missing"
        elif name in registered and sizes[name] != size:
            yield f"variable {demangle(name)} has {sizes[name]} bytes, not {size}"

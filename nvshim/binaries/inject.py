"""Replaces the device code of an object, keeping what its host code relies on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nvshim.binaries import embed
from nvshim.config.unit import CodeOptions
from nvshim.device.assemble import assemble, newest_ptx_version
from nvshim.formats import container, elf, fatbin, ptx
from nvshim.formats.arch import Arch
from nvshim.formats.binary import raw, reading, text
from nvshim.formats.container import DeviceCode, Part
from nvshim.formats.cubin import Cubin
from nvshim.formats.elf import Elf
from nvshim.formats.fatbin import Entry
from nvshim.formats.ir_section import UnitIr
from nvshim.ir import files
from nvshim.pipeline import optimize
from nvshim.support.atomic import write_atomically
from nvshim.support.demangle import demangle
from nvshim.support.errors import NvshimError, report


@dataclass(frozen=True)
class Injection:
    host_object: Path
    file: Path
    output: Path
    arch: Arch | None  # replace only this architecture's code
    ptxas: Path
    scratch: Path
    optimize: bool = False  # IR gets the late rewrites of an ordinary compile


def inject(job: Injection) -> None:
    part, code = _only_unit(job.host_object)
    old = [entry for entry in code.fatbin.entries if job.arch in (None, entry.arch)]
    if not old:
        listed = ", ".join(sorted({str(entry.arch) for entry in code.fatbin.entries}))
        raise NvshimError(f"{part.name} has no code for {job.arch}, only for {listed}")
    replacer = _Replacer(job, part, code, bytes(container.load(job.file)))
    new = replacer.from_cubin(old) if job.file.suffix == ".cubin" else replacer.from_source(old)
    kept = [entry.stored for entry in code.fatbin.entries if entry not in old]
    ir = [unit for unit in code.ir if job.arch and not _is_for(unit, job.arch)]
    data = embed.with_fatbin(bytes(part.data), fatbin.write([*kept, *new]), ir)
    write_atomically(job.output, data)


def _is_for(unit: UnitIr, arch: Arch) -> bool:
    return str(arch) in (unit.options.arch, unit.options.ptxas_arch)


def _only_unit(path: Path) -> tuple[Part, DeviceCode]:
    parts = container.read_known(path)
    part = parts[0] if len(parts) == 1 and parts[0].member is None else None
    file = Elf(part.data) if part and elf.is_elf(part.data) else None
    if not part or not file or not file.is_relocatable or file.is_cubin:
        raise NvshimError(f"{path} is not a host object; inject into the .o file, then link again")
    if not part.code or len(part.code) > 1:
        raise NvshimError(
            f"{path} has {len(part.code or ())} fatbins, and inject needs exactly one"
        )
    return part, part.code[0]


@dataclass(frozen=True)
class _Replacer:
    """Makes the entries that take the place of old ones, and checks them against those."""

    job: Injection
    part: Part
    code: DeviceCode
    content: bytes

    def from_cubin(self, old: Sequence[Entry]) -> Iterator[bytes]:
        with reading(self.job.file):
            cubin = Cubin(self.content)
            arch = cubin.arch
        replaced = [entry for entry in old if entry.kind != fatbin.PTX] or old
        for entry in replaced:
            if entry.arch.sm != arch.sm:
                raise self._wrong_arch(arch, entry.arch)
        if cubin.relocatable != self.code.relocatable:
            how = "with" if self.code.relocatable else "without"
            raise NvshimError(f"{self.part.name} needs a cubin compiled {how} -rdc=true")
        arch = max(arch, *(entry.arch for entry in replaced))
        self._check(self.content, arch)
        if any(entry.kind == fatbin.PTX for entry in old):
            report("note", "dropping the PTX, which no longer matches the cubin")
        yield fatbin.cubin_entry(self.content, arch, replaced[0].style)

    def from_source(self, old: Sequence[Entry]) -> Iterator[bytes]:
        for arch in dict.fromkeys(entry.arch for entry in old):
            source = self._ptx(arch)
            cubin = self._assemble(source, arch)
            self._check(cubin, arch)
            # NVIDIA's LTO-IR gives way to a cubin.
            styles = {entry.kind == fatbin.PTX: entry.style for entry in old if entry.arch == arch}
            for is_ptx, style in styles.items():
                if is_ptx:
                    yield fatbin.ptx_entry(source, arch, style)
                else:
                    yield fatbin.cubin_entry(cubin, arch, style)

    def _wrong_arch(self, given: Arch, needed: Arch) -> NvshimError:
        return NvshimError(
            f"{self.job.file} is for {given}, and cannot replace the {needed} code in"
            f" {self.part.name}; --arch replaces the code of one architecture alone"
        )

    def _options(self, arch: Arch) -> CodeOptions:
        """How the old code was compiled, as far as the object says."""
        for unit in self.code.ir:
            if _is_for(unit, arch):
                return unit.options
        sources = [entry for entry in self.code.fatbin.entries if entry.kind == fatbin.PTX]
        words = tuple(sources[0].style.ptxas_options.split()) if sources else ()
        return CodeOptions(str(arch), relocatable=self.code.relocatable, ptxas_options=words)

    def _ptx(self, arch: Arch) -> bytes:
        file = self.job.file
        if file.suffix == ".ptx":
            target = Arch.parse(ptx.parse(text(self.content), str(file)).target)
            if not target.compiles_for(arch):
                raise self._wrong_arch(target, arch)
            return self.content
        # With fmad off, only the IR's own `contract` flags let operations be fused.
        options = replace(self._options(arch), arch=str(arch), fmad=False)
        version = newest_ptx_version(self.job.ptxas)
        ir = files.read(self.content, file)
        try:
            return raw(optimize.emit_ptx(ir, options, version, rewrite=self.job.optimize))
        except NvshimError as error:
            raise NvshimError(f"{file}: {error}") from None

    def _assemble(self, source: bytes, arch: Arch) -> bytes:
        words = [*self._options(arch).ptxas_options]
        if self.code.relocatable and not {"--compile-only", "-ewp"} & {*words}:
            words.append("--compile-only")
        path = self.job.scratch / f"{self.job.file.stem}.ptx"
        path.write_bytes(source)
        return assemble(self.job.ptxas, path, arch, words, path.with_suffix(".cubin"))

    def _old_cubin(self, arch: Arch) -> Cubin:
        with reading(self.part.name):
            if cubin := self.code.fatbin.best(fatbin.CUBIN, arch):
                return Cubin(cubin.code())
            if source := self.code.fatbin.best(fatbin.PTX, arch):
                return Cubin(self._assemble(source.code(), arch))
        raise NvshimError(f"{self.part.name} has no PTX or cubin for {arch} to compare with")

    def _check(self, cubin: bytes, arch: Arch) -> None:
        old, new = self._old_cubin(arch), Cubin(cubin)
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

"""Sorts the inputs of a device link into units to merge and code that stays as it is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nvshim.config.unit import CodeOptions
from nvshim.formats import archive, elf, fatbin, ptx
from nvshim.formats.arch import Arch
from nvshim.formats.binary import raw, reading, text
from nvshim.formats.container import DeviceCode, Part
from nvshim.formats.cubin import Cubin
from nvshim.formats.elf import Elf
from nvshim.formats.fatbin import Fatbin, Linkage
from nvshim.formats.ir_section import UnitIr
from nvshim.support.errors import report

_HOST_LTO = b".gnu.lto_.asm"
# A device link's object lists here, as "def ID", the units that it has linked. A unit lists its ID.
_MODULE_IDS = "__nv_module_id"
_LINKED_PREFIX = b"def "
# ptxas options that name the input's form or choose messages, and leave the code alone.
_NEUTRAL_PTXAS_OPTIONS = {
    *("-m64", "-c", "--compile-only", "-lineinfo", "--generate-line-info"),
    *("-v", "--verbose", "-w", "--disable-warnings"),
}


@dataclass(frozen=True, eq=False)
class LinkUnit:
    part: Part
    code: DeviceCode
    ir: UnitIr


@dataclass(frozen=True)
class Inputs:
    units: list[LinkUnit]  # to merge
    left_out: list[LinkUnit]  # compiled with -dlto too, but unlike the others
    outside_symbols: frozenset[str] | None  # all that the other code mentions; None if unknown
    needs_nvidia_lto: bool


def sort(parts: Sequence[Part], target: Arch) -> Inputs:
    ids = list(map(_module_ids, parts))
    linked = {name for names in ids for name in names if name[:4] == _LINKED_PREFIX}
    candidates = [
        LinkUnit(part, code, ir)
        for part, names in zip(parts, ids, strict=True)
        if not any(_LINKED_PREFIX + name in linked for name in names)
        for code in _relocatable_code(part)
        if (ir := _link_time_ir(code, target))
    ]
    units = _largest_alike_group(candidates)
    merged = {id(unit.code) for unit in units}
    others = [(p, c.fatbin) for p in parts for c in _relocatable_code(p) if id(c) not in merged]
    hidden = any(_hides_device_code(part) for part in parts)
    symbols: set[str] | None = None if hidden else set()
    for part, other in others if units else ():
        with reading(part.name):
            found = _symbols(other, target)
        if symbols is None or found is None:
            symbols = None
            break
        symbols |= found
    return Inputs(
        units,
        [unit for unit in candidates if id(unit.code) not in merged],
        None if symbols is None else frozenset(symbols),
        hidden or any(_has_only_nvidia_ir(other, target) for _, other in others),
    )


def _module_ids(part: Part) -> list[bytes]:
    if not part.code or not elf.is_elf(part.data):
        return []
    return list(filter(None, bytes(Elf(part.data).contents_of(_MODULE_IDS)).split(b"\0")))


def _relocatable_code(part: Part) -> Iterator[DeviceCode]:
    if part.code and fatbin.is_fatbin(part.data):
        yield from part.code
    elif part.code and Elf(part.data).is_relocatable:  # nvlink skips shared libraries
        yield from (code for code in part.code if code.relocatable)


def _hides_device_code(part: Part) -> bool:
    """Whether nvlink may find code where nvshim sees none: PTX, LTO-IR, or a host -flto object."""
    if part.code is None:
        return (
            part.path.suffix in (".ptx", ".ltoir")
            or archive.is_archive(part.data)
            or raw(Linkage.RELOCATABLE.section) in bytes(part.data)
        )
    if part.code or not elf.is_elf(part.data):
        return False
    return _HOST_LTO in bytes(part.data) and _HOST_LTO in Elf(part.data).section_names


def _link_time_ir(code: DeviceCode, target: Arch) -> UnitIr | None:
    """The unit's best IR for the target, unless it has ordinary code that suits it better."""
    suitable = [
        ir for ir in code.ir if ir.link_time and Arch.parse(ir.options.arch).compiles_for(target)
    ]
    best = max(suitable, key=lambda ir: Arch.parse(ir.options.arch), default=None)
    if best is None:
        return None
    covered = Arch.parse(best.options.ptxas_arch or best.options.arch).sm
    better = (e for e in code.fatbin.entries if e.suits(target) and e.arch.sm > covered)
    return None if any(better) else best


def shared_options(options: CodeOptions) -> CodeOptions:
    """The options that hold for a whole module, so that merged units must agree on them."""
    return replace(
        options,
        arch="",
        ptxas_arch=None,
        line_info=False,
        restrict=False,
        fast_compile="0",
        ptxas_options=tuple(o for o in options.ptxas_options if o not in _NEUTRAL_PTXAS_OPTIONS),
    )


def _traits(ir: UnitIr) -> tuple[tuple[str, object], ...]:
    # The front ends agree on the call ABI of PTX but give one function different types in IR.
    return (("frontend", ir.frontend), *vars(shared_options(ir.options)).items())


def _largest_alike_group(units: list[LinkUnit]) -> list[LinkUnit]:
    if not units:
        return []
    traits = {unit: _traits(unit.ir) for unit in units}
    common = Counter(traits.values()).most_common(1)[0][0]
    for unit in units:
        if differing := [name for name, value in traits[unit] if (name, value) not in common]:
            report(
                "note",
                f"{unit.part.name} is linked as ordinary relocatable code:"
                f" it differs from the other units in {', '.join(differing)}",
            )
    return [unit for unit in units if traits[unit] == common]


def _has_only_nvidia_ir(code: Fatbin, target: Arch) -> bool:
    return bool(code.best(fatbin.LTO_IR, target) and not code.best(fatbin.CUBIN, target))


def _symbols(code: Fatbin, target: Arch) -> set[str] | None:
    if entry := code.best(fatbin.CUBIN, target):
        symbols = Cubin(entry.code()).file.symbols
        return {symbol.name for symbol in symbols if symbol.binding != "STB_LOCAL"}
    if code.best(fatbin.LTO_IR, target):
        return None
    if entry := code.best(fatbin.PTX, target):
        module = ptx.parse(text(entry.code()))
        return {*module.functions, *module.variables}
    return set()

"""What a cubin says about its kernels and symbols. The tests check it against cuobjdump."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from struct import Struct

from nvshim.formats.arch import Arch
from nvshim.formats.binary import Bytes, FormatError, piece, unpack
from nvshim.formats.elf import Elf, Symbol

_ENTRY_FLAG = 0x10  # in a symbol's st_other: a kernel
_ATTRIBUTE = Struct("<BBH")  # format, kind, and a value or the size of one
_SIZED = 4  # the format whose value follows
_OF_SYMBOL = Struct("<II")  # symbol number, value
_PARAMETER = Struct("<IHHI")  # unused, ordinal, offset, size and more

_CALL = Struct("<ii")  # symbol numbers of caller and callee, or 0 and the mark of a list
_DIRECT_CALLS = -1

_FRAME_SIZE, _STACK_SIZE, _REGISTERS = 0x11, 0x12, 0x2F
_PARAMETER_INFO, _LARGE_PARAMETER_INFO = 0x17, 0x45
_ARCH_SPECIFIC = 0x09  # in .nv.compat
_UNKNOWN = 0xFFFFFFFF


@dataclass(frozen=True)
class Kernel:
    symbol: str
    registers: int | None
    stack: int | None  # None with recursion, which leaves it unbounded
    shared: int
    parameters: tuple[tuple[int, int], ...]  # offset and size


@dataclass(frozen=True)
class Function:
    """Of relocatable code: its own needs, to which nvlink adds its callees'."""

    registers: int
    frame: int
    callees: tuple[str, ...]  # those that the same cubin defines


class Cubin:
    def __init__(self, data: Bytes) -> None:
        self.file = Elf(data)
        if not self.file.is_cubin:
            raise FormatError("not a cubin")

    @property
    def relocatable(self) -> bool:
        return self.file.is_relocatable

    @property
    def arch(self) -> Arch:
        flags = self.file.header["e_flags"]
        if self.file.abi_version < 8:  # 7 before sm_100 and CUDA 13
            return Arch.of(flags & 0xFF, "a" if flags & 0x800 else "")
        compat = dict(self._attributes(".nv.compat"))
        specific = flags & 0x8 or any(compat.get(_ARCH_SPECIFIC, b""))
        return Arch.of(flags >> 8 & 0xFF, "a" if specific else "")

    @property
    def variables(self) -> dict[str, int]:
        """The size of each defined variable."""
        return {
            symbol.name: symbol.size
            for symbol in self.file.symbols
            if symbol.defined and symbol.type not in ("STT_FUNC", "STT_SECTION")
        }

    @property
    def functions(self) -> dict[str, Function]:
        facts, callees, listed = self._facts(), defaultdict(list), 0
        names = {
            number: symbol.name
            for number, symbol in enumerate(self.file.symbols)
            if symbol.type == "STT_FUNC" and symbol.defined
        }
        calls = self.file.contents_of(".nv.callgraph")
        for offset in range(0, len(calls), _CALL.size):
            caller, callee = unpack(_CALL, calls, offset, "the call graph")
            if callee < 0:
                listed = callee
            elif listed == _DIRECT_CALLS and callee in names:
                callees[caller].append(names[callee])
        return {
            name: Function(
                facts.get((number, _REGISTERS), 0),
                facts.get((number, _FRAME_SIZE), 0),
                tuple(callees[number]),
            )
            for number, name in names.items()
        }

    def _facts(self) -> dict[tuple[int, int], int]:
        """By symbol number and kind."""
        facts = {}
        for kind, value in self._attributes(".nv.info"):
            if kind in (_FRAME_SIZE, _STACK_SIZE, _REGISTERS):
                number, amount = unpack(_OF_SYMBOL, value, 0, "a kernel's attribute")
                facts[number, kind] = amount
        return facts

    @property
    def kernels(self) -> list[Kernel]:
        facts = self._facts()
        return [
            self._kernel(
                symbol,
                facts.get((number, _REGISTERS)),
                facts.get((number, _STACK_SIZE), facts.get((number, _FRAME_SIZE), 0)),
            )
            for number, symbol in enumerate(self.file.symbols)
            if symbol.type == "STT_FUNC" and symbol.other & _ENTRY_FLAG and symbol.defined
        ]

    def _kernel(self, symbol: Symbol, registers: int | None, stack: int) -> Kernel:
        parameters = []
        for kind, value in self._attributes(f".nv.info.{symbol.name}"):
            if kind in (_PARAMETER_INFO, _LARGE_PARAMETER_INFO):
                _, ordinal, offset, rest = unpack(_PARAMETER, value, 0, "a kernel's parameter")
                size = rest >> 18 if kind == _PARAMETER_INFO else rest & 0xFFFF
                parameters.append((ordinal, offset, size))
        shared = self.file.section(f".nv.shared.{symbol.name}")
        return Kernel(
            symbol.name,
            registers,
            None if stack == _UNKNOWN else stack,
            shared.header["sh_size"] if shared else 0,
            tuple((offset, size) for _, offset, size in sorted(parameters)),
        )

    def _attributes(self, section: str) -> Iterator[tuple[int, Bytes]]:
        data, offset = self.file.contents_of(section), 0
        while offset < len(data):
            format_, kind, value = unpack(_ATTRIBUTE, data, offset, section)
            offset += _ATTRIBUTE.size
            if format_ == _SIZED:
                yield kind, piece(data, offset, value, section)
                offset += value
            else:
                yield kind, value.to_bytes(2, "little")

"""What a kernel's IR says of the memory that it writes: through which pointers, and which types."""

import re
from collections import defaultdict
from contextlib import redirect_stderr
from dataclasses import dataclass, field
from enum import IntFlag
from functools import lru_cache
from io import StringIO
from math import gcd
from typing import NamedTuple

from nvshim.instrument.api import Access, AddressSpace, Function, Module, Type
from nvshim.instrument.tools.provenance import Provenance, Root
from nvshim.ir import llvm, syntax
from nvshim.replay.launch import Place
from nvshim.replay.units import Kernel, Unit
from nvshim.support.demangle import demangle, split_parameters


class Format(IntFlag):
    """As helpers.cu has them."""

    HALF = 1
    BFLOAT = 2
    FLOAT = 4
    DOUBLE = 8
    INTEGER = 16


_OF_TYPE = {
    "half": Format.HALF,
    "bfloat": Format.BFLOAT,
    "float": Format.FLOAT,
    "double": Format.DOUBLE,
}
_OF_PTX = {"f16": Format.HALF, "f16x2": Format.HALF, "bf16": Format.BFLOAT, "bf16x2": Format.BFLOAT}
_OF_PTX |= {"f32": Format.FLOAT, "f64": Format.DOUBLE}
_DECLARED = {
    r"__half2?|c10::Half": Format.HALF,
    r"__nv_bfloat162?|c10::BFloat16": Format.BFLOAT,
    r"float[1-4]?|[\w:]*complex<float>": Format.FLOAT,
    r"double[1-4]?\w*|[\w:]*complex<double>": Format.DOUBLE,
}
_GLOBAL = (AddressSpace.GENERIC, AddressSpace.GLOBAL)


_LONGEST_RECORD = 128  # bytes, of which helpers.cu has a bit for every four


class Field(NamedTuple):
    """Where a store may land, from its owner: at `offset` plus any multiple of `stride`."""

    stride: int
    offset: int
    size: int
    is_integer: bool


class Record(NamedTuple):
    """What repeats in a buffer."""

    size: int = 0
    integers: int = 0  # a bit for each word that only integers are stored to


@dataclass
class Stores:
    # By an argument's place, by a variable's symbol, and under None through any other pointer.
    formats: defaultdict[Place | str | None, Format] = field(
        default_factory=lambda: defaultdict(lambda: Format(0))
    )
    widths: dict[Place | str | None, int] = field(default_factory=dict)  # of the narrowest integer
    fields: dict[Place | str | None, list[Field]] = field(default_factory=dict)
    declared: dict[Place, Format] = field(default_factory=dict)
    pointers: list[Place] = field(default_factory=list)  # the parameters that are pointers
    names: list[str] = field(default_factory=list)  # of the parameters

    @property
    def are_direct(self) -> bool:
        return None not in self.formats

    def add(
        self, owner: Place | str | None, store: Access, narrow: Format, place: tuple[int, int]
    ) -> None:
        stored, size = (
            _format(store),
            store.size if isinstance(store.size, int) else _LONGEST_RECORD,
        )
        self.fields.setdefault(owner, []).append(
            Field(*place, size, stored | narrow is Format.INTEGER)
        )
        self.formats[owner] |= stored | narrow * (Format.INTEGER in stored)
        if stored is Format.INTEGER and store.opcode != "call":
            width = max(_stored_type(store).scalar.bits // 8, 1)
            self.widths[owner] = min(width, self.widths.get(owner, 8))

    def record(self, owners: list[Place | str]) -> Record:
        known = [self.fields[each] for each in owners if each in self.fields]
        if len(known) != 1 or not self.are_direct or not self.declared.keys().isdisjoint(owners):
            return Record()
        size = gcd(*(each.stride for each in known[0])) or _LONGEST_RECORD
        if size % 4 or size > _LONGEST_RECORD:
            return Record()
        words = [0, 0]
        for _, offset, length, is_integer in known[0]:
            for at in range(offset, offset + min(length, size)):
                words[is_integer] |= 1 << at % size // 4
        return Record(size, words[True] & ~words[False])

    def in_buffer(self, owners: list[Place | str]) -> Format:
        """What memory may hold that these arguments or variables lead to."""
        if declared := [self.declared[each] for each in owners if each in self.declared]:
            return declared[0]
        known: list[Place | str | None] = [each for each in owners if each in self.formats]
        found = Format(0)
        for each in known or [None]:
            found |= self.formats.get(each, Format(0))
        return found


@lru_cache(maxsize=16)
def module_of(unit: Unit) -> Module:
    return Module.parse(llvm.from_bitcode(unit.ir.bitcode), unit.ir.options.arch)


def stores_of(kernel: Kernel) -> Stores:
    found = Stores()
    # Halves are moved as integers, so only the kernel's types tell of them.
    name = demangle(kernel.symbol)
    narrow = Format(
        sum(f for pattern, f in _DECLARED.items() if f < Format.FLOAT and re.search(pattern, name))
    )
    pending, seen = [kernel.symbol], {kernel.symbol}
    functions = {
        f.symbol: (module_of(u), f) for u in reversed(kernel.units) for f in module_of(u).functions
    }
    with redirect_stderr(StringIO()):  # what `accesses` leaves out is reckoned with below
        for module, function in map(functions.__getitem__, pending):
            provenance, left_out = Provenance(module, function), len(module.left_out)
            for access in function.accesses():
                root = provenance.root(access.base[0])
                if (
                    access.kind != "load"
                    and access.address_space in _GLOBAL
                    and root.space in (None, *_GLOBAL)
                ):
                    found.add(
                        _owner(root, provenance, function),
                        access,
                        narrow,
                        _place(access, root, provenance),
                    )
            if len(module.left_out) > left_out and "cp." in kernel.text:
                found.formats[None] |= Format.INTEGER | Format.FLOAT | narrow
            called = {
                each.callee or "" for each in function.instructions() if each.opcode == "call"
            }
            pending += (new := called & functions.keys() - seen)
            seen |= new
    function = functions[kernel.symbol][1]
    for index, text in enumerate(syntax.split_list(split_parameters(name)[1])):
        pointee = re.sub(r" (?:const|volatile|restrict)\b", "", text).removesuffix("*")
        kinds = [
            f
            for pattern, f in _DECLARED.items()
            if text.count("*") == 1 and re.fullmatch(pattern, pointee)
        ]
        found.declared |= {Place(index, 0): kinds[0]} if kinds else {}
    pointers = [
        p.type.kind == "pointer" and not function.size_by_value(p) for p in function.parameters
    ]
    found.pointers = [Place(index, 0) for index, is_pointer in enumerate(pointers) if is_pointer]
    found.names = [
        p.text[1:] if kernel.unit.ir.frontend == "source" else "" for p in function.parameters
    ]
    return found


def _owner(root: Root, provenance: Provenance, function: Function) -> Place | str | None:
    if root.space is not None:
        return syntax.unquote(root.value.text[1:])
    if not provenance.is_argument(root):
        return None
    parameters, offset = [each.text for each in function.parameters], 0
    value = root.value
    while made := provenance.definitions.get(value.text):
        if made.opcode == "extractelement":
            offset += 8 * (made.operands[1].integer or 0)
        value, more = function.base_and_offset(made.operands[0])
        if made.opcode == "getelementptr":  # with fields, which base_and_offset does not follow
            return None
        offset += more
    # What a pass has inserted has no definition here, and looks like a parameter.
    return Place(parameters.index(value.text), offset) if value.text in parameters else None


def _place(access: Access, root: Root, provenance: Provenance) -> tuple[int, int]:
    """Its stride and offset."""
    (address, offset), stride = access.base, 0
    while address.text != root.value.text:
        made = provenance.definitions.get(address.text)
        if not made or made.opcode not in ("getelementptr", "addrspacecast"):
            return 1, 0
        constant, terms = made.terms if made.opcode == "getelementptr" else (0, [])
        address, offset = made.operands[0], offset + constant
        stride = gcd(stride, *(scale for _, scale in terms))
    return stride, offset


def _format(access: Access) -> Format:
    if access.opcode == "call":
        words = [word for name in (*access.ptx, access.callee or "") for word in name.split(".")]
        is_copy = (access.callee or "").startswith("llvm.mem")
        unknown = Format.INTEGER | Format.FLOAT | Format.DOUBLE if is_copy else Format.INTEGER
        return next((_OF_PTX[word] for word in reversed(words) if word in _OF_PTX), unknown)
    return _OF_TYPE.get(_stored_type(access).scalar.text, Format.INTEGER)


def _stored_type(access: Access) -> Type:
    return access.operands[access.opcode != "store"].type

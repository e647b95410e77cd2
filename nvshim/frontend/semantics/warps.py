"""Finds in nvcc's PTX the functions whose lanes may rely on running in step.

Where nvcc leaves no load that could see another lane's store, no working program needs one. That
is most kernels, and they get no marks.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from nvshim.analysis.lockstep import ANYWHERE, LaneAccess, exposed_loads
from nvshim.analysis.spaces import across_calls
from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.formats.ptx.listing import Listing
from nvshim.ir.model import Module
from nvshim.ir.types import AddressSpace
from nvshim.pipeline import distrust
from nvshim.transforms.utils.lockstep import Marker

_POINTS = ("bar.", "barrier.", "shfl.", "vote.", "membar.", "fence.")
_ENDS = ("bra", "brx", "ret", "exit")
_XORS = ("xor.b32", "xor.b64")  # such as `a[t ^ 1]`, which two lanes may update
_ADDRESS_STEPS = [
    f"{step}.{kind}64" for step in ("cvta.to.global", "ld.param", "mov", "add") for kind in "bsu"
]


class _Event(NamedTuple):
    """A plain access."""

    is_store: bool
    space: str  # empty for a generic one
    address: tuple[str, str]
    position: int


_Blocks = dict[str, list[_Event | None]]  # None stands for a synchronisation point


def keep_in_step(module: Module, reference: ptx.Module, options: CodeOptions) -> None:
    has_shared = any(each.address_space == AddressSpace.SHARED for each in module.globals.values())
    found: dict[AddressSpace, list[str]] = {AddressSpace.SHARED: [], AddressSpace.GLOBAL: []}
    for function in module.definitions:
        if twin := reference.functions.get(function.name):
            # An exported function may be handed another unit's shared memory.
            is_open = has_shared or not twin.is_kernel
            for space in _spaces_in_step(twin.text, is_open):
                found[space].append(function.name)
    # Under -Ofc, whether ptxas keeps the order depends on the very form of nvcc's addresses.
    for name in found[AddressSpace.SHARED] if options.fast_compile in ("min", "mid") else ():
        distrust.mark(module.functions[name], "lanes that may rely on running in step, under -Ofc")
    for space, names in found.items():
        if names:
            for function, spaces in across_calls(module, names):
                Marker(function, spaces, space).run(is_final=False)


def _spaces_in_step(text: str, generic_may_be_shared: bool) -> Iterator[AddressSpace]:
    listing = Listing(text)
    blocks, successors = _blocks(listing)

    def is_exposed(spaces: tuple[str, ...], read: Callable[[_Event], list[LaneAccess]]) -> bool:
        events: dict[str, list[LaneAccess | None]] = {label: [] for label in blocks}
        for label, block in blocks.items():
            for each in block:
                events[label] += [None] if each is None else read(each) * (each.space in spaces)
        return any(exposed_loads(events, successors))

    def in_shared(event: _Event) -> list[LaneAccess]:
        # A register may have changed since the store, so no address counts as the same.
        return [LaneAccess(event.is_store, ANYWHERE, str(event.position))]

    if is_exposed(("shared", "") if generic_may_be_shared else ("shared",), in_shared):
        yield AddressSpace.SHARED
    stores = [each for block in blocks.values() for each in block if each and each.is_store]
    if all(each.space == "shared" for each in stores):
        return
    stored = {each.address for each in stores}
    steps = [each for each in listing.scan(*_XORS, *_ADDRESS_STEPS) if each.opens_line]
    arrays = _arrays([each.operands for each in steps if each.opcode not in _XORS])
    revisited = set(_revisited(blocks, arrays))
    has_partners = any(each.opcode in _XORS for each in steps)

    def in_global(event: _Event) -> list[LaneAccess]:
        base = event.address[0]
        is_update = event.address in stored and arrays.get(base, base) not in revisited
        is_own_element = is_update and not (event.is_store or has_partners)
        return [] if is_own_element else [LaneAccess(event.is_store, arrays.get(base, base), base)]

    if is_exposed(("global", ""), in_global):
        yield AddressSpace.GLOBAL


def _revisited(blocks: _Blocks, arrays: dict[str, str]) -> Iterator[str]:
    """The arrays that are used at one place, at another, and at the first again."""
    seen, last = set[tuple[str, str]](), dict[str, _Event]()
    for event in (each for block in blocks.values() for each in block if each):
        before = last.get(array := arrays.get(event.address[0], event.address[0]), event)
        if event.address in seen and before.address[0] != event.address[0]:
            yield array
        seen.add(event.address)
        last[array] = event


@cache
def _plain_space(opcode: str) -> str | None:
    """Of a load or store with no word on ordering or caches."""
    operation, *words = opcode.replace("::cta", "").split(".")
    space = ".".join(each for each in words[:-1] if each not in ("v2", "v4", "v8"))
    return space if operation in ("ld", "st") and space in ("shared", "global", "") else None


def _blocks(listing: Listing) -> tuple[_Blocks, dict[str, list[str]]]:
    """The plain accesses and the synchronisation points of each block, and its successors."""
    label = ""
    blocks: _Blocks = {label: []}
    successors: dict[str, list[str]] = {label: []}
    tables = []
    for site in listing.scan("ld.", "st.", *_POINTS, *_ENDS):
        if (space := _plain_space(site.opcode)) is not None and (address := site.address)[0]:
            blocks[label].append(_Event(site.opcode.startswith("st"), space, address, site.start))
        elif site.opcode.startswith(_POINTS) and not site.guard:
            blocks[label].append(None)
        elif (operation := site.opcode.partition(".")[0]) in _ENDS or site.label:
            following = site.label or str(site.start)
            successors[label] += [site.arguments.strip()] * (operation == "bra")
            successors[label] += [following] * bool(site.label or site.guard)
            tables += [label] * (operation == "brx")
            label = following
            blocks.setdefault(label, [])
            successors.setdefault(label, [])
    for label in tables:
        successors[label] = list(blocks)
    return blocks, {
        label: [each for each in targets if each in blocks] for label, targets in successors.items()
    }


def _arrays(steps: list[list[str]]) -> dict[str, str]:
    """For each address register, the parameter or variable that it was computed from."""
    arrays: dict[str, str] = {}
    for result, first, *others in steps * 2:  # a loop's pointer may be set below its first use
        if result[0] == "%" and result not in arrays and first[0] not in "{-":
            origins = [arrays.get(first) if first[0] == "%" else first, *map(arrays.get, others)]
            if origin := next((each for each in origins if each and not each[0].isdigit()), None):
                arrays[result] = origin.strip("[]")
    return arrays

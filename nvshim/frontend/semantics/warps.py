"""Finds in nvcc's PTX the functions whose lanes may rely on running in step.

Where nvcc leaves no load that could see another lane's store, no working program needs one. That
is most kernels, and they get no marks.
"""

import re
from collections.abc import Callable, Iterator

from nvshim.analysis.lockstep import ANYWHERE, Access, exposed_loads
from nvshim.formats import ptx
from nvshim.ir.model import Module
from nvshim.ir.types import AddressSpace
from nvshim.transforms import lockstep

_STATEMENT = re.compile(
    r"(?:^|[{;])[ \t]*(?:(?P<label>[$\w]+):|(?P<guard>@\S+\s+)?(?:"
    r"(?P<kind>ld|st)(?P<space>\.shared|\.global|)(?:::cta)?(?:\.v\d)?\.[bsuf]\d+\s[^\[;]*"
    r"\[(?P<base>[%$\w]+)(?P<offset>[^\]]*)\]"
    r"|bra(?:\.uni)?\s+(?P<target>[$\w]+)|(?P<table>brx)\.|(?P<end>ret|exit)\b"
    r"|(?P<point>bar|barrier|shfl|vote|membar|fence)\.))",
    re.MULTILINE,
)
_XOR = re.compile(r"^\s*xor\.b(?:32|64)\s", re.MULTILINE)
_ADDRESS_STEP = re.compile(
    r"^\s*(?:cvta\.to\.global|ld\.param|mov|add)\.[bsu]64\s+(%\w+), "
    r"\[?([%$\w]+[^,;\]]*)(?:, (%\w+))?",
    re.MULTILINE,
)


def keep_in_step(module: Module, reference: ptx.Module) -> None:
    has_shared = any(each.address_space == AddressSpace.SHARED for each in module.globals.values())
    found: dict[AddressSpace, list[str]] = {AddressSpace.SHARED: [], AddressSpace.GLOBAL: []}
    for function in module.definitions:
        if twin := reference.functions.get(function.name):
            # An exported function may be handed another unit's shared memory.
            is_open = has_shared or not twin.is_kernel
            for space in _spaces_in_step(twin.text, is_open):
                found[space].append(function.name)
    for space, names in found.items():
        if names:
            lockstep.mark(module, names, space)


def _spaces_in_step(text: str, generic_may_be_shared: bool) -> Iterator[AddressSpace]:
    blocks, successors = _blocks(text)

    def is_exposed(spaces: tuple[str, ...], read: Callable[[re.Match[str]], list[Access]]) -> bool:
        events: dict[str, list[Access | None]] = {label: [] for label in blocks}
        for label, block in blocks.items():
            for each in block:
                events[label] += [None] if each["point"] else read(each) * (each["space"] in spaces)
        return any(exposed_loads(events, successors))

    def in_shared(found: re.Match[str]) -> list[Access]:
        # A register may have changed since the store, so no address counts as the same.
        return [Access(found["kind"] == "st", ANYWHERE, str(found.start()))]

    if is_exposed((".shared", "") if generic_may_be_shared else (".shared",), in_shared):
        yield AddressSpace.SHARED
    arrays = _arrays(text)
    accesses = (each for block in blocks.values() for each in block)
    stored = {each.group("base", "offset") for each in accesses if each["kind"] == "st"}

    has_partners = bool(_XOR.search(text))  # such as `a[t ^ 1]`, which two lanes may update

    def in_global(found: re.Match[str]) -> list[Access]:
        is_store, base = found["kind"] == "st", found["base"]
        is_own_element = not (is_store or has_partners) and found.group("base", "offset") in stored
        return [] if is_own_element else [Access(is_store, arrays.get(base, base), base)]

    if is_exposed((".global", ""), in_global):
        yield AddressSpace.GLOBAL


def _blocks(text: str) -> tuple[dict[str, list[re.Match[str]]], dict[str, list[str]]]:
    """The plain accesses and the synchronisation points of each block, and its successors."""
    label = ""
    blocks: dict[str, list[re.Match[str]]] = {label: []}
    successors: dict[str, list[str]] = {label: []}
    tables = []
    for found in _STATEMENT.finditer(text):
        if found["kind"] or found["point"]:
            blocks[label] += [] if found["point"] and found["guard"] else [found]
            continue
        following = found["label"] or str(found.start())
        falls_through = found["label"] or found["guard"]
        successors[label] += filter(None, (found["target"], falls_through and following))
        tables += [label] * bool(found["table"])
        label = following
        blocks.setdefault(label, [])
        successors.setdefault(label, [])
    for label in tables:
        successors[label] = list(blocks)
    return blocks, {
        label: [each for each in targets if each in blocks] for label, targets in successors.items()
    }


def _arrays(text: str) -> dict[str, str]:
    """For each address register, the parameter or variable that it was computed from."""
    arrays: dict[str, str] = {}
    steps = _ADDRESS_STEP.findall(text)
    for result, *sources in steps * 2:  # a loop's pointer may be set below its first use
        origins = [arrays.get(each) if each[0] == "%" else each for each in sources if each]
        if origin := next((each for each in origins if each and not each[0].isdigit()), None):
            arrays.setdefault(result, origin)
    return arrays

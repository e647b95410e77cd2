"""Has a miss in L2 fetch 256 bytes, where a warp asks for less and the rest is needed soon.

    ld.global.b32 %r1, [%rd1];    =>    ld.global.L2::256B.b32 %r1, [%rd1];

The address must depend on the thread and not on data. The rest is then wanted by the next rounds
of a loop that reads neighbours, or by the next block if blocks have three dimensions and so short
rows. On other loads the hint costs up to 30%.

Legal because it is a hint, which changes no result and cannot fault.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from nvshim.backend.peepholes import Remark, Wanted, permitted
from nvshim.config.unit import CodeOptions
from nvshim.formats.ptx.listing import Edit, Listing, Site, Span, registers
from nvshim.support.graph import reachable
from nvshim.toolkit.architectures import architecture

_HINT = "L2::256B"  # the longest that PTX has
_LANES = {"v2": 2, "v4": 4, "v8": 8}
_READS_DATA = ("ld.global", "ld.shared", "ld.local", "ld.b", "ld.v", "atom", "tex", "shfl")
_DATA = "data"


class _Load(NamedTuple):
    site: Site
    head: str  # of the opcode: the hint goes after it
    base: str
    offset: int
    size: int


def l2_hints(text: str, options: CodeOptions, wanted: Wanted, remark: Remark) -> str:
    if not architecture(options.sm).gains_from_prefetch:
        return text
    listing = Listing(text)
    edits = (edit for each in listing.functions if each.is_kernel for edit in _hints(listing, each))
    return listing.edited(permitted(listing, edits, wanted, remark, "loads that fetch 256 bytes"))


def _hints(listing: Listing, kernel: Span) -> Iterator[Edit]:
    # Inline PTX with a brace on a line of its own ends the search early.
    kernel = kernel._replace(end=listing.text.find("\n}\n", kernel.start, kernel.end + 1))
    loads = list(filter(None, map(_plain_load, listing.find("ld.global", within=kernel))))
    if not loads:
        return
    walking = _walking(listing, kernel, loads)
    if not walking and listing.text.find("%tid.z", kernel.start, kernel.end) < 0:
        return
    users = _users(listing, kernel)
    of_x, of_z, of_data = (
        set(reachable([source], users.__getitem__)) for source in ("%tid.x", "%tid.z", _DATA)
    )
    bases = ((of_z | walking) & of_x) - of_data
    for site, head, base, _, _ in loads:
        if base in bases:
            yield site, f"{head}.{_HINT}{site.opcode.removeprefix(head)}{site.gap}{site.arguments};"


def _plain_load(site: Site) -> _Load | None:
    """One with no word on ordering or caches, from a register plus a constant."""
    head = "ld.global.nc" if site.opcode.startswith("ld.global.nc.") else "ld.global"
    vector, _, kind = site.opcode[len(head) + 1 :].rpartition(".")
    base, rest = site.address
    offset = rest.removeprefix("+") or "0"
    if (vector and vector not in _LANES) or not (kind[1:] + offset.lstrip("-")).isdigit():
        return None
    size = _LANES.get(vector, 1) * int(kind[1:]) // 8
    return _Load(site, head, base, int(offset), size) if base.startswith("%") else None


def _walking(listing: Listing, kernel: Span, loads: list[_Load]) -> set[str]:
    """The addresses from which an iteration of a loop reads neighbouring elements."""
    starts = {(each.base, each.offset) for each in loads}
    if not any((each.base, each.offset + each.size) in starts for each in loads):
        return set()
    labels: dict[str, int] = {}
    loops = []
    for jump in listing.scan("bra", within=kernel):
        if jump.label:
            labels[jump.label] = jump.start
        elif jump.arguments in labels:
            loops.append(range(labels[jump.arguments], jump.start))
    loads = [each for each in loads if any(each.site.start in loop for loop in loops)]
    starts = {(each.base, each.offset) for each in loads}
    return {each.base for each in loads if (each.base, each.offset + each.size) in starts}


def _users(listing: Listing, kernel: Span) -> dict[str, list[str]]:
    """For each register, those that are computed from it by an instruction with one result."""
    users = defaultdict[str, list[str]](list)
    for site in listing.find(within=kernel):
        result, _, rest = site.arguments.partition("}" if site.arguments[:1] == "{" else ",")
        if result.startswith(("%", "{")) and "|" not in result:
            results = registers(result)
            for source in [_DATA] if site.opcode.startswith(_READS_DATA) else registers(rest):
                users[source] += results
    return users

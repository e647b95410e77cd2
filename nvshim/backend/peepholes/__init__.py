"""Changes for speed that LLVM IR cannot express."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from nvshim.formats.ptx.listing import Edit, Listing

Wanted = Callable[[str], bool]  # asked once for each function that would change, by its name
# Told the name of each that did, what happened, and the files and lines that it happened on.
Remark = Callable[[str, str, Iterable[tuple[str, int]]], None]


def permitted(
    listing: Listing, edits: Iterable[Edit], wanted: Wanted, remark: Remark, message: str
) -> Iterator[Edit]:
    """The edits of the wanted functions. The message is followed by their number in each."""
    for function, group in groupby(edits, lambda edit: listing.function_of(edit[0])):
        if wanted(function.name):
            own = list(group)
            places = filter(None, (listing.source_line(site) for site, _ in own))
            remark(function.name, f"{message}: {len(own)}", places)
            yield from own

"""Makes `count += test` one predicated addition, where ptxas would add and then select.

    selp.b32 %r2, 1, 0, %p1;          selp.b32 %r2, 1, 0, %p1;
    add.s32 %r3, %r1, %r2;      =>    mov.b32 %r3, %r1;
                                      @%p1 add.s32 %r3, %r3, 1;

Legal because the addition follows the choice at once, so the predicate still holds, and adding
zero changes nothing. The choice stays for its other users, and ptxas drops it if there are none.
"""

from collections.abc import Iterator

from nvshim.backend.peepholes import Remark, Wanted, permitted
from nvshim.config.unit import CodeOptions
from nvshim.formats.ptx.listing import Edit, Listing, register_class

_STEPS = ("1", "-1")  # what a widened test is, without and with its sign


def predicated_add(text: str, options: CodeOptions, wanted: Wanted, remark: Remark) -> str:
    listing = Listing(text)
    edits = _additions(listing)
    return listing.edited(permitted(listing, edits, wanted, remark, "additions predicated"))


def _additions(listing: Listing) -> Iterator[Edit]:
    for choice in listing.find("selp.b32"):
        if not (addition := listing.following(choice, "add.s32")):
            continue
        match choice.operands, addition.operands:
            case [amount, step, "0", test], [total, *terms] if step in _STEPS and amount in terms:
                terms.remove(amount)
                if list(map(register_class, (test, amount, total, *terms))) == ["%p", *3 * ["%r"]]:
                    copy = f"mov.b32 \t{total}, {terms[0]};"
                    yield addition, f"{copy}\n\t@{test} add.s32 \t{total}, {total}, {step};"

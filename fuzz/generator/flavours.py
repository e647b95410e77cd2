"""What the kernels of one file have in common: options, headers and the kind of link."""

from dataclasses import dataclass

FILE_KERNELS = 100


@dataclass(frozen=True)
class Flavour:
    name: str
    flags: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    link: str | None = None  # the option for a device link of two units


_PLAIN = Flavour("plain")
_SPECIAL = (
    Flavour("rdc", link="-rdc=true"),
    Flavour("approximate", ("-prec-div=false", "-prec-sqrt=false")),
    Flavour("cooperative", headers=("cooperative_groups.h",)),
    Flavour("ftz", ("-ftz=true",)),
    Flavour("lto", link="-dlto"),
    Flavour("tensor", headers=("mma.h",)),  # LLVM reduces strength only in such units
    Flavour("tuned"),  # each kernel has an entry of a tuning file
)
FUSING = Flavour("fusing", ("-fmad=true",))
FLAVOURS = {each.name: each for each in (_PLAIN, *_SPECIAL, FUSING)}
# The last comes twice, as four transforms run in no other.
_TURNS = [each for special in (*_SPECIAL, _SPECIAL[-1]) for each in (_PLAIN, special, _PLAIN)]


def flavour_of(number: int) -> Flavour:
    return _TURNS[number // FILE_KERNELS % len(_TURNS)]

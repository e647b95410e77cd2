"""IR that a user brings: bitcode, or text in any layout and from any editor."""

import codecs
import re

from nvshim.ir import llvm
from nvshim.support.errors import NvshimError

_BITCODE = b"BC"  # no text of IR starts so
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def decode(data: bytes) -> str:
    if data.startswith(_BITCODE):
        return llvm.from_bitcode(data)
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    ir = (
        data.decode("utf-16", "replace") if is_wide else data.decode("utf-8-sig", "surrogateescape")
    )
    # LLVM's own escapes keep such a byte in a string, and do no harm in a comment.
    return _NOT_TEXT.sub(lambda found: f"\\{ord(found[0]) % 256:02X}", ir)


def read(data: bytes, name: object, default_layout: str = "") -> str:
    """As LLVM prints it. A fault names the file."""
    try:
        module = llvm.parse(ir := decode(data))
    except NvshimError as error:
        raise NvshimError(f"{name}: {error}".replace("<string>:", f"{name}:")) from None
    if module.triple and not module.triple.startswith("nvptx64"):
        raise NvshimError(f"{name}: this IR is for {module.triple}, and not for nvptx64")
    if default_layout and not module.data_layout:  # the parser takes unstated alignments from it
        module = llvm.parse(f'target datalayout = "{default_layout}"\n{ir}')
    return str(module)

"""The two codecs found in fatbins: zstd, and LZ4 blocks, which nvshim only reads."""

from nvshim.formats.binary import Bytes, FormatError

MAX_SIZE = 1 << 31
_LZ4_BEST_RATIO = 255


def compress_zstd(data: bytes, level: int) -> bytes:
    import zstandard  # slow to import, and most calls of nvcc never get here

    return zstandard.compress(data, level)


def expand_zstd(data: Bytes, size: int) -> bytes:
    import zstandard

    _check_size(size)
    try:
        # The library allocates what the frame declares, so both sizes must agree first.
        if zstandard.frame_content_size(data) not in (size, -1):
            raise FormatError("corrupt zstd data: wrong size")
        expanded = zstandard.decompress(data, max_output_size=size)
    except zstandard.ZstdError as error:
        raise FormatError(f"corrupt zstd data: {error}") from None
    if len(expanded) != size:
        raise FormatError("corrupt zstd data: wrong size")
    return expanded


def expand_lz4(data: Bytes, size: int) -> bytes:
    from lz4 import block

    _check_size(size)
    if size > _LZ4_BEST_RATIO * len(data):  # the library would allocate it all first
        raise FormatError("corrupt LZ4 data: wrong size")
    try:
        expanded: bytes = block.decompress(data, uncompressed_size=size)
    except (block.LZ4BlockError, OverflowError) as error:
        raise FormatError(f"corrupt LZ4 data: {error}") from None
    if len(expanded) != size:
        raise FormatError("corrupt LZ4 data: wrong size")
    return expanded


def _check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise FormatError(f"corrupt or too large: {size} bytes expanded, and the limit is 2 GiB")

"""The two codecs found in fatbins: zstd, and LZ4 blocks, which nvshim only reads."""

from nvshim.formats.binary import Bytes, FormatError, piece

MAX_SIZE = 1 << 31
_LZ4_MIN_MATCH = 4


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
    """A block is a run of sequences: a token, literals, and a match in the output so far."""
    _check_size(size)
    output, offset = bytearray(), 0
    while offset < len(data):
        token = data[offset]
        length, offset = _lz4_length(data, offset + 1, token >> 4)
        output += piece(data, offset, length, "LZ4 data")
        offset += length
        if offset == len(data):
            break
        distance = int.from_bytes(piece(data, offset, 2, "LZ4 data"), "little")
        length, offset = _lz4_length(data, offset + 2, token & 15)
        length += _LZ4_MIN_MATCH
        if not 0 < distance <= len(output) or len(output) + length > size:
            raise FormatError("corrupt LZ4 data: a match is out of bounds")
        start = len(output) - distance
        output += (output[start : start + length] * (length // distance + 1))[:length]
    if len(output) != size:
        raise FormatError("corrupt LZ4 data: wrong size")
    return bytes(output)


def _lz4_length(data: Bytes, offset: int, length: int) -> tuple[int, int]:
    more = length == 15
    while more:
        byte = piece(data, offset, 1, "LZ4 data")[0]
        length, offset, more = length + byte, offset + 1, byte == 255
    return length, offset


def _check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise FormatError(f"corrupt or too large: {size} bytes expanded, and the limit is 2 GiB")

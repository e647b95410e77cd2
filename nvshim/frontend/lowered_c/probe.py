"""Second runs of cicc on an altered input, to learn what the first run did not print."""

import re
from pathlib import Path

from nvshim.config.unit import CiccRun
from nvshim.frontend.lowered_c.reader import Item, read_items
from nvshim.support import process
from nvshim.support.errors import Unsupported

_OUTPUT_OPTIONS = ("--gen_c_file_name", "--stub_file_name", "--gen_device_file_name", "-o", "-olto")


def lower_again(cicc: CiccRun, text: str, folder: Path, purpose: str) -> list[Item]:
    """The lowered C of `text`, an altered copy of the unit's preprocessed source."""
    folder.mkdir(exist_ok=True)
    source = folder / cicc.preprocessed.name
    # The alteration falsifies assertions about the altered types, which are beside the point.
    text = re.sub(r"static_assert\s*\(", r"\g<0>true || ", text)
    source.write_text(text, "utf-8", "surrogateescape")
    command = [
        str(folder / previous.lstrip("-"))
        if previous in _OUTPUT_OPTIONS
        else str(source)
        if Path(word) == cicc.preprocessed
        else word
        for previous, word in zip(("", *cicc.command), cicc.command, strict=False)
    ]
    result = process.capture([*command, "--device-syntax-only", *["-w"] * ("-w" not in command)])
    if result.returncode:
        error = result.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Unsupported(f"the check for {purpose} does not compile: {error[:200]}")
    return read_items((folder / "gen_device_file_name").read_text("utf-8", "surrogateescape"))

"""The files that hold a batch of kernels."""

from collections.abc import Sequence
from pathlib import Path

from fuzz.generator.kernels import Kernel

_PRELUDE = Path(__file__).with_name("prelude.cuh").read_text()


def write_sources(kernels: Sequence[Kernel], folder: Path) -> list[Path]:
    """The kernels must be of one flavour. They come in the first file."""
    flavour = kernels[0].flavour
    headers = "".join(f"#include <{name}>\n" for name in flavour.headers)
    here = "\n".join(each.text for each in kernels)
    elsewhere = "".join(each.text_elsewhere for each in kernels)
    units = {"kernels.cu": here, "callees.cu": elsewhere}
    if not flavour.link:
        units = {"kernels.cu": here + elsewhere}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in units.items():
        (folder / name).write_text(f"{headers}{_PRELUDE}\n{_indented(text)}")
    return [folder / name for name in units]


def _indented(text: str) -> str:
    lines, depth = [], 0
    for line in filter(None, map(str.strip, text.split("\n"))):
        lines.append("  " * (depth - line.startswith("}")) + line)
        depth += line.count("{") - line.count("}")
    return "\n".join(lines) + "\n"

"""The IR of a .cu file of hooks, kept in a unit's folder with the digests of what it came from.

Compiling one takes nvcc and the host's preprocessor, which a worker lacks, so these travel.
"""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from nvshim.config import digests
from nvshim.config.unit import CodeOptions
from nvshim.support import reads

PATTERN = "compiled-hooks-*.json"


def once(
    path: Path,
    options: CodeOptions,
    scratch: Path,
    compile_: Callable[[], tuple[str, Iterable[Path]]],
) -> str:
    """`compile_` gives the IR and the headers."""
    file = scratch / PATTERN.replace("*", digests.digest([str(path), repr(options)]))
    if not file.exists():
        ir, headers = compile_()
        inputs = {str(each): digests.of_file(each) for each in sorted({path.absolute(), *headers})}
        file.write_text(json.dumps([inputs, ir]))
    inputs, ir = json.loads(file.read_bytes())
    reads.record(*inputs)
    return str(ir)


def holds(data: bytes) -> bool:
    inputs, _ = json.loads(data)
    return all(digests.of_file(Path(name)) == old for name, old in inputs.items())

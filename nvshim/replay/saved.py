"""A launch in a folder, with all the memory that it may touch. docs/formats.md has the layout."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

from nvshim.analysis.selection import short_name
from nvshim.config.digests import digest
from nvshim.formats import ir_section
from nvshim.formats.binary import FormatError
from nvshim.ir import llvm
from nvshim.replay import reach
from nvshim.replay.driver import OUT, DriverError, LocalDriver, words
from nvshim.replay.gpu import REGISTERS, Gpu
from nvshim.replay.launch import Launch
from nvshim.replay.snapshot import Range, containing, pieces_of, table
from nvshim.replay.stage import Stage
from nvshim.replay.trial import Trial, trial_of
from nvshim.replay.units import Kernel, NotReplayed, Unit
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError, report
from nvshim.toolkit.toolchain import Toolchain

VERSION = 1
RECORD, IR = "launch.json", "kernel.ll"
_TEXTURE = re.compile(r"\b(?:tex|tld4|suld|txq|suq)\.")
_ALIGNMENT = 4096
_STACK = 0  # a context's limit
_CHUNK = 1 << 26


def write(root: Path, trial: Trial) -> None:
    stage, launch, gpu = trial.stage, trial.launch, trial.stage.gpu
    name = re.sub(r"\W+", "_", short_name(launch.kernel))[:80]
    if _TEXTURE.search(stage.kernel.text):
        report("note", f"{name} is not saved, as its textures cannot be")
        return
    folder = root / f"{name}-{digest([stage.kernel.text, stage.kernel.unit.ir.origin.ptx])[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RECORD).unlink(missing_ok=True)
    trial.snapshot.restore()
    gpu.synchronise()
    ranges = reach.all_reached(gpu, reach.listed(gpu), stage.variables, launch)
    with (folder / "memory.bin").open("wb") as file:
        for each in (*ranges, *stage.constants):
            for start in range(each.address, each.end, _CHUNK):
                file.write(gpu.driver.read(start, min(_CHUNK, each.end - start)))
    write_atomically(
        folder / "units.ir", b"".join(ir_section.record(u.ir, b"") for u in stage.kernel.units)
    )
    if not (folder / IR).exists():  # or else the user may have edited it
        write_atomically(
            folder / IR,
            llvm.from_bitcode(stage.kernel.unit.ir.bitcode).encode(errors="surrogateescape"),
        )
    record = {
        "version": VERSION,
        **{
            key: getattr(launch, key)
            for key in ("kernel", "sizes", "shared", "is_cooperative", "number")
        },
        "arguments": [each.hex() for each in launch.arguments],
        "attributes": b"".join(launch.own_attributes).hex(),
        "function_attributes": trial.settings,
        "stack": gpu.driver("cuCtxGetLimit", OUT, _STACK),
        "ranges": ranges,
        "constants": stage.constants,
    }
    write_atomically(folder / RECORD, json.dumps(record, indent=1).encode())


def folders(root: Path) -> list[Path]:
    found = [
        each.parent for pattern in (RECORD, f"*/{RECORD}") for each in sorted(root.glob(pattern))
    ]
    if not found:
        raise NvshimError(f"{root} holds no launch; `nvshim check --save {root}` writes some")
    return found


class Saved:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
            if (record := self._record)["version"] != VERSION:
                raise NvshimError(
                    f"{folder} has version {record['version']}; this nvshim reads {VERSION}"
                )
            self.launch = Launch(
                *(
                    record["kernel"],
                    tuple(record["sizes"]),
                    record["shared"],
                    tuple(map(bytes.fromhex, record["arguments"])),
                ),
                *(record["is_cooperative"], bytes.fromhex(record["attributes"]), record["number"]),
            )
            self._ranges, self._constants = (
                [Range(*e) for e in record[key]] for key in ("ranges", "constants")
            )
            self._settings = {
                int(key): int(value) for key, value in record["function_attributes"].items()
            }
            self._stack = int(record["stack"])
            if (
                sum(e.size for e in (*self._ranges, *self._constants))
                != (folder / "memory.bin").stat().st_size
            ):
                raise ValueError("memory.bin has the wrong size")
            units = [Unit(ir) for _, ir in ir_section.read((folder / "units.ir").read_bytes())]
            self.kernel = Kernel(self.launch.kernel, tuple(units))
            assert self.kernel.text
        except (FormatError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise NvshimError(f"{folder} is damaged: {error}") from None

    @contextmanager
    def trial(self, toolchain: Toolchain, scratch: Path) -> Iterator[Trial]:
        """The memory gets new addresses, and every word that points into it is changed to match."""
        driver = LocalDriver()
        driver("cuCtxSetCurrent", context := driver("cuDevicePrimaryCtxRetain", OUT, 0))
        driver("cuCtxSetLimit", _STACK, self._stack)
        gpu, moved = Gpu(driver, context, toolchain, scratch), {}
        with (self._folder / "memory.bin").open("rb") as file:
            for each in (*self._ranges, *self._constants):
                address = driver("cuMemAlloc_v2", OUT, each.size + 2 * _ALIGNMENT)
                address += (each.address - address) % _ALIGNMENT
                for start in range(0, each.size, _CHUNK):
                    driver.write(address + start, file.read(min(_CHUNK, each.size - start)))
                moved[each] = each._replace(address=address)
        launch = _relocated(gpu, self.launch, self._ranges, moved)
        ranges = sorted(moved[each] for each in self._ranges)
        places = {each.name: (each.address, each.size) for each in moved.values()}
        stage = Stage(gpu, self.kernel, places.get)
        try:
            with trial_of(
                stage,
                launch,
                ranges,
                self._settings,
                gpu.attribute(stage.embedded.function, REGISTERS),
            ) as trial:
                yield trial
        except (NotReplayed, DriverError) as reason:
            raise NvshimError(f"cannot replay {self._folder}: {reason}") from None


def _relocated(gpu: Gpu, launch: Launch, old: list[Range], moved: dict[Range, Range]) -> Launch:
    pieces = list(pieces_of(moved.values()))
    rows = (
        (each.address, each.end, (moved[each].address - each.address) % 2**64, 0) for each in old
    )
    with (
        gpu.memory(table(pieces, [0] * len(pieces))) as listed,
        gpu.memory(b"".join(starmap(words, rows))) as ranges,
    ):
        gpu.help("relocate", len(pieces) * bool(old), listed, ranges, len(old))
        gpu.synchronise()
    arguments = list(map(bytearray, launch.arguments))
    for (index, offset), word in launch.words():
        if found := containing(old, word):
            arguments[index][offset : offset + 8] = words(
                word + moved[found].address - found.address
            )
    return replace(launch, arguments=tuple(map(bytes, arguments)))

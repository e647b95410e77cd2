"""What a step of a printed plan needs to know. It travels in one argument, which sccache hashes."""

import json
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from nvshim.config.setting_table import from_environment
from nvshim.config.settings import resolve
from nvshim.config.unit import Unit
from nvshim.driver.context import Context
from nvshim.driver.rewrite import rewrite
from nvshim.driver.rewrite.lto import with_ptx_for_lto
from nvshim.driver.rewrite.units import with_units
from nvshim.plan.arguments import Arguments
from nvshim.plan.command import Command
from nvshim.plan.parse import PREFIX, parse_plan
from nvshim.plan.step import Kind, Plan, Step
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import Toolchain

NOT_PRINTED = "this program runs only lines that nvshim's --dryrun printed"
_OPTION = "--nvshim-request="
_NAMED_IN_THE_STUB = ("--include_file_name", "--include_alt_file_name")


@dataclass(frozen=True)
class Request:
    """One source's part of nvcc's plan, without its preprocessing."""

    lines: Sequence[str]
    files: Sequence[str]  # those of the device side, which sccache renames and moves
    source: str
    output: str
    folder: str
    settings: dict[str, str]
    toolchain: dict[str, str]
    cuda_major: int
    include_folders: Sequence[str]
    host_options: Sequence[str]
    identity: str  # keeps the symbols of passes apart from those of other compiles
    job: int = 0

    def encode(self) -> str:
        return (
            _OPTION + urlsafe_b64encode(zlib.compress(json.dumps(asdict(self)).encode())).decode()
        )

    @staticmethod
    def decode(word: str) -> "Request":
        try:
            text = zlib.decompress(urlsafe_b64decode(word.removeprefix(_OPTION)))
            return Request(**json.loads(text))
        except (ValueError, TypeError, zlib.error) as error:
            raise NvshimError(NOT_PRINTED) from error

    def context(self, scratch: Path) -> Context:
        given = from_environment(self.settings)
        settings = replace(
            resolve(given),
            include_folders=tuple(map(Path, self.include_folders)),
            host_options=tuple(self.host_options),
        )
        # With --keep the fatbin goes through the host compiler, and is not patched in afterwards.
        arguments = Arguments((self.source,), (("keep", ""),), (self.source,))
        toolchain = Toolchain(**{name: Path(path) for name, path in self.toolchain.items()})
        place = Path(self.folder), scratch, self.cuda_major, {self.source: self.identity}
        return Context(arguments, settings, toolchain, *place, given)


@dataclass(frozen=True)
class Job:
    """The steps from one preprocessed file to its PTX and cubins."""

    steps: Sequence[Step]
    unit: Unit

    @property
    def input(self) -> Path:
        return Path(self.steps[0].inputs[0])

    @property
    def module_id_file(self) -> Path:
        return Path(self.steps[0].command.value("--module_id_file_name") or "")

    @property
    def outputs(self) -> list[Path]:
        """Those of nvcc's plan."""
        files = (Path(file) for step in self.steps for file in step.outputs)
        return [file for file in files if file.parent != self.unit.scratch]


@dataclass(frozen=True)
class Compile:
    """nvshim's own plan for a request. Every step makes it anew, and runs its own part."""

    request: Request
    context: Context
    places: Sequence[Path] = ()  # of the request's files, or else they are in the scratch folder

    @cached_property
    def _nvccs_steps(self) -> list[Step]:
        files, scratch = self.request.files, self.context.scratch
        places = self.places or [scratch / Path(file).name for file in files]
        moved = dict(zip(files, map(str, places), strict=True))
        plan = parse_plan("".join(f"{PREFIX}{line}\n" for line in self.request.lines), {})
        steps = [_moved(step, moved) for step in plan.steps]
        # Dumps and module ids go by the user's output, which is that of the last step.
        last = Command.of("", *steps[-1].outputs)
        return [*steps, Step(Kind.OTHER, last, outputs=(self.request.output,))]

    @cached_property
    def steps(self) -> Sequence[Step]:
        return rewrite(Plan((), tuple(self._nvccs_steps)), self.context).steps[:-1]

    @cached_property
    def jobs(self) -> list[Job]:
        _, units = with_units(with_ptx_for_lto(self._nvccs_steps), self.context)
        return [
            Job(self._following(first), unit)
            for unit in units.values()
            for first in self.steps
            if str(unit.reference_ptx) in first.outputs
        ]

    def _following(self, first: Step) -> list[Step]:
        found = [first]
        for step in self.steps[self.steps.index(first) + 1 :]:
            written = {file for each in found for file in each.outputs}
            if step.kind in (Kind.DEVICE, Kind.PTXAS) and written & set(step.inputs):
                found.append(step)
        return found

    def module_id_writer(self, job: Job) -> list[Step]:
        return [each for each in self.steps if each.outputs == (str(job.module_id_file),)]


def _moved(step: Step, places: Mapping[str, str]) -> Step:
    def move(previous: str, word: str) -> str:
        option, found, file = word.partition(",file=" if word.startswith("--image3=") else "=")
        if found and file in places:
            return option + found + places[file]
        return word if previous in _NAMED_IN_THE_STUB else places.get(word, word)

    values = step.command.values
    return replace(
        step,
        command=Command.of(*map(move, ("", *values), values)),
        inputs=tuple(places.get(file, file) for file in step.inputs),
        outputs=tuple(places.get(file, file) for file in step.outputs),
    )

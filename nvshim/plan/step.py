"""The steps of a plan, with the files that each reads and writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from nvshim.plan.command import Command


class Kind(Enum):
    PREPROCESS = "preprocessing"
    DEPENDENCIES = "Filter Dependencies"
    CUDAFE = "cudafe++"
    CICC = "cicc"
    DEVICE = "device compiler"
    PTXAS = "ptxas"
    FATBINARY = "fatbinary"
    HOST = "compiling"
    NVLINK = "nvlink"
    FILES = "files"  # a moment's work on small files
    REMOVE = "rm"
    RUN = "run"
    OTHER = "other"  # its files are not all known, so it runs alone and in order


Task = Callable[[], int | None]  # nvshim's own work: runs in a child, may return an exit status


@dataclass(frozen=True)
class Step:
    kind: Kind
    command: Command  # run by the shell, or only shown if there is a task
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    source: str = ""  # the user's file that it works on
    arch: str = ""  # the virtual architecture, if it works on one alone
    task: Task | None = None


def own_step(
    kind: Kind,
    title: str,
    task: Task,
    inputs: Sequence[object],
    outputs: Sequence[object],
    of: Step,
) -> Step:
    """A step of nvshim's own that goes with `of`, shown as nvcc shows its internal steps."""
    reads, writes = tuple(map(str, inputs)), tuple(map(str, outputs))
    command = Command((), f"-- nvshim: {title} -- > {writes[0]}")
    return Step(kind, command, reads, writes, of.source, of.arch, task)


@dataclass(frozen=True)
class Plan:
    variables: tuple[tuple[str, str], ...]  # what nvcc puts in its tools' environment, in order
    steps: tuple[Step, ...]
    messages: str = ""  # nvcc's own warnings and errors
    folders: tuple[Path, ...] = ()  # to create before the first step

    def variable(self, name: str) -> str:
        return dict(self.variables).get(name, "")


def readers(file: str, later: Sequence[Step]) -> list[Step]:
    """The steps that read what `file` holds now."""
    found = []
    for step in later:
        if file in step.inputs:
            found.append(step)
        if file in step.outputs:
            break
    return found


def assemblers_of(ptx: str, later: Sequence[Step]) -> list[Step]:
    """The steps that make a cubin of this PTX. A ptxas step with no output only checks it."""
    return [each for each in readers(ptx, later) if each.kind is Kind.PTXAS and each.outputs]


def final_output(source: str, steps: Sequence[Step]) -> str:
    """The file that the user asked nvcc for, of those that `source` goes into."""
    making = [step for step in steps if step.outputs and step.kind is not Kind.REMOVE]
    own = [step for step in making if step.source == source]
    if own:
        file = own[-1].outputs[0]
        later = making[making.index(own[-1]) + 1 :]
        if not any(file in word for step in later for word in step.command.values):
            return file
    return making[-1].outputs[0] if making else "-"

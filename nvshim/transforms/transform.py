"""What a transform is, and what it is told."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from nvshim.config.unit import CodeOptions
from nvshim.ir.debug import Locations
from nvshim.ir.model import Function, Instruction, Module

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Budgets:
    """In LLVM's units of about one instruction."""

    full_unroll: int = 800  # more for every loop only fills the instruction cache
    array_unroll: int = 4000  # for loops that index a local array, which then needs no memory
    loop_weight: int = 256  # heavier loops gain nothing from partial unrolling
    partial_unroll: int = 1000  # four rounds of the heaviest of those
    second_unroll: int = 400  # for all the rounds of a loop that is unrolled further
    # For a whole function, since LLVM and ptxas take more than linear time over a long one.
    function_size: int = 20_000  # beyond which few optional transforms run
    first_growth: int = 16_000  # for the first step of partial unrolling, in all its loops
    second_growth: int = 3000  # for the further step


@dataclass(frozen=True)
class Remark:
    transform: str
    function: str  # its symbol
    message: str
    fired: bool = True  # or else it is a near miss, and the message says why
    file: str | None = None
    line: int = 0


@dataclass
class Context:
    """For one transform's run over one module."""

    name: str
    module: Module
    options: CodeOptions
    budgets: Budgets = field(default_factory=Budgets)
    system_folders: tuple[Path, ...] = ()  # whose lines are not the user's
    remarks: list[Remark] = field(default_factory=list)
    _analyses: dict[Callable[[Module], Any], Any] = field(default_factory=dict)

    def get(self, analysis: Callable[[Module], _Result]) -> _Result:
        """An analysis of the whole module, made once for this run."""
        if analysis not in self._analyses:
            self._analyses[analysis] = analysis(self.module)
        result: _Result = self._analyses[analysis]
        return result

    def fired(self, place: Instruction | Function, message: str) -> None:
        """Every change is reported, since LLVM runs again only where a transform fired."""
        self._remark(place, message, fired=True)

    def missed(self, place: Instruction | Function, reason: str) -> None:
        self._remark(place, reason, fired=False)

    @cached_property
    def _locations(self) -> Locations:
        return Locations(self.module, self.system_folders)

    def _remark(self, place: Instruction | Function, message: str, fired: bool) -> None:
        function, at = place if isinstance(place, Function) else place.function, None
        if "dbg" in function.metadata:
            lines = self._locations
            at = lines.place(place) if isinstance(place, Instruction) else lines.of_function(place)
        file, line = at[:2] if at else (None, 0)
        self.remarks.append(Remark(self.name, function.name, message, fired, file, line))


@dataclass(frozen=True)
class Step:
    """An entry in a pipeline."""

    name: str
    summary: str
    required: bool  # for right results, or by later steps


@dataclass(frozen=True)
class Transform(Step):
    rewrite: Callable[[Function, Context], None]
    applies_to: Callable[[Function], bool]
    at_any_size: bool = False  # it takes linear time, and without it the code is worse than nvcc's

    def functions(self, module: Module) -> Iterable[Function]:
        return filter(self.applies_to, module.definitions)

    def __call__(self, module: Module, options: CodeOptions) -> list[Remark]:
        """Runs it outside any pipeline."""
        context = Context(self.name, module, options)
        for function in self.functions(module):
            self.rewrite(function, context)
        return context.remarks


def summary_of(work: Callable[..., object]) -> str:
    """The first line of its docstring, or else of its file's."""
    return (work.__doc__ or sys.modules[work.__module__].__doc__ or "").partition("\n")[0]


def transform(
    name: str,
    on: Callable[[Function], bool] = lambda _: True,
    required: bool = False,
    at_any_size: bool = False,
) -> Callable[[Callable[[Function, Context], None]], Transform]:
    return lambda rewrite: Transform(name, summary_of(rewrite), required, rewrite, on, at_any_size)


def kernels(function: Function) -> bool:
    return function.is_kernel

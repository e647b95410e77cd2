"""The NVPTX target: which architecture LLVM is asked for, and running passes for it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import TypeAlias

import llvmlite.binding as binding

from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.toolkit.architectures import architecture

TRIPLE = "nvptx64-nvidia-cuda"
NEWEST_PTX = (9, 0)
_Manager: TypeAlias = binding.newpassmanagers.NewPassManager
_LAST_PTX_MINOR = {6: 5, 7: 8, 8: 8, 9: 0}  # that LLVM 22 knows

binding.initialize_all_targets()
binding.initialize_all_asmprinters()


def nearest_architecture(options: CodeOptions) -> str:
    """The architecture itself if LLVM knows it, else the newest older one that it does."""
    known = architecture(options.sm)
    if known.sm == options.sm:
        return options.arch
    # Family features carry over within a major version; architecture features never do.
    in_family = options.arch.endswith(("a", "f")) and known.sm // 10 == options.sm // 10
    return f"sm_{known.sm}f" if in_family and known.has_families else f"sm_{known.sm}"


def nearest_ptx(version: tuple[int, int]) -> str:
    major, minor = max(min(version, NEWEST_PTX), (6, 0))
    return f"+ptx{major}{min(minor, _LAST_PTX_MINOR[major])}"


@cache
def machine(
    options: CodeOptions, ptx_version: tuple[int, int] = NEWEST_PTX, level: int = 3
) -> binding.TargetMachine:
    return binding.Target.from_triple(TRIPLE).create_target_machine(
        cpu=nearest_architecture(options), features=nearest_ptx(ptx_version), opt=level
    )


def _builder(options: CodeOptions, level: int = 3) -> binding.PassBuilder:
    tuning = binding.create_pipeline_tuning_options(level)
    # A thread has no vector lanes: the vectorisers only add packing and unpacking.
    tuning.loop_vectorization = tuning.loop_interleaving = tuning.slp_vectorization = False
    return binding.create_pass_builder(machine(options), tuning)


@contextmanager
def _without_messages() -> Iterator[None]:
    saved = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def run_standard(module: llvm.Handle, options: CodeOptions, level: int, quiet: bool) -> None:
    """LLVM's own -O1 to -O3. It warns of each `#pragma unroll` left unmet, where nvcc does not."""
    builder = _builder(options, level)
    with _without_messages() if quiet else nullcontext():
        builder.getModulePassManager().run(module, builder)


def simplify(module: llvm.Handle, options: CodeOptions, functions: Iterable[str]) -> None:
    """The part of -O3 that works on one function, with full unrolling, for these functions."""
    for function in _named(module, functions):
        builder = _builder(options)
        builder.getFunctionPassManager().run(function, builder)


def run_passes(module: llvm.Handle, options: CodeOptions, *passes: str) -> None:
    """Passes by llvmlite's names: `sroa` is its `add_sroa_pass`."""
    _filled(binding.create_new_module_pass_manager(), passes).run(module, _builder(options))


def run_on(
    module: llvm.Handle, options: CodeOptions, functions: Iterable[str], *passes: str
) -> None:
    """As `run_passes`, for these functions only."""
    for function in _named(module, functions):
        manager = _filled(binding.create_new_function_pass_manager(), passes)
        manager.run(function, _builder(options))


def _named(module: llvm.Handle, names: Iterable[str]) -> list[binding.ValueRef]:
    wanted = set(names)
    return [each for each in module.functions if each.name in wanted] if wanted else []


def _filled(manager: _Manager, passes: Iterable[str]) -> _Manager:
    for name in passes:
        getattr(manager, f"add_{name}_pass")()
    return manager


@cache
def _register_back_end_passes(target: binding.TargetMachine) -> None:
    """LLVM learns the name of such a pass only when it first builds a pipeline that has it."""
    target.emit_assembly(llvm.parse(f'target triple = "{TRIPLE}"'))


def run_back_end(module: llvm.Handle, target: binding.TargetMachine, **limits: str) -> str:
    """Generate code, or do the part of that which `start_after` and its kin name."""
    _register_back_end_passes(target)
    options = [f"-{limit.replace('_', '-')}=" for limit in limits]
    llvm.set_options(*map(str.__add__, options, limits.values()))
    try:
        return str(target.emit_assembly(module))
    finally:
        llvm.set_options(*options)

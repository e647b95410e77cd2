"""Everything that one compile knows besides the steps of nvcc's plan."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from nvshim.config.setting_table import TABLE, Assignment
from nvshim.config.settings import Settings
from nvshim.plan.arguments import Arguments
from nvshim.plan.parse import parse_plan
from nvshim.plan.step import Kind, Plan
from nvshim.support import process
from nvshim.support.errors import NvshimError
from nvshim.toolkit.toolchain import Toolchain


@dataclass(frozen=True)
class Context:
    arguments: Arguments
    settings: Settings
    toolchain: Toolchain
    folder: Path  # the working directory
    scratch: Path  # private, and removed at the end
    cuda_major: int
    source_digests: Mapping[str, str] = field(default_factory=dict)
    given: Sequence[Assignment] = ()  # from which the settings follow
    launcher: Path | None = None  # ccache or sccache

    @property
    def keeps_files(self) -> bool:
        return self.arguments.has("keep", "save-temps")


def named_files(given: Sequence[Assignment]) -> list[Path]:
    """The files that settings name. Each counts as read."""
    names = (value for name, value in given if value and TABLE[name].placeholder == "FILE")
    return [Path(name).absolute() for name in names]


def cuda_major_of(plan: Plan) -> int:
    """0 if the plan does not say, as for a lone .ptx input."""
    versions = (step.command.value("-D__CUDACC_VER_MAJOR__") for step in plan.steps)
    return int(next(filter(None, versions), 0))


def find_toolchain(nvcc: Path) -> Toolchain:
    """The toolchain behind an nvcc, for commands that have no plan of their own."""
    return toolchain_of(empty_plan(nvcc), nvcc, clang=None)


def empty_plan(nvcc: Path) -> Plan:
    """For the variables of nvcc's profile."""
    run = process.capture([nvcc, "--dryrun", "-E", "-x", "cu", os.devnull])
    plan = parse_plan(os.fsdecode(run.stderr), os.environ)
    if run.returncode:
        raise NvshimError(f"{nvcc} does not work: {plan.messages.strip()}")
    return plan


def toolchain_of(plan: Plan, nvcc: Path, clang: Path | None) -> Toolchain:
    """The tools and files that the variables of nvcc's profile name."""
    top = Path(plan.variable("TOP") or nvcc.parent.parent).resolve()
    includes = [Path(word.removeprefix("-I")) for word in shlex.split(plan.variable("INCLUDES"))]
    with_runtime = (folder for folder in includes if (folder / "cuda_runtime.h").exists())
    library = Path(plan.variable("NVVMIR_LIBRARY_DIR") or top / "nvvm/libdevice")
    assemblers = process.which("ptxas", plan.variable("PATH") or None)
    return Toolchain(
        nvcc=nvcc,
        top=top,
        include=next(with_runtime, top / "include").resolve(),
        libdevice=library.resolve() / "libdevice.10.bc",
        ptxas=assemblers[0] if assemblers else top / "bin/ptxas",
        clang_override=clang,
    )


def with_options_for_hooks(settings: Settings, plan: Plan, arguments: Arguments) -> Settings:
    """Hooks are built with the program's host compiler, and may use its headers."""
    if not settings.instruments:
        return settings
    steps = (step for step in plan.steps if step.kind is Kind.PREPROCESS)
    words = next((step.command.values for step in steps), ())
    folders = [word[2:] for word in words if word.startswith("-I")]
    folders += [word for option, word in pairwise(words) if option in ("-I", "-isystem")]
    toolkits = {word.removeprefix("-I") for word in shlex.split(plan.variable("INCLUDES"))}
    toolkits.update(shlex.split(plan.variable("SYSTEM_INCLUDES")))
    compiler = arguments.value("compiler-bindir")
    return replace(
        settings,
        include_folders=tuple(Path(e).absolute() for e in folders if e and e not in toolkits),
        host_options=(f"-ccbin={compiler}", "-allow-unsupported-compiler") if compiler else (),
    )

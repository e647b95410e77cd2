"""The one table of nvshim's settings, behind the flags and the environment."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from nvshim.config import step_names
from nvshim.support.errors import NvshimError


def _variable(name: str) -> str:
    return "NVSHIM_" + name.upper().replace("-", "_")


class Setting:
    def __init__(
        self,
        name: str,
        placeholder: str,
        help: str,
        default: str | None = None,
        optional: bool = False,
        repeats: bool = False,
        choices: tuple[str, ...] = (),
    ) -> None:
        self.name = name
        self.placeholder = placeholder  # how help shows the value
        self.help = help
        self.default = default  # what "1" means
        self.optional = optional  # the flag may stand alone, so a value attaches only with "="
        self.repeats = repeats
        self.choices = choices

    @property
    def variable(self) -> str:
        return _variable(self.name)

    @property
    def is_path(self) -> bool:
        return self.placeholder in ("DIR", "FILE", "PATH")

    @property
    def names_kernels(self) -> bool:
        return self.placeholder.endswith(("KERNELS", "KERNELS]"))

    @property
    def names_steps(self) -> bool:
        return self.placeholder.startswith("NAMES")


Assignment = tuple[str, str]  # a setting's name and one value; "" switches it off


def user_cache() -> Path:
    """The folder for files that nvshim keeps between runs and can make again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "nvshim")  # noqa: PTH111


_DUMP = "nvshim-ir"
TABLE = {
    setting.name: setting
    for setting in (
        Setting(
            "dump-ir",
            "DIR",
            "Write the IR of every stage, to nvshim-ir or =DIR.",
            _DUMP,
            optional=True,
        ),
        Setting(
            "frontend",
            "NAME",
            "Where the IR comes from.",
            choices=("auto", "source", "ptx", "nvcc"),
        ),
        Setting(
            "pass",
            "NAME|FILE.py[:FUNCTION][:KEY=VALUE,...]",
            "Transform the IR in Python.",
            repeats=True,
        ),
        Setting("pass-command", "CMD", "Pipe the IR through a program.", repeats=True),
        Setting("link-ir", "FILE", "Link device hooks from .cu, .ll or .bc.", repeats=True),
        Setting("link-host", "FILE", "Host code that goes with the hooks.", repeats=True),
        Setting("kernel", "KERNELS", "Limit dumps, passes and remarks to these.", repeats=True),
        Setting("opt", "LEVEL[@KERNELS]", "The optimisation pipeline, 0 to 3.", repeats=True),
        Setting("bisect-limit", "N", "Stop optimising after N optional steps."),
        Setting(
            "remarks",
            "NAMES",
            "Say what each step did, or those in =NAMES.",
            "all",
            optional=True,
            repeats=True,
        ),
        Setting("dump-after", "NAMES|all", "Dump the code after these steps.", "all", repeats=True),
        Setting("llvm-option", "OPTION", "An option for LLVM.", repeats=True),
        Setting("override-ir", "DIR", "Use edited files from a dump.", _DUMP),
        Setting("embed-ir", "", "Keep the IR in the object.", optional=True, choices=("1",)),
        Setting("tuning", "FILE", "Build kernels as `nvshim tune` chose.", "nvshim-tuning.json"),
        Setting("cache", "DIR", "Reuse unchanged steps.", str(user_cache() / "steps")),
        Setting("nvcc", "PATH", "NVIDIA's nvcc."),
        Setting("clang", "PATH", "A clang 22 with the NVPTX target."),
    )
}
SWITCHES = {
    name: Setting(name, "KERNELS", "", optional=True, repeats=True)
    for name in map("no-{}".format, step_names.OPTIONAL)
}
TABLE |= SWITCHES
FLAG_PREFIX = "--nvshim-"
LOG_VARIABLE = "NVSHIM_UNIT_LOG"  # the folder where `nvshim run` collects each unit's record
CACHE_LIMIT_VARIABLE = "NVSHIM_CACHE_LIMIT"
READS_VARIABLE = "NVSHIM_READS"  # the log of a compile that runs only to show what it reads
_NOT_SETTINGS = {LOG_VARIABLE, READS_VARIABLE, CACHE_LIMIT_VARIABLE, "NVSHIM_PYTHON"}
_NOT_SETTINGS |= {"NVSHIM_REPLAY"}
PASS_KINDS = ("pass", "pass-command")
# Two variables cannot say how passes and commands alternate, so a third one does.
_ORDER_VARIABLE = "NVSHIM_TRANSFORM_ORDER"
_VARIABLES = {setting.variable for setting in TABLE.values()} | {_ORDER_VARIABLE}


def nearest(name: str, names: Collection[str], cutoff: float) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, names, n=1, cutoff=cutoff)), None)


def unknown_step(name: str, known: Collection[str]) -> str:
    guess = nearest(name, known, cutoff=0.6)
    hint = f"did you mean '{guess}'?" if guess else "`nvshim transforms --all` lists them"
    return f"no step is named '{name}'; {hint}"


def reject_misspelt(name: str, spell: Callable[[str], str], is_ours: bool) -> None:
    """For a name that is not in the table. Unless it is ours, one that is near none passes."""
    if name.startswith("no-") and name[3:] in step_names.REQUIRED:
        raise NvshimError(f"{spell(name)}: {name[3:]} is required, and cannot be switched off")
    if match := nearest(name, TABLE, cutoff=0.7):
        raise NvshimError(f"unknown setting {spell(name)}; did you mean {spell(match)}?")
    if is_ours:
        command = "transforms" if name.startswith("no-") else "--help"
        raise NvshimError(f"unknown setting {spell(name)}; see `nvshim {command}`")


def rejoined(pieces: Iterable[str], separator: str) -> list[str]:
    """Kernel patterns, from text that was split even inside `void k<1, 2>(int, int)`."""
    patterns: list[str] = []
    for piece in pieces:
        last = patterns[-1] if patterns else ""
        is_open = sum(map(last.count, "<([")) > sum(map(last.count, ">)]"))
        if is_open or last.rpartition("@")[2] == "void":
            patterns[-1] += separator + piece
        else:
            patterns.append(piece)
    return patterns


def listed(value: str) -> list[str]:
    """The kernel patterns, or names of steps, that commas part."""
    return list(filter(None, map(str.strip, rejoined(value.split(","), ","))))


def assign(setting: Setting, value: str) -> Assignment:
    """Check a value and give "0" and "1" their meaning."""
    name = setting.name
    if not value or (value == "0" and name not in ("opt", "bisect-limit")):
        return name, ""
    value = setting.default if value == "1" and setting.default else value
    if expected := _expected(setting, value):
        raise NvshimError(f"{name} takes {expected}, not '{value}'")
    for step in listed(value) if setting.names_steps else ():
        _check_step(name, step)
    return name, value


def _expected(setting: Setting, value: str) -> str | None:
    """What the setting takes, if this is no such value."""
    if setting.name == "opt":
        level, at, kernels = value.partition("@")
        is_valid = level in ("0", "1", "2", "3") and (listed(kernels) or not at)
        return None if is_valid else "0, 1, 2, 3 or LEVEL@KERNELS"
    if setting.name == "bisect-limit":
        return None if value.isdecimal() else "a number of steps"
    if (setting.names_kernels or setting.names_steps) and not listed(value):
        return setting.placeholder
    return None if value in setting.choices else ", ".join(setting.choices)


def _check_step(setting: str, step: str) -> None:
    known = ["all", *step_names.OPTIONAL, *step_names.REQUIRED]
    known += [step_names.CANDIDATE] * (setting == "remarks")
    if step in step_names.FRONT_END:
        raise NvshimError(
            f"{setting}: {step} is part of the front end; see a dump's 00-frontend.ll"
        )
    if step not in known:
        raise NvshimError(f"{setting}: {unknown_step(step, known)}")


def from_environment(environment: Mapping[str, str]) -> list[Assignment]:
    _reject_misspelt_variables(environment)
    given = {
        name: _values(setting, environment[setting.variable])
        for name, setting in TABLE.items()
        if environment.get(setting.variable)
    }
    order = environment.get(_ORDER_VARIABLE, "").split()
    order += [name for name, values in given.items() for _ in values]
    return [assign(TABLE[name], given[name].pop(0)) for name in order if given.get(name)]


def _values(setting: Setting, text: str) -> list[str]:
    if not setting.repeats:
        return [text]
    import shlex

    try:
        words = shlex.split(text)
    except ValueError as error:
        raise NvshimError(f"{setting.variable} is a list of shell words: {error}") from error
    # Quotes say where each pattern ends, though one such as `k<int*` never closes its bracket.
    return rejoined(words, " ") if setting.names_kernels and words == text.split() else words


def _reject_misspelt_variables(environment: Mapping[str, str]) -> None:
    for variable in environment:
        if not variable.startswith("NVSHIM_") or variable in _VARIABLES | _NOT_SETTINGS:
            continue
        name = variable.removeprefix("NVSHIM_").lower().replace("_", "-")
        reject_misspelt(name, _variable, is_ours=name.startswith("no-"))


def overlay(weaker: Sequence[Assignment], stronger: Sequence[Assignment]) -> list[Assignment]:
    """Both sets of assignments. A setting named in `stronger` takes only the values given there."""
    named = {name for name, _ in stronger}
    every = [*(pair for pair in weaker if pair[0] not in named), *stronger]
    if dict(every).get("dump-after") and not dict(every).get("dump-ir"):
        every.append(("dump-ir", _DUMP))
    clearable = {name for name, each in TABLE.items() if each.names_kernels or each.names_steps}
    off = {name: at for at, (name, value) in enumerate(every) if not value and name in clearable}
    return [pair for at, pair in enumerate(every) if at >= off.get(pair[0], 0)]


def to_environment(assignments: Sequence[Assignment]) -> dict[str, str]:
    """Variables that carry these assignments to a build in any folder."""
    import shlex

    values: dict[str, list[str]] = {}
    for name, value in assignments:
        values.setdefault(name, []).append(value and absolute(TABLE[name], value))
    environment = {
        TABLE[name].variable: shlex.join(filter(None, given)) if TABLE[name].repeats else given[-1]
        for name, given in values.items()
    }
    order = [name for name, value in assignments if name in PASS_KINDS and value]
    if len(set(order)) > 1:
        environment[_ORDER_VARIABLE] = " ".join(order)
    return environment


def absolute(setting: Setting, value: str) -> str:
    if setting.name == "pass-command":
        return _absolute_command(value)
    is_program_name = setting.placeholder == "PATH" and "/" not in value
    if setting.name == "pass":
        name, pairs = split_pass(value)
        name = str(Path(name).absolute()) if name.endswith(".py") or ".py:" in name else name
        here = f"={Path.cwd()}/"
        return name + (pairs and f":{pairs}").replace("=../", f"{here}../").replace("=./", here)
    return str(Path(value).absolute()) if setting.is_path and not is_program_name else value


def split_pass(value: str) -> tuple[str, str]:
    """The pass's name or file, and its `key=value` pairs."""
    import re

    name, *pairs = re.split(r":(?=[A-Za-z_][\w-]*=)", value, maxsplit=1)
    return name, "".join(pairs)


def _absolute_command(command: str) -> str:
    """Anchor the words and option values that start with ./ or ../ to this folder."""
    import re
    import shlex

    quoted_or_relative = r"""'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s=:])(?=\.\.?/)"""
    here = shlex.quote(str(Path.cwd())) + "/"
    return re.sub(quoted_or_relative, lambda match: match[0] or here, command)


def clean_environment() -> dict[str, str]:
    """The environment without settings, for compiles that nvshim starts for its own needs."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _VARIABLES and name != LOG_VARIABLE
    }

"""The command line of `nvlink`, as nvcc's plan spells it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nvshim.formats.arch import Arch

# Options by long and short name. Those in _VALUED take the next word unless "=" follows them.
_SHORT = {
    "library": "l",
    "library-path": "L",
    "output-file": "o",
    "options-file": "optf",
    "relocatable-link": "r",
    "link-time-opt": "dlto",
    "lto": "dlto",
    "Ofast-compile": "Ofc",
    "machine": "m",
    "gen-host-linker-script": "ghls",
    "uidx-file": "uidx",
}
_LTO_VALUED = {
    "nvvmpath",
    "maxrregcount",
    "Xptxas",
    "Xnvvm",
    "Ofc",
    "split-compile",
    "split-compile-extended",
}
_LTO_ONLY = {*_LTO_VALUED, "dlto", "emit-ptx"}
_VALUED = {
    *_LTO_VALUED,
    *("l", "L", "o", "m", "optf", "ghls", "uidx", "arch", "cpu-arch", "host-ccbin", "time"),
    *("register-link-binaries", "kernels-used", "variables-used"),
}


@dataclass(frozen=True)
class Argument:
    option: str | None  # the short name, or None for an input file
    value: str
    words: tuple[str, ...]

    @property
    def is_for_lto(self) -> bool:
        return self.option in _LTO_ONLY


@dataclass(frozen=True)
class Nvlink:
    program: str
    arguments: tuple[Argument, ...]

    @staticmethod
    def parse(command: Sequence[str]) -> "Nvlink":
        arguments, words = [], iter(command[1:])
        for word in words:
            name, equals, value = word.lstrip("-").partition("=")
            name = _SHORT.get(name, name)
            if not word.startswith("-"):
                arguments.append(Argument(None, word, (word,)))
            elif name in _VALUED and not equals:
                value = next(words, "")
                arguments.append(Argument(name, value, (word, value)))
            elif word[:2] in ("-l", "-L") and name not in _VALUED | _LTO_ONLY:
                arguments += [Argument(word[1], v, (word[:2] + v,)) for v in word[2:].split(",")]
            else:
                arguments.append(Argument(name, value, (word,)))
        return Nvlink(command[0], tuple(arguments))

    def values(self, option: str) -> list[str]:
        return [argument.value for argument in self.arguments if argument.option == option]

    @property
    def arch(self) -> Arch:
        return Arch.parse(self.values("arch")[-1])

    @property
    def ptxas_options(self) -> list[str]:
        options = [word for value in self.values("Xptxas") for word in shlex.split(value)]
        return options + [f"-maxrregcount={count}" for count in self.values("maxrregcount")]

    @property
    def is_whole_program(self) -> bool:
        """False if the result is linked again, or an options file may name more inputs."""
        return not self.values("r") and not self.values("optf")

    def file_of(self, argument: Argument) -> Path | None:
        """The input that an argument names, if it exists. nvlink reports those that do not."""
        paths = []
        if argument.option is None:
            paths = [Path(argument.value)]
        elif argument.option == "l":
            paths = [Path(folder, f"lib{argument.value}.a") for folder in self.values("L")]
        return next((path for path in paths if path.is_file()), None)

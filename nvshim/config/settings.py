"""nvshim's own settings, as the compiler reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nvshim.config.setting_table import PASS_KINDS, SWITCHES, Assignment, listed


@dataclass(frozen=True)
class UserPass:
    kind: str  # "pass" or "pass-command"
    value: str


@dataclass(frozen=True)
class Settings:
    dump_ir: Path | None = None
    frontend: str = "auto"
    passes: tuple[UserPass, ...] = ()  # in the order given
    link_ir: tuple[Path, ...] = ()
    link_host: tuple[Path, ...] = ()
    kernel: tuple[str, ...] | None = None
    opt: int = 3
    levels: tuple[tuple[int, str], ...] = ()  # each with a kernel pattern
    llvm_options: tuple[str, ...] = ()
    override_ir: Path | None = None
    embed_ir: bool = False
    tuning: Path | None = None
    cache: Path | None = None
    nvcc: Path | None = None
    clang: Path | None = None
    disabled: tuple[tuple[str, str], ...] = ()  # steps, each with a kernel pattern
    bisect_limit: int | None = None
    dump_after: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # the steps whose remarks are printed, or "all"
    # From the compile's own command, for the files of `link-ir` and `link-host`.
    include_folders: tuple[Path, ...] = ()
    host_options: tuple[str, ...] = ()

    @property
    def records_remarks(self) -> bool:
        return bool(self.remarks or self.dump_ir)

    @property
    def caveat(self) -> str | None:
        if not self.kernel or self.opt == 3 or self.levels:
            return None
        only = f"opt={self.opt}@{','.join(self.kernel)}"
        return f"opt={self.opt} applies to every kernel, whatever `kernel` says; {only} limits it"

    @property
    def named_kernels(self) -> tuple[str, ...]:
        """The patterns of `opt=LEVEL@KERNELS`, whose kernels nvshim must build itself."""
        return tuple(pattern for _, pattern in self.levels)

    @property
    def transforms_ir(self) -> bool:
        return bool(self.passes or self.link_ir)

    @property
    def instruments(self) -> bool:
        """Whether the user's own code takes part in the compile."""
        return self.transforms_ir or bool(self.link_host)


def resolve(assignments: Sequence[Assignment]) -> Settings:
    last = dict(assignments)

    def path(name: str) -> Path | None:
        return Path(last[name]) if last.get(name) else None

    def every(name: str) -> list[str]:
        return [value for key, value in assignments if key == name and value]

    def names(name: str) -> tuple[str, ...]:
        return tuple(each for value in every(name) for each in listed(value))

    levels = [value.partition("@") for value in every("opt")]
    return Settings(
        dump_ir=path("dump-ir"),
        frontend=last.get("frontend") or "auto",
        passes=tuple(UserPass(n, v) for n, v in assignments if n in PASS_KINDS and v),
        link_ir=tuple(map(Path, every("link-ir"))),
        link_host=tuple(map(Path, every("link-host"))),
        kernel=names("kernel") or None,
        opt=int(["3", *(level for level, _, kernels in levels if not kernels)][-1]),
        levels=tuple((int(n), each) for n, _, kernels in levels for each in listed(kernels)),
        bisect_limit=int(last["bisect-limit"]) if last.get("bisect-limit") else None,
        dump_after=names("dump-after"),
        remarks=names("remarks"),
        llvm_options=tuple(every("llvm-option")),
        override_ir=path("override-ir"),
        embed_ir=bool(last.get("embed-ir")),
        tuning=path("tuning"),
        cache=path("cache"),
        nvcc=path("nvcc"),
        clang=path("clang"),
        disabled=tuple(
            (name.removeprefix("no-"), "*" if each == "1" else each)
            for name in SWITCHES
            for each in names(name)
        ),
    )

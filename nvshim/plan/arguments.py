"""What nvshim needs to know of an nvcc command line. nvcc itself parses and judges it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nvshim.config.setting_table import (
    FLAG_PREFIX,
    TABLE,
    Assignment,
    Setting,
    assign,
    reject_misspelt,
)
from nvshim.support.errors import NvshimError

# Every option that takes a value, so that the value is never mistaken for an option or an input.
_VALUE_OPTIONS = """
    output-file/o dependency-output/MF dependency-target-name/MT pre-include/include library/l
    define-macro/D undefine-macro/U include-path/I system-include/isystem library-path/L
    output-directory/odir compiler-bindir/ccbin archiver-binary/arbin cudart/cudart
    cudadevrt/cudadevrt libdevice-directory/ldir target-directory/target-dir
    optimization-info/opt-info optimize/O Ofast-compile/Ofc dopt/dopt x/x std/std machine/m
    ftemplate-backtrace-limit/ftemplate-backtrace-limit ftemplate-depth/ftemplate-depth
    compiler-options/Xcompiler linker-options/Xlinker archive-options/Xarchive
    ptxas-options/Xptxas nvlink-options/Xnvlink cudafe-options/Xcudafe cicc-options/Xcicc
    fatbin-options/Xfatbin static-global-template-stub/static-global-template-stub
    device-entity-has-hidden-visibility/device-entity-has-hidden-visibility threads/t
    split-compile/split-compile split-compile-extended/split-compile-extended
    fdevice-time-trace/fdevice-time-trace keep-dir/keep-dir time/time run-args/run-args
    input-drive-prefix/idp dependency-drive-prefix/ddp drive-prefix/dp gpu-architecture/arch
    gpu-code/code generate-code/gencode relocatable-device-code/rdc entries/e
    maxrregcount/maxrregcount ftz/ftz prec-div/prec-div prec-sqrt/prec-sqrt fmad/fmad
    default-stream/default-stream Werror/Werror diag-error/diag-error diag-suppress/diag-suppress
    diag-warn/diag-warn host-linker-script/hls brief-diagnostics/brief-diag
    jump-table-density/jtd device-stack-protector/device-stack-protector
    compress-mode/compress-mode frandom-seed/frandom-seed sanitize/sanitize options-file/optf
    apply-controls/apply-controls fdevice-sanitize/fdevice-sanitize fmax-errors/fmax-errors
    fdevice-time-trace-granularity/fdevice-time-trace-granularity nvprune-options/Xnvprune
    stdlib/stdlib tile-preview/tile-preview tileiras-options/Xtileiras
"""
# The options without a value that change what nvshim does.
_SWITCHES = """
    dryrun/dryrun verbose/v keep/keep save-temps/save-temps clean-targets/clean run/run help/h
    version/V list-gpu-code/code-ls list-gpu-arch/arch-ls preprocess/E dlink-time-opt/dlto lto/lto
    generate-dependencies/M generate-nonsystem-dependencies/MM generate-dependency-targets/MP
    generate-nonsystem-dependencies-with-compile/MMD link/link
"""
_DEVICE_SUFFIXES = (".cu", ".cup", ".ptx")
_QUESTIONS = ("help", "version", "list-gpu-code", "list-gpu-arch", "clean-targets")
_MAX_NESTING = 20  # of options files; nvcc reports a cycle itself


def _long_names(table: str) -> dict[str, str]:
    pairs = [entry.split("/") for entry in table.split()]
    return {spelling: long for long, short in pairs for spelling in (f"--{long}", f"-{short}")}


VALUE_OPTIONS = _long_names(_VALUE_OPTIONS)
_SWITCH_OPTIONS = _long_names(_SWITCHES)


class Arguments:
    """A command line, with its options files and nvcc's two flag variables read."""

    def __init__(
        self, words: tuple[str, ...], options: tuple[tuple[str, str], ...], inputs: tuple[str, ...]
    ) -> None:
        self.words = words  # as given
        self.options = options  # long name and value
        self.inputs = inputs

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def value(self, name: str) -> str | None:
        return dict(self.options).get(name)

    @property
    def may_compile_device_code(self) -> bool:
        """False only where nvcc's plan is sure to hold nothing for nvshim."""
        if self.has(*_QUESTIONS):
            return False
        targets = ("gpu-architecture", "gpu-code", "generate-code")
        return (
            self.value("x") == "cu"
            or any(name.endswith(_DEVICE_SUFFIXES) for name in self.inputs)
            or self.has("dlink-time-opt", "lto")
            or any(name in targets and "lto_" in value for name, value in self.options)
        )


def scan(words: Sequence[str], environment: Mapping[str, str]) -> Arguments:
    before = environment.get("NVCC_PREPEND_FLAGS", "").split()
    after = environment.get("NVCC_APPEND_FLAGS", "").split()
    found = list(_read([*before, *words, *after], depth=0))
    return Arguments(
        tuple(words),
        options=tuple((name, value) for name, value in found if name),
        inputs=tuple(value for name, value in found if not name),
    )


def _read(words: Sequence[str], depth: int) -> Iterator[tuple[str, str]]:
    """Known options as (long name, value), and inputs as ("", name)."""
    remaining = iter(words)
    for word in remaining:
        spelling, equals, value = word.partition("=")
        if name := VALUE_OPTIONS.get(spelling):
            value = value if equals else next(remaining, "")
            if name == "options-file" and depth < _MAX_NESTING:
                for file in value.split(","):
                    yield from _read(_options_in(Path(file)), depth + 1)
            yield name, value
        elif word in _SWITCH_OPTIONS:
            yield _SWITCH_OPTIONS[word], ""
        elif word.startswith("-t") and word[2:].isdigit():
            yield "threads", word[2:]
        elif word == "-" or not word.startswith("-"):
            yield "", word


def _options_in(file: Path) -> list[str]:
    """The words of an options file: double quotes group, a backslash escapes, and that is all."""
    if file.is_fifo():  # only nvcc may read it, and it might name a source
        return ["unread.cu"]
    try:
        text = file.read_text(errors="surrogateescape")
    except OSError:
        return []  # nvcc reports it
    words = re.findall(r'(?:\\.|"(?:\\.|[^"\\])*"|[^\s\\"])+', text, re.DOTALL)
    return [re.sub(r'\\(.)|"', lambda match: match[1] or "", word) for word in words]


def take_settings(
    words: Sequence[str], short: bool, until_operand: bool = False
) -> tuple[list[Assignment], list[str]]:
    """Part nvshim's flags from the other words. With `short`, they need no `--nvshim-` prefix."""
    assignments: list[Assignment] = []
    rest: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if until_operand and (word == "--" or not word.startswith("-")):
            return assignments, [*rest, word, *remaining]
        flag, equals, value = word.partition("=")
        setting = _setting_for(flag, short)
        if setting is None:
            rest.append(word)
            if word in VALUE_OPTIONS and (following := next(remaining, None)) is not None:
                rest.append(following)
            continue
        given = value if equals else "1" if setting.optional else next(remaining, None)
        if given is None:
            raise NvshimError(f"{flag} needs a value: {flag}={setting.placeholder}")
        assignments.append(assign(setting, given))
    return assignments, rest


def _setting_for(flag: str, short: bool) -> Setting | None:
    if flag.startswith(FLAG_PREFIX):
        prefix = FLAG_PREFIX
    elif short and flag.startswith("--") and flag not in VALUE_OPTIONS | _SWITCH_OPTIONS:
        prefix = "--"  # only a near miss is rejected: the others are for nvcc to judge
    else:
        return None
    name = flag.removeprefix(prefix)
    if name not in TABLE:
        reject_misspelt(name, prefix.__add__, is_ours=prefix == FLAG_PREFIX)
    return TABLE.get(name)

"""Makes PTX into a kernel that can stand in for the program's own."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from nvshim.backend import entries, ptxas
from nvshim.backend.call_graph import SYMBOL, graph_of
from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.formats.arch import Arch
from nvshim.formats.ptx.listing import Listing
from nvshim.replay.units import NotReplayed
from nvshim.support import process
from nvshim.support.errors import one_line
from nvshim.toolkit.toolchain import Toolchain

WATCHDOG = "__nvshim_watchdog"  # a deadline, and whether it has passed
_PRINTF = re.compile(r"\.extern \.func\s*\([^)]*\)\s*vprintf\s*\([^)]*\)\s*;")
_SILENT = (
    ".func (.param .b32 count) __nvshim_silent(.param .b64 format, .param .b64 values)\n"
    "{\n\tst.param.b32 [count], 0;\n\tret;\n}"
)
_WATCH = (
    "{ .reg .pred late; .reg .u64 now, end; mov.u64 now, %globaltimer; "
    f"ld.global.u64 end, [{WATCHDOG}]; setp.gt.u64 late, now, end; "
    f"@late st.global.u64 [{WATCHDOG}+8], now; @late exit; }}\n\t"
)


def _with_bodies(text: str, change: Callable[[str], str]) -> str:
    lines = text.split("\n")
    for function in sorted(graph_of(text).defined.values(), key=lambda each: -each.line):
        assert function.source
        if (changed := change(function.text)) != function.text:
            first = function.source.line - 1
            head = lines[first][: lines[first].index("{") + 1]
            lines[first : first + function.text.count("\n") + 1] = [f"{head}{changed}}}"]
    return "\n".join(lines)


def bound(text: str, addresses: Mapping[str, int]) -> str:
    """With the program's own variables in the place of those that its module would have."""
    use = re.compile(rf"({SYMBOL.pattern})(?:\s*\+\s*(-?\d+))?")

    def change(body: str) -> str:
        registers: dict[int, str] = {}

        def register(found: re.Match[str]) -> str:
            if found[1] not in addresses:
                return found[0]
            address = addresses[found[1]] + int(found[2] or 0)
            return registers.setdefault(address, f"%bound{len(registers)}")

        body = use.sub(register, body)
        return (
            "".join(f"\n\t.reg .u64 {n};\n\tmov.u64 {n}, {at};" for at, n in registers.items())
            + body
        )

    return _with_bodies(text, change) if addresses else text


def silenced(text: str) -> str:
    return re.sub(r"\bvprintf\b", "__nvshim_silent", _PRINTF.sub(_SILENT, text))


def watched(text: str, kernel: str, registers: int) -> str:
    """Every thread ends at its next branch once the deadline has passed."""
    listing = Listing(text)
    sites = (each for each in listing.scan("bra") if each.opcode)
    text = listing.edited((s, f"{_WATCH}{s.guard}{s.opcode} {s.arguments};") for s in sites)
    text = text.replace(
        ".address_size 64", f".address_size 64\n.weak .global .align 8 .u64 {WATCHDOG}[2];", 1
    )
    own = ptx.parse(text).functions.get(kernel)
    return entries.with_register_limits(text, {kernel: max(registers, 24)} if own else {})


def unoptimised(options: CodeOptions) -> CodeOptions:
    flags = (*ptxas.flags(options), "-O0")
    return replace(options, ptxas_arch=options.arch, ptxas_options=flags)


@dataclass(frozen=True)
class Assembler:
    toolchain: Toolchain
    device: Arch
    scratch: Path

    def image(self, kernel: str, units: Sequence[tuple[str, CodeOptions]]) -> bytes:
        """A cubin with at least this kernel, from the PTX of its units."""
        with TemporaryDirectory(dir=self.scratch) as name:
            folder, arch = Path(name), self._arch(units[0][1])
            cubins = [folder / f"{number}.cubin" for number in range(len(units))]
            for (text, options), cubin in zip(units, cubins, strict=True):
                (source := cubin.with_suffix(".ptx")).write_text(text, "utf-8", "surrogateescape")
                options = replace(options, ptxas_options=ptxas.flags(options), ptxas_arch=arch)
                trial = ptxas.assemble(self.toolchain.ptxas, source, cubin, options, [kernel])
                if not trial.succeeded:
                    raise NotReplayed(f"ptxas fails: {one_line(trial.messages)}")
            return (
                self._linked(cubins, arch) if units[0][1].relocatable else cubins[0]
            ).read_bytes()

    def _arch(self, options: CodeOptions) -> str:
        return str(self.device._replace(specificity=Arch.parse(options.arch).specificity))

    def _linked(self, cubins: list[Path], arch: str) -> Path:
        output, tools = cubins[0].with_name("linked.cubin"), self.toolchain
        folders = (f"-L{tools.top / each}" for each in ("lib64", "lib"))
        command = [
            tools.ptxas.with_name("nvlink"),
            f"-arch={arch}",
            *cubins,
            *folders,
            "-lcudadevrt",
            "-o",
            output,
        ]
        if (result := process.capture([*map(str, command)])).returncode:
            why = one_line(result.stderr.decode(errors="replace"))
            raise NotReplayed(f"its units do not link, as when one lacks embed-ir: {why}")
        return output

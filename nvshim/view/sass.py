"""Assembles a dump's PTX as its build did, and reads the machine code."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from nvshim.backend import ptxas
from nvshim.backend.ptxas import Usage
from nvshim.config.setting_table import from_environment
from nvshim.config.settings import resolve
from nvshim.config.unit import CodeOptions
from nvshim.device.listing import Listing, Row
from nvshim.driver.context import find_toolchain
from nvshim.formats.elf import Elf
from nvshim.support import process
from nvshim.support.errors import NvshimError, one_line
from nvshim.toolkit.locate import NoToolkit, find_nvcc, installed
from nvshim.toolkit.toolchain import Toolchain
from nvshim.view.placing import carried

_FUNCTION = re.compile(r"\s*\.type\s+(\S+),@function")
_PTX_LINE = re.compile(r'\s*//## File ".*", line (\d+)')
_INSTRUCTION = re.compile(r"\s*(/\*[0-9a-f]+\*/)[\s{]*(@\S+)?\s*([A-Z][\w.]*)(.*?)\s*;?\s*$")
_LABEL = re.compile(r"\.L_\w+")
_CONDITION = re.compile(r"\s*!?U?[PR]\d+,")
_JUMPS = ("BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU")
_EXITS = ("EXIT", "RET", "KILL")


@dataclass(frozen=True)
class Tools:
    ptxas: Path
    nvdisasm: Path | None
    include: Path

    @staticmethod
    def of(toolchain: Toolchain) -> "Tools":
        """A newer nvdisasm may have dropped an old GPU, so the toolkit's own comes first."""
        wheels = (each for top in installed("nvidia") for each in top.glob("cu[0-9]*/bin"))
        folders = ":".join(map(str, (toolchain.ptxas.parent, *sorted(wheels, reverse=True))))
        found = process.which("nvdisasm", folders) or process.which("nvdisasm")
        return Tools(toolchain.ptxas, next(iter(found), None), toolchain.include)


def find_tools(nvcc: Path | None = None) -> Tools | None:
    """A dump may be read on a machine that has no toolkit."""
    try:
        chosen = nvcc or resolve(from_environment(os.environ)).nvcc
        return Tools.of(find_toolchain(find_nvcc(chosen)))
    except NoToolkit:
        return None


@dataclass(frozen=True)
class Assembled:
    usage: dict[str, Usage]
    code: Listing  # empty without nvdisasm


def assemble(text: str, options: CodeOptions, tools: Tools, notes: list[str]) -> Assembled:
    with TemporaryDirectory(prefix="nvshim-") as folder:
        file, cubin = Path(folder, "unit.ptx"), Path(folder, "unit.cubin")
        file.write_text(text, "utf-8", "surrogateescape")
        if not (trial := ptxas.assemble(tools.ptxas, file, cubin, options)).succeeded:
            messages = one_line(trial.messages.replace(f"{folder}/", ""))
            notes.append(f"ptxas cannot assemble its PTX: {messages}")
        try:
            code = _machine_code(file, cubin, options, tools) if trial.succeeded else {}
        except NvshimError as error:
            notes.append(str(error))
            code = {}
        return Assembled(trial.usage, code)


def _machine_code(file: Path, cubin: Path, options: CodeOptions, tools: Tools) -> Listing:
    """Only -lineinfo ties SASS to lines of PTX, and that may change the code."""
    if tools.nvdisasm is None:
        return {}
    flags, twin = (*ptxas.flags(options), "-lineinfo"), cubin.with_name("lines.cubin")
    lined = replace(options, ptxas_arch=options.ptxas_arch or options.arch, ptxas_options=flags)
    has_own = options.debug or options.line_info
    if has_own or not ptxas.assemble(tools.ptxas, file, twin, lined).succeeded:
        return _disassemble(tools.nvdisasm, cubin)
    twins = _disassemble(tools.nvdisasm, twin)
    sections = [f".text.{name}" for name in twins]
    real, other = (list(map(Elf(e.read_bytes()).contents_of, sections)) for e in (cubin, twin))
    if real == other:
        return twins
    code = _disassemble(tools.nvdisasm, cubin)
    for name in code.keys() & twins.keys():
        ours, theirs = ([row for row in each[name] if row.opcode] for each in (code, twins))
        opcodes, lines = [row.opcode for row in theirs], [row.ptx_line for row in theirs]
        for row, line in zip(ours, carried([e.opcode for e in ours], opcodes, lines), strict=True):
            row.ptx_line = line
    return code


def _disassemble(nvdisasm: Path, cubin: Path) -> Listing:
    result = process.capture([nvdisasm, "--print-code", "--print-line-info-ptx", cubin])
    if result.returncode:
        raise NvshimError(f"nvdisasm fails: {one_line(result.stderr.decode(errors='replace'))}")
    return parse(result.stdout.decode(errors="replace"))


def parse(text: str) -> Listing:
    """What nvdisasm prints, without the padding after each function."""
    functions: Listing = {}
    rows: list[Row] = []
    ptx_line = 0
    for line in text.split("\n"):
        if found := _INSTRUCTION.match(line):
            rows.append(_instruction(ptx_line, *found.groups("")))
        elif found := _PTX_LINE.match(line):
            ptx_line = int(found[1])
        elif found := _FUNCTION.match(line):
            rows = functions[found[1]] = [Row(f"{found[1]}:")]
            ptx_line = 0
        elif _LABEL.fullmatch(label := line.removesuffix(":")):
            rows.append(Row(line, label=label))
    for rows in functions.values():
        while rows[-1].label or rows[-1].opcode == "NOP":
            rows.pop()
        if len(rows) > 3 and rows[-1].targets == (rows[-2].label,) and rows[-3].targets is not None:
            named = sum(rows[-2].label in (each.targets or ()) for each in rows)
            del rows[len(rows) - 2 * (named == 1 and not rows[-3].falls_through) :]
    return functions


def _instruction(ptx_line: int, address: str, guard: str, opcode: str, rest: str) -> Row:
    row = Row(f"{address} {guard:>5} {opcode}{rest}", opcode, ptx_line=ptx_line)
    if (name := opcode.partition(".")[0]) in (*_JUMPS, *_EXITS):
        row.targets = tuple(dict.fromkeys(_LABEL.findall(rest))) if name in _JUMPS else ()
        is_tested = name == "BRA" and (_CONDITION.match(rest) or ".DIV" in opcode)
        row.falls_through = bool(guard or is_tested or ".CONV" in opcode)
    return row

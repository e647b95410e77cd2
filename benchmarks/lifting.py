"""Measures the lifter: its speed, its linearity, and the share of native instructions."""

import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from nvshim.config.unit import CodeOptions
from nvshim.formats.ptx import parse
from nvshim.formats.ptx.statements import Instruction
from nvshim.frontend.lifter import lift
from nvshim.toolkit.locate import find_nvcc

HERE = Path(__file__).resolve().parent
# The opcode of each assembly statement. The lifter's own empty ones stand for no instruction.
_ASSEMBLY = re.compile(r' asm (?:sideeffect )?"(?:@\S+ )?([a-z{][^ ;"]*)')
_ORDINARY = re.compile(
    r"(ld|st|bra|brx|call|ret)\b(?!.*\.(L[12]::|c[agsv]\b|lu\b|w[bt]\b|relaxed))"
)

# One function that grows, with a value that lives from each branch to the next.
_LINK = """
    ld.global.f32 %f{0}, [%rd1+{0}000];
    setp.gt.f32 %p{0}, %f{0}, 0f00000000;
    @%p{0} bra skip{0};
    fma.rn.f32 %f0, %f{0}, %f{0}, %f0;
    @!%p{0} st.global.f32 [%rd1+{0}000], %f0;
skip{0}:"""


def _long_kernel(links: int) -> str:
    body = "".join(_LINK.format(index) for index in range(1, links))
    return f""".version 8.0\n.target sm_90\n.address_size 64
        .entry k(.param .u64 a) {{ .reg .f32 %f<{links}>; .reg .pred %p<{links}>; .reg .b64 %rd1;
        ld.param.u64 %rd1, [a]; {body} ret; }}"""


def _timed_lift(text: str) -> tuple[float, str]:
    """CPU seconds to parse and lift, the least of three runs."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        module = parse(text)
        ir = lift(module, CodeOptions(module.target), keep_lines=True)
        seconds.append(time.process_time() - start)
    return min(seconds), ir


def _ptx_of(path: Path, arch: str) -> str:
    if path.suffix == ".ptx":
        return path.read_text("utf-8", "surrogateescape")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.ptx")
        command = [find_nvcc(None), "-w", "-ptx", f"-arch={arch}", path, "-o", output]
        subprocess.run(command, check=True)
        return _ptx_of(output, arch)


def _instruction_count(text: str) -> int:
    statements = (each for f in parse(text).functions.values() for each in f.statements())
    return sum(isinstance(each, Instruction) for each in statements)


def _row(name: str, size: int, seconds: float, count: int, assembly: int) -> str:
    native = 1 - assembly / max(count, 1)
    return f"{name:24} {size / 1e6:7.3f} {seconds / size * 1e6:6.2f} {count:12} {native:7.1%}"


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--arch", default="sm_90", show_default=True)
def main(files: tuple[Path, ...], arch: str) -> None:
    """Lift FILES (.cu or .ptx), by default the kernels beside this script."""
    rows, opcodes = [], Counter[str]()
    click.echo(f"{'program':24} {'MB':>7} {'s/MB':>6} {'instructions':>12} {'native':>7}")
    for path in files or sorted(HERE.glob("kernels/*.cu")):
        text = _ptx_of(path, arch)
        seconds, ir = _timed_lift(text)
        assembly = _ASSEMBLY.findall(ir)
        opcodes.update(assembly)
        rows.append((len(text), seconds, _instruction_count(text), len(assembly)))
        click.echo(_row(path.stem, *rows[-1]))
    click.echo(_row("all", *map(sum, zip(*rows, strict=True))))
    click.echo(f"\nCommonest assembly: {dict(opcodes.most_common(8))}")
    ordinary = {opcode: count for opcode, count in opcodes.items() if _ORDINARY.match(opcode)}
    click.echo(f"Ordinary loads, stores, branches and calls left as assembly: {ordinary or 'none'}")
    click.echo("\nOne growing kernel:")
    for links in (1_000, 4_000, 16_000):
        text = _long_kernel(links)
        click.echo(_row(f"{links} branches", len(text), _timed_lift(text)[0], 5 * links - 3, 0))


if __name__ == "__main__":
    main()

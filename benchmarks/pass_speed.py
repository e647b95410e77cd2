"""Times passes on generated modules, to show that the cost is linear in their size."""

import tempfile
import time
from pathlib import Path

import click

from nvshim.config.settings import Settings, UserPass
from nvshim.config.unit import CodeOptions
from nvshim.instrument.session import Session
from nvshim.ir import llvm
from nvshim.toolkit.toolchain import Toolchain

TRACE = Path(__file__).resolve().parent.parent / "fixtures/passes/trace.py"
HEADER = """
target triple = "nvptx64-nvidia-cuda"
declare void @on_access(ptr, i64, i32)
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "generated.cu", directory: "/")
!3 = distinct !DISubprogram(file: !2, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DISubroutineType(types: !{})
"""
# Ten instructions on two source lines; two of them touch memory.
STEP = """
  %i{n} = add i32 %i, {n}, {first}
  %j{n} = xor i32 %i{n}, %i, {first}
  %k{n} = zext i32 %j{n} to i64, {first}
  %from{n} = getelementptr float, ptr addrspace(1) %p, i64 %k{n}, {first}
  %x{n} = load float, ptr addrspace(1) %from{n}, align 4, {first}
  %y{n} = fmul contract float %x{n}, %a, {second}
  %z{n} = fadd contract float %y{n}, %a, {second}
  %l{n} = shl i64 %k{n}, 1, {second}
  %to{n} = getelementptr float, ptr addrspace(1) %p, i64 %l{n}, {second}
  store float %z{n}, ptr addrspace(1) %to{n}, align 4, {second}"""


def generate(instructions: int) -> str:
    """One kernel, with a block for every hundred instructions."""
    parts = [HEADER, "define ptx_kernel void @k(ptr addrspace(1) %p, i32 %i, float %a) !dbg !3 {"]
    for n in range(instructions // 10):
        first, second = (f"!dbg !DILocation(line: {2 * n + at}, scope: !3)" for at in (1, 2))
        parts.append(STEP.format(n=n, first=first, second=second))
        parts += [f"  br label %b{n}\nb{n}:"] * (n % 10 == 9)
    return str(llvm.parse("\n".join([*parts, "  ret void\n}"])))


def seconds(name: str, ir: str) -> float:
    """CPU time to parse the module, run the pass, print the result and verify it."""
    settings = Settings(passes=(UserPass("pass", name),))
    with tempfile.TemporaryDirectory() as scratch:
        toolchain = Toolchain(*[Path(scratch)] * 5)
        session = Session(settings, toolchain, CodeOptions("sm_90"), "timed", Path(scratch))
        start = time.process_time()
        next(session.run("optimized", ir))
        return time.process_time() - start


@click.command()
@click.argument("passes", nargs=-1)
@click.option("--size", "sizes", type=int, multiple=True, default=(10_000, 100_000))
def main(passes: tuple[str, ...], sizes: tuple[int, ...]) -> None:
    """Time PASSES, by default the tutorial's, count and fpcheck."""
    for size in sizes:
        ir = generate(size)
        for name in passes or (str(TRACE), "count", "fpcheck"):
            click.echo(f"{Path(name).stem:10}{size:10,} instructions{seconds(name, ir):8.2f} s")


if __name__ == "__main__":
    main()

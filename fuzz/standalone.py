"""Saves a kernel as a program that holds its inputs and prints its outputs."""

import struct
import textwrap
from pathlib import Path

from fuzz.generator.kernels import Kernel
from fuzz.generator.sources import write_sources
from fuzz.launch import BUFFERS, DYNAMIC_SHARED, Argument, Launch, Pointer, pool

_HARNESS = Path(__file__).with_name("standalone.cuh").read_text()


def save(kernel: Kernel, folder: Path, options: list[str], remark: str) -> None:
    source, *others = write_sources([kernel], folder)
    command = " ".join(["nvcc", *options, *(each.name for each in (source, *others))])
    heading = textwrap.indent(f"{remark}\n{command} && ./a.out", "// ")
    source.write_text(f'{heading}\n{source.read_text()}\n#include "main.cuh"\n')
    (folder / "main.cuh").write_text(_HARNESS + _main(kernel.launch))


def _main(launch: Launch) -> str:
    buffers = {name: BUFFERS[name] for name in launch.buffers}
    start = "cudaLaunchCooperativeKernel" if launch.is_cooperative else "cudaLaunchKernel"
    shape = f"{launch.blocks}, {launch.threads}, arguments, {DYNAMIC_SHARED}, 0"
    lines = [
        *(
            f"char *{name}_ = filled({each.pool}_pool, {launch.rotation // 4}, {each.size // 4});"
            for name, each in buffers.items()
        ),
        f"void *arguments[{len(launch.arguments) + 1}] = {{",
        *(f"    {_argument(each)}," for each in launch.arguments),
        "};",
        f"check({start}((void *){launch.kernel}, {shape}));",
        *(
            f'show("{name}", {name}_, {each.size // 4});'
            for name, each in buffers.items()
            if each.is_compared
        ),
    ]
    pools = "".join(map(_pool, sorted({each.pool for each in buffers.values()})))
    return pools + "\nint main() {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _argument(argument: Argument) -> str:
    members = [
        f"{each.buffer}_ + {each.offset}" if isinstance(each, Pointer) else str(each)
        for each in argument
    ]
    return f"packed({', '.join(members)})"


def _pool(name: str) -> str:
    words = ", ".join(hex(word) for (word,) in struct.iter_unpack("I", pool(name)))
    return f"\nconst std::vector<u32> {name}_pool = {{\n{textwrap.fill(words, 100)}}};\n"

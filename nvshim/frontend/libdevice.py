"""One function of libdevice as a file of hooks, so that a pass may call it."""

from pathlib import Path

from nvshim.config.unit import CodeOptions
from nvshim.frontend.lowered_c import clang, ir_repairs
from nvshim.pipeline import optimize
from nvshim.toolkit.toolchain import Toolchain


def function_ir(name: str, options: CodeOptions, toolchain: Toolchain, scratch: Path) -> str:
    """If libdevice has no such function, it is only declared."""
    scratch.mkdir(parents=True, exist_ok=True)
    flags = ["-O2", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(toolchain.libdevice)]
    text = f"void {name}(void); void *wanted = {name};"
    module = clang.compile_c([text], flags, options, toolchain, scratch / "libdevice.c")
    ir_repairs.repair(module, options, {})
    del module.globals["wanted"]
    module.functions[name].linkage = "external"
    return str(optimize.canonicalize(str(module), options))

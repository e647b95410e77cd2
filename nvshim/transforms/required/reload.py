"""Reads memory afresh after a wait for another block, even through `__ldg` or in lifted code.

    wait; ld.global.nc %p    =>    wait; ld.global %p

ptxas may move such a load above the wait here, and not in nvcc's build.
"""

from nvshim.analysis import inline_ptx
from nvshim.analysis.synchronisation import Waits
from nvshim.ir.model import Function, Instruction
from nvshim.transforms.transform import Context, transform


@transform("reload-after-waits", required=True)
def reload_after_waits(function: Function, context: Context) -> None:
    loads = [*function.with_metadata("invariant.load"), *filter(_cached, function.assembly())]
    late = context.get(Waits).following(function) if loads else set()
    for load in filter(late.__contains__, loads):
        context.fired(load, "the load follows a wait, and is not cached")
        load.attach("invariant.load", None)
        for opcode in _cached(load):
            assert load.assembly
            template = load.assembly.template.replace(opcode, opcode.replace(".nc", ""))
            load.call = load.call.with_template(template)


def _cached(load: Instruction) -> list[str]:
    """Its opcodes that read through the cache for constant data."""
    is_suspect = load.assembly and ".nc" in load.assembly.template  # most need not be parsed
    opcodes = inline_ptx.opcodes(load.assembly.template) if load.assembly and is_suspect else ()
    return [each for each in opcodes if each.startswith("ld.") and "nc" in each.split(".")]

"""Lifts the pauses that steered LLVM's unroller, which would reach ptxas as "nounroll"."""

from nvshim.ir.model import Function, Module
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.unrolling import PAUSE, RESUMED


@transform("resume-unrolling", required=True)
def resume_unrolling(function: Function, context: Context) -> None:
    context.get(_resume)


def _resume(module: Module) -> None:
    """LLVM gives all loops one node for it."""
    module.metadata.replace(PAUSE, RESUMED)

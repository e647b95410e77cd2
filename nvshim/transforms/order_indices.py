"""Reads a block's size before its index, so that ptxas takes the size as a constant operand.

    %b = ctaid.x; %n = ntid.x; mul %b, %n    =>    %n = ntid.x; %b = ctaid.x; mul %b, %n

ptxas puts the factor that is defined first in a uniform register. If that is the index, the size
needs a slow load from the constant bank, which is much of the life of a short thread.

Legal because both registers are fixed while the thread runs.
"""

from nvshim.analysis.effects import REGISTER
from nvshim.analysis.flow import Flow
from nvshim.ir.model import Function
from nvshim.transforms.transform import Context, kernels, transform


@transform("order-indices", on=kernels, at_any_size=True)
def order_indices(kernel: Function, context: Context) -> None:
    if kernel.find("phi") and kernel.get(Flow).retreating_edges:
        return  # its threads live longer, and the change only perturbs the schedule of its loops
    for axis in "xyz":
        index, size = f"{REGISTER}ctaid.{axis}", f"{REGISTER}ntid.{axis}"
        reads = [each for each in kernel.calls(REGISTER) if each.callee in (index, size)]
        is_reversed = [each.callee for each in reads[:2]] == [index, size]
        if is_reversed and reads[0].block is reads[1].block:
            context.fired(reads[1], f"blockDim.{axis} is read before blockIdx.{axis}")
            reads[1].move_before(reads[0])

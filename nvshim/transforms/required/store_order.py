"""Keeps in order the stores of a specialised body that two lanes may make to one place.

    store %p[0]; ... store %p[3]    =>    store volatile %p[0]; ... store volatile %p[3]

Told that an argument is aligned, LLVM makes vectors of them where nvcc cannot. ptxas orders those
as their registers suit it, so the earlier of two lanes' stores might win.
"""

from collections import defaultdict

from nvshim.analysis.effects import is_plain_global
from nvshim.analysis.flow import Flow
from nvshim.analysis.lanes import Lanes
from nvshim.analysis.pointers import Pointers
from nvshim.ir.model import Function, Instruction
from nvshim.transforms.specialize import ALIGNED
from nvshim.transforms.transform import Context, transform


@transform("keep-store-order", on=lambda function: ALIGNED in function.attributes, required=True)
def keep_store_order(kernel: Function, context: Context) -> None:
    kernel.attributes.discard(ALIGNED)
    flow, pointers, lanes = kernel.get(Flow), kernel.get(Pointers), kernel.get(Lanes)
    starts = {each.block.label for each in kernel.calls("llvm.assume")} & {*flow.order}
    suspects: list[Instruction] = []
    for label in flow.order:
        is_told = any(flow.dominates(start, label) for start in starts)
        by_base = defaultdict[str, dict[Instruction, int]](dict)
        for store in (e for e in flow.blocks[label] if e.opcode == "store" and is_plain_global(e)):
            base, offset = pointers.base_and_offset(store.pointer.text)
            by_base[base][store] = offset
        for base, stores in by_base.items():
            extent = max(at + each.size for each, at in stores.items()) - min(stores.values())
            may_merge = len(stores) > 1 and (is_told or any(e.alignment > e.size for e in stores))
            if may_merge and lanes.may_overlap(base, flow.blocks[label], extent):
                suspects += stores
    for store in suspects:
        context.fired(store, "the store keeps its place, as another lane's may overlap it")
        store.add_flag("volatile")

"""Has each block of a large grid ask L2 for the data of a block that will start soon.

    load %a[i(block)]    =>    if (the grid is large) prefetch %a[i(block + lead)]
                               load %a[i(block)]

A thread that reads a few bytes and ends spends its life waiting for DRAM, and all resident threads
together ask for too little to keep it busy. With the data in L2 they end sooner.

Only a tuning file asks for it. A small grid pays for the test, and managed memory migrates more
slowly, and neither can be seen from the kernel.

Legal because a prefetch changes no value, and only addresses that the later block would read are
asked for.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from nvshim.analysis.affine import Affine
from nvshim.analysis.effects import REGISTER, effect
from nvshim.analysis.inline_ptx import has_opcode
from nvshim.analysis.pointers import Pointers
from nvshim.ir.builder import Builder
from nvshim.ir.debug import mark_synthetic
from nvshim.ir.model import Function, Instruction, Value
from nvshim.ir.types import GLOBAL, I1, I32, PTR
from nvshim.toolkit.architectures import architecture
from nvshim.transforms.transform import Context, transform
from nvshim.transforms.utils.rematerialize import Rematerializer, Term

PREFETCH = "nvshim-prefetch"  # a kernel's attribute, from a tuning file
_LEAD_BYTES = 2**22  # asked for, and not yet read: a small part of L2
_MOST_LEAD = 2**19  # threads: about twice as many as are resident
FEWEST_THREADS = 2**22  # the data of a smaller grid is probably in L2 already
_MOST_LOADS = 4  # in the kernel: one with more is busy enough reading from its caches
_MOST_BYTES = 16  # for each thread: with more, DRAM is busy anyway
_MOST_STEPS = 16  # of repeated arithmetic: with more, it costs a short kernel more than it saves
_MOST_BLOCKS = 48  # searched for loads, which bounds compile time


@dataclass(frozen=True)
class _Stream:
    load: Instruction
    address: Term
    condition: Term
    stride: int  # bytes between neighbouring threads


@transform("prefetch", on=lambda function: PREFETCH in function.attributes)
def prefetch(kernel: Function, context: Context) -> None:
    kernel.attributes.discard(PREFETCH)
    if not architecture(context.options.sm).gains_from_prefetch:
        return
    axes, thread_axes = (
        [axis for axis in "xyz" if kernel.calls(f"{REGISTER}{name}.{axis}")]
        for name in ("ctaid", "tid")
    )
    if not axes or kernel.calls("llvm.nvvm.prefetch") or has_opcode(kernel, "prefetch"):
        return
    if sum(each.pointer.type == GLOBAL for each in kernel.find("load")) > _MOST_LOADS:
        return
    name = kernel.fresh_name("block")
    later = Rematerializer(kernel, {axis: f"{name}.{axis}" for axis in axes})
    if not (streams := _affordable(_streams(kernel, later, axes))):
        return
    if (size := sum(each.stride for each in streams)) > _MOST_BYTES:
        context.missed(streams[0].load, f"a thread reads {size} bytes, over {_MOST_BYTES}")
        return
    for stream in streams:
        context.fired(stream.load, "a large grid asks L2 for what a later block will load here")
    build = _Builder(_after_index_arithmetic(kernel), "lead")
    sizes = build.threads_before_each_axis(axes, thread_axes)
    build.enter_if(build(f"icmp uge i32 {sizes[-1]}, {FEWEST_THREADS}"))
    exists = build.later_block(name, axes, sizes, min(_LEAD_BYTES // size, _MOST_LEAD))
    later.emit(_steps(streams), build)
    build.prefetch(streams, exists)


def _streams(kernel: Function, later: Rematerializer, axes: list[str]) -> Iterator[_Stream]:
    """For each array, the first load where every block has its own run of neighbouring bytes."""
    pointers, affine, flow = kernel.get(Pointers), kernel.get(Affine), later.flow
    members, taken = set(), set[str]()
    for label in flow.order[:_MOST_BLOCKS]:
        for load in flow.blocks[label]:
            if load.opcode != "load" or load.flags:
                continue
            if load.type == PTR and later.reads_parameter(load):
                members.add(load.name)  # LLVM learns only later that these are global
            pointer = load.pointer
            arrays = pointers.origins(pointer.text)
            if arrays & taken or not (pointer.type == GLOBAL or arrays <= members):
                continue
            address = later.value(pointer.text)
            if not address or len(address.axes) < len(axes):
                continue
            stride, condition = abs(affine.stride(pointer.text).bytes), later.reaches(label)
            if stride and condition and address.loops | condition.loops <= set(flow.loops[label]):
                taken |= arrays
                yield _Stream(load, address, condition, stride)


def _after_index_arithmetic(kernel: Function) -> Instruction:
    """There the test of the grid's size costs least, since it overlaps reading the indices."""
    entry = kernel.blocks[0].instructions
    start = max((at for at, each in enumerate(entry) if each.opcode == "alloca"), default=0)
    return next(filter(effect, entry[start:]), entry[-1])


def _steps(streams: list[_Stream]) -> set[int]:
    return {step for each in streams for step in each.address.steps | each.condition.steps}


def _affordable(streams: Iterator[_Stream]) -> list[_Stream]:
    chosen: list[_Stream] = []
    for stream in streams:
        if len(_steps([*chosen, stream])) <= _MOST_STEPS:
            chosen.append(stream)
    return chosen


class _Builder(Builder):
    place: Instruction

    def enter_if(self, condition: str) -> None:
        branch, self.place = self.place.function.branch_before(self.place, condition)
        mark_synthetic(branch)

    def _register(self, name: str) -> str:
        return self.call(REGISTER + name, I32).text

    def threads_before_each_axis(self, axes: list[str], thread_axes: list[str]) -> list[str]:
        """How many threads lie between neighbouring blocks on each axis, then in the grid.

        A product that wraps around makes a poor lead, but no wrong address.
        """
        sizes = ["1"]
        for name in [*(f"ntid.{a}" for a in thread_axes), *(f"nctaid.{a}" for a in axes)]:
            sizes.append(self(f"mul i32 {self._register(name)}, {sizes[-1]}"))
        return sizes[len(thread_axes) :]

    def later_block(self, name: str, axes: list[str], sizes: list[str], lead: int) -> str:
        """Step along the outermost axis whose stride is within the lead. Returns if it exists."""
        exists, may_step = "true", "true"
        for axis, size in reversed(list(zip(axes, sizes, strict=False))):
            bits = self.call("llvm.nvvm.flo.u.i32", I32, Value(I32, size), Value(I1, "false")).text
            step = self(f"freeze i32 {self(f'lshr i32 {lead}, {bits}')}")
            step = self(f"select i1 {may_step}, i32 {step}, i32 0")
            may_step = self(f"and i1 {may_step}, {self(f'icmp eq i32 {step}, 0')}")
            index = f"{name}.{axis}"
            self.add(f"add i32 {self._register(f'ctaid.{axis}')}, {step}", index)
            inside = self(f"icmp ult i32 {index}, {self._register(f'nctaid.{axis}')}")
            exists = self(f"and i1 {exists}, {inside}")
        return exists

    def prefetch(self, streams: list[_Stream], exists: str) -> None:
        end = self.place
        for condition in dict.fromkeys(each.condition.name for each in streams):
            self.place = end
            self.enter_if(self(f"freeze i1 {self(f'and i1 {exists}, {condition}')}"))
            for stream in streams:
                if stream.condition.name == condition:
                    address = stream.address.name
                    if stream.load.pointer.type != GLOBAL:
                        address = self(f"addrspacecast ptr {address} to {GLOBAL}")
                    self.call("llvm.nvvm.prefetch.global.L2", "void", Value(GLOBAL, address))

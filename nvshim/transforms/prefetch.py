"""Has each block of a large grid ask L2 for the data of a block that will start soon.

A thread that reads a few bytes and ends spends its life waiting for DRAM, and all resident threads
together ask for too little to keep it busy. With the data in L2 they end sooner.
Only addresses that the later block would read are asked for. Every value must have a name.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nvshim.analysis.inline_ptx import has_opcode
from nvshim.config.unit import CodeOptions
from nvshim.ir.model import Function, Instruction
from nvshim.transforms import motion
from nvshim.transforms.addresses import GLOBAL, origins
from nvshim.transforms.rehearsal import REGISTER, Rehearsal, Term
from nvshim.transforms.strides import Strides

# Their memory is fast enough to need this, and their L2 large enough to hold what it brings.
_ARCHITECTURES = range(90, 110)
_LEAD_BYTES = 2**22  # asked for, and not yet read
_MOST_LEAD = 2**19  # threads: about twice as many as are resident
_FEWEST_THREADS = 2**22  # the data of a smaller grid is probably in L2 already
_MOST_LOADS = 4  # in the kernel: one with more is busy enough reading from its caches
_MOST_BYTES = 16  # for each thread: with more, DRAM is busy anyway
_GLOBAL_LOAD = re.compile(r"= load .*, ptr addrspace\(1\) ")
_MOST_STEPS = 16  # of repeated arithmetic: with more, it costs a short kernel more than it saves
_MOST_BLOCKS = 48  # searched for loads


@dataclass(frozen=True)
class _Stream:
    address: Term
    type: str  # of the address
    condition: Term
    stride: int  # bytes between neighbouring threads


def suits(options: CodeOptions) -> bool:
    return options.sm in _ARCHITECTURES


def prefetch_for_later_blocks(kernel: Function, options: CodeOptions) -> bool:
    """Returns whether anything changed."""
    body = kernel.body or ""
    axes = [axis for axis in "xyz" if f"@{REGISTER}ctaid.{axis}(" in body]
    if not suits(options) or not axes or _has_own_prefetch(kernel):
        return False
    if len(_GLOBAL_LOAD.findall(body)) > _MOST_LOADS:
        return False
    name = kernel.fresh_name("block")
    rehearsal = Rehearsal(kernel, {axis: f"{name}.{axis}" for axis in axes})
    streams = _affordable(_streams(kernel, rehearsal, axes))
    if not 0 < (size := sum(each.stride for each in streams)) <= _MOST_BYTES:
        return False
    writer = _Writer(kernel, _after_index_arithmetic(kernel))
    sizes = writer.threads_before_each_axis(axes, [a for a in "xyz" if f".tid.{a}(" in body])
    writer.enter_if(writer.add(f"icmp uge i32 {sizes[-1]}, {_FEWEST_THREADS}"))
    exists = writer.later_block(name, axes, sizes, min(_LEAD_BYTES // size, _MOST_LEAD))
    for line in rehearsal.instructions(_steps(streams)):
        writer.place.insert_before(line)
    writer.prefetch(streams, exists)
    return True


def _has_own_prefetch(kernel: Function) -> bool:
    return kernel.calls("llvm.nvvm.prefetch") or has_opcode(kernel, "prefetch")


def _streams(kernel: Function, rehearsal: Rehearsal, axes: list[str]) -> Iterator[_Stream]:
    """For each array, the first load where every block has its own run of neighbouring bytes."""
    strides = Strides(rehearsal.definitions, kernel.module.types)
    members, taken = set(), set[str]()
    blocks = {block.label: block for block in kernel.blocks}
    for label in rehearsal.flow.order[:_MOST_BLOCKS]:
        for load in blocks[label]:
            if load.opcode != "load" or load.operation.flags:
                continue
            if load.type.text == "ptr" and rehearsal.reads_parameter(load):
                members.add(load.value.text)  # LLVM learns only later that these are global
            pointer = load.operands[0]
            arrays = origins(pointer.text, rehearsal.definitions)
            if arrays & taken or not (pointer.type.text == GLOBAL or arrays <= members):
                continue
            address = rehearsal.value(pointer.text)
            if not address or len(address.axes) < len(axes):
                continue
            stride, condition = abs(strides.of(pointer.text).bytes), rehearsal.reaches(label)
            loops = set(rehearsal.flow.loops[label])
            if stride and condition and address.loops | condition.loops <= loops:
                taken |= arrays
                yield _Stream(address, pointer.type.text, condition, stride)


def _after_index_arithmetic(kernel: Function) -> Instruction:
    """There the test of the grid's size costs least, since it overlaps reading the indices."""
    entry = kernel.blocks[0].instructions
    start = max((at for at, each in enumerate(entry) if each.opcode == "alloca"), default=0)
    return next((each for each in entry[start:] if motion.effect(each)), entry[-1])


def _steps(streams: list[_Stream]) -> set[int]:
    return {step for each in streams for step in each.address.steps | each.condition.steps}


def _affordable(streams: Iterator[_Stream]) -> list[_Stream]:
    chosen: list[_Stream] = []
    for stream in streams:
        if len(_steps([*chosen, stream])) <= _MOST_STEPS:
            chosen.append(stream)
    return chosen


class _Writer:
    """Adds instructions before `place`."""

    def __init__(self, kernel: Function, place: Instruction) -> None:
        self._kernel, self.place = kernel, place

    def add(self, body: str, name: str | None = None) -> str:
        name = name or self._kernel.fresh_name("lead")
        self.place.insert_before(f"{name} = {body}")
        return name

    def enter_if(self, condition: str) -> None:
        _, self.place = self._kernel.branch_before(self.place, condition)

    def _register(self, name: str) -> str:
        function = self._kernel.module.declare(REGISTER + name, "i32", [])
        return self.add(f"call i32 {function.reference}()")

    def threads_before_each_axis(self, axes: list[str], thread_axes: list[str]) -> list[str]:
        """How many threads lie between neighbouring blocks on each axis, then in the grid.

        A product that wraps around makes a poor lead, but no wrong address.
        """
        sizes = ["1"]
        for name in [*(f"ntid.{a}" for a in thread_axes), *(f"nctaid.{a}" for a in axes)]:
            sizes.append(self.add(f"mul i32 {self._register(name)}, {sizes[-1]}"))
        return sizes[len(thread_axes) :]

    def later_block(self, name: str, axes: list[str], sizes: list[str], lead: int) -> str:
        """Step along the outermost axis whose stride is within the lead. Returns if it exists."""
        top_bit = self._kernel.module.declare("llvm.nvvm.flo.u.i32", "i32", ["i32", "i1"])
        exists, may_step = "true", "true"
        for axis, size in reversed(list(zip(axes, sizes, strict=False))):
            bits = self.add(f"call i32 {top_bit.reference}(i32 {size}, i1 false)")
            step = self.add(f"freeze i32 {self.add(f'lshr i32 {lead}, {bits}')}")
            step = self.add(f"select i1 {may_step}, i32 {step}, i32 0")
            may_step = self.add(f"and i1 {may_step}, {self.add(f'icmp eq i32 {step}, 0')}")
            index = self.add(f"add i32 {self._register(f'ctaid.{axis}')}, {step}", f"{name}.{axis}")
            inside = self.add(f"icmp ult i32 {index}, {self._register(f'nctaid.{axis}')}")
            exists = self.add(f"and i1 {exists}, {inside}")
        return exists

    def prefetch(self, streams: list[_Stream], exists: str) -> None:
        function = self._kernel.module.declare("llvm.nvvm.prefetch.global.L2", "void", [GLOBAL])
        end = self.place
        for condition in dict.fromkeys(each.condition.name for each in streams):
            self.place = end
            self.enter_if(self.add(f"freeze i1 {self.add(f'and i1 {exists}, {condition}')}"))
            for stream in streams:
                if stream.condition.name == condition:
                    address = stream.address.name
                    if stream.type != GLOBAL:
                        address = self.add(f"addrspacecast ptr {address} to {GLOBAL}")
                    self.place.insert_before(f"call void {function.reference}({GLOBAL} {address})")

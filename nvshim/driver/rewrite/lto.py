"""Replaces NVIDIA's LTO images by ordinary relocatable code, which nvshim's IR will accompany.

NVIDIA's IR goes beside nvshim's, where plain nvlink does not look. A fatbin that goes into no
object keeps its LTO images, as it is meant for nvJitLink or a library's callbacks.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nvshim.plan.cicc import ALSO_LTO, lto_output
from nvshim.plan.command import Command
from nvshim.plan.parse import Image, images
from nvshim.plan.step import Kind, Step, readers


def with_ptx_for_lto(steps: Sequence[Step]) -> list[Step]:
    """Each cicc step concerned keeps -olto as a mark, until it becomes a unit."""
    result: list[Step] = []
    ptx_of: dict[str, Step] = {}  # by the LTO-IR file that the cicc step was to write
    for index, step in enumerate(steps):
        ltoir = lto_output(step.command)
        packers = readers(ltoir, steps[index + 1 :]) if step.kind is Kind.CICC else []
        if any(each.command.value("--embedded-fatbin") for each in packers):
            step = ptx_of[ltoir] = _making_ptx(step, ltoir)
        elif step.kind is Kind.FATBINARY:
            for image in images(step.command):
                if image.file in ptx_of:
                    step, *assembly = _with_cubin(step, image, ptx_of[image.file])
                    result += assembly
        result.append(step)
    return result


def _making_ptx(step: Step, ltoir: str) -> Step:
    if not step.command.has("-lto"):
        return step
    ptx = str(Path(ltoir).with_suffix(".lto.ptx"))
    command = step.command.without("-lto").without("-gen-opt-lto").replacing(ltoir, ptx)
    outputs = tuple(ptx if file == ltoir else file for file in step.outputs)
    return replace(step, command=command.adding(ALSO_LTO, ltoir), outputs=outputs)


def _with_cubin(fatbinary: Step, image: Image, maker: Step) -> list[Step]:
    """The fatbinary step with a cubin and PTX for its LTO image, and any ptxas step for that."""
    ptx, command = maker.command.value("-o") or "", fatbinary.command
    inputs = (*(file for file in fatbinary.inputs if file != image.file), ptx)
    present = {(other.kind, other.sm) for other in images(command)}
    if ("ptx", image.sm) not in present:  # like LTO-IR, it serves later architectures too
        command = command.adding(Image("ptx", image.sm, ptx).option)
    if ("elf", image.sm) in present:
        return [replace(fatbinary, command=command.without(image.option), inputs=inputs)]
    cubin = Image("elf", image.sm, str(Path(image.file).with_suffix(".lto.cubin")))
    options = (command.value("--cmdline") or "--compile-only").split()
    ptxas = Command.of("ptxas", f"-arch=sm_{image.sm}", "-m64", *options, ptx, "-o", cubin.file)
    command = command.replacing(image.option, cubin.option)
    return [
        replace(fatbinary, command=command, inputs=(*inputs, cubin.file)),
        Step(Kind.PTXAS, ptxas, (ptx,), (cubin.file,), maker.source, maker.arch),
    ]

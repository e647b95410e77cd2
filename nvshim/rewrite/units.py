"""Puts nvshim's device compiler between cicc and whatever reads its PTX."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from nvshim import tasks
from nvshim.context import Context
from nvshim.plan import cicc
from nvshim.plan.command import Command
from nvshim.plan.parse import Image, images, operand
from nvshim.plan.step import Kind, Step, final_output, own_step, readers
from nvshim.settings import Settings
from nvshim.unit import CiccRun, CodeOptions, Unit

Units = dict[str, Unit]  # by the unit's own PTX file
_LINK_TIME = "-olto"  # stays on a cicc step as a mark, until the step becomes a unit


def with_ptx_for_lto(steps: Sequence[Step]) -> list[Step]:
    """Replace NVIDIA's LTO images by relocatable cubins, which nvshim's own IR will accompany."""
    result: list[Step] = []
    ptx_of: dict[str, Step] = {}  # by the LTO-IR file that the cicc step was to write
    for index, step in enumerate(steps):
        ltoir = step.command.value("-o" if step.command.has("-lto") else _LINK_TIME) or ""
        if step.kind is Kind.CICC and readers(ltoir, steps[index + 1 :]):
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
    return replace(step, command=command.adding(_LINK_TIME, ltoir), outputs=outputs)


def _with_cubin(fatbinary: Step, image: Image, maker: Step) -> list[Step]:
    """The fatbinary step with a cubin and PTX for its LTO image, and any ptxas step that this takes."""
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


def with_units(steps: Sequence[Step], context: Context) -> tuple[list[Step], Units]:
    builder = _Builder(steps, context)
    return [new for index in range(len(steps)) for new in builder.rewrite(index)], builder.units


def wants_ir(settings: Settings) -> bool:
    """Whether a .ptx input is worth lifting."""
    return bool(settings.dump_ir or settings.instruments or settings.override_ir)


class _Builder:
    def __init__(self, steps: Sequence[Step], context: Context) -> None:
        self.steps = steps
        self.context = context
        self.units: Units = {}
        self._module_ids: dict[str, str] = {}  # by the file that holds each
        self._assembled_by: dict[Step, Unit] = {}
        self._lifted: dict[tuple[str, str], Unit] = {}  # by .ptx input and architecture

    def rewrite(self, index: int) -> Iterator[Step]:
        step = self.steps[index]
        if step.command.has("--gen_module_id_file") and step.kind in (Kind.CUDAFE, Kind.CICC):
            writer, step = self._with_own_module_id(step)
            yield writer
        if step.kind is Kind.CICC and is_for_nvshim(step):
            yield from self._compiled(step, self.steps[index + 1 :])
        elif unit := self._assembled_by.get(step):
            yield replace(step, task=partial(tasks.assemble, unit, step.command))
        elif step.kind in (Kind.PTXAS, Kind.FATBINARY) and wants_ir(self.context.settings):
            yield from self._with_inputs_lifted(step)
        else:
            yield step

    def _with_own_module_id(self, step: Step) -> tuple[Step, Step]:
        """cicc reads the id that cudafe++ would make. Choosing it first lets both run at once."""
        file = step.command.value("--module_id_file_name") or ""
        module_id = self._module_ids[file] = self._new_module_id(step.source)
        task = partial(tasks.publish, file, module_id.encode())
        return own_step(Kind.FILES, "module id", task, (), (file,), step), replace(
            step,
            command=step.command.without("--gen_module_id_file"),
            inputs=(*step.inputs, file),
            outputs=tuple(output for output in step.outputs if output != file),
        )

    def _new_module_id(self, source: str) -> str:
        """Reproducible, yet different for one source compiled to two objects or in two ways."""
        context = self.context
        preprocessing = [
            step.command.without_option("-o").text
            for step in self.steps
            if step.kind is Kind.PREPROCESS and step.source == source
        ]
        parts = (
            context.folder / source,
            context.source_digests.get(source),
            context.folder / final_output(source, self.steps),
            len(self._module_ids),
            *preprocessing,
        )
        text = "\0".join(map(str, parts)).replace(str(context.scratch), "")
        digest = sha256(os.fsencode(text)).hexdigest()
        name = re.sub(r"[^A-Za-z0-9]", "_", Path(source).name)
        return f"_{digest[:8]}_{len(name)}_{name}_{digest[8:16]}"

    def _unit(self, source: str, module_id: str, options: CodeOptions) -> Unit:
        folder, scratch = self.context.folder, self.context.scratch / f"unit{len(self.units)}"
        return Unit(
            source=Path(os.path.normpath(folder / source)),
            output=Path(os.path.normpath(folder / final_output(source, self.steps))),
            module_id=module_id,
            options=options,
            reference_ptx=scratch / "reference.ptx",
            cicc=None,
            scratch=scratch,
            ptx=scratch / "device.ptx",
            bitcode=scratch / "device.bc" if self.context.settings.embed_ir else None,
        )

    def _compiled(self, step: Step, later: Sequence[Step]) -> Iterator[Step]:
        ptx = step.command.value("-o") or ""
        ptxas = next((other for other in readers(ptx, later) if other.kind is Kind.PTXAS), None)
        module_id = self._module_ids.get(step.command.value("--module_id_file_name") or "", "")
        options = cicc.code_options(step.command, ptxas.command if ptxas else None)
        unit = self._unit(step.source, module_id, options)
        if step.command.has(_LINK_TIME):
            unit = replace(unit, bitcode=unit.scratch / "device.bc", link_time=True)
        reference, unit = as_reference(step, unit, self.context.settings)
        if ptxas:
            self._assembled_by[ptxas] = unit
        yield reference
        yield self._device_step(unit, reference.outputs, ptx, step)

    def _device_step(self, unit: Unit, inputs: Sequence[str], ptx: str, of: Step) -> Step:
        self.units[str(unit.ptx)] = unit
        task = partial(tasks.compile_unit, unit, ptx, self.context)
        title = f"device code for {unit.options.arch}"
        return own_step(Kind.DEVICE, title, task, inputs, (ptx, unit.ptx), of)

    def _with_inputs_lifted(self, step: Step) -> Iterator[Step]:
        """Send the user's .ptx inputs of a ptxas or fatbinary step through the device compiler."""
        command = step.command
        if step.kind is Kind.PTXAS:
            uses = [(operand(command), command.value("-arch") or "", None)]
        else:
            uses = [(i.file, f"sm_{i.sm}", i) for i in images(command) if i.kind == "ptx"]
        for file, arch, image in uses:
            if any(file in other.outputs for other in self.steps):
                continue
            if (file, arch) not in self._lifted:
                yield self._lifting(file, arch, step)
            ptx = str(self._lifted[file, arch].ptx)
            old, new = (image.option, replace(image, file=ptx).option) if image else (file, ptx)
            step = replace(step, command=step.command.replacing(old, new), inputs=(*step.inputs, ptx))
        yield step

    def _lifting(self, file: str, arch: str, reader: Step) -> Step:
        ptxas = reader.command if reader.kind is Kind.PTXAS else None
        relocatable = reader.command.has("--compile-only") or reader.command.has("--device-c")
        options = cicc.ptx_input_options(arch, ptxas, relocatable)
        unit = self._unit(file, self._new_module_id(file), options)
        unit = self._lifted[file, arch] = replace(unit, reference_ptx=Path(file))
        return self._device_step(unit, (file,), str(unit.ptx), replace(reader, arch=arch))


def is_for_nvshim(step: Step) -> bool:
    """Whether a cicc step makes PTX. `-ltoir` and `--optix-ir` ask for NVIDIA's own IR."""
    return cicc.makes_real_code(step.command) and not step.command.has("-lto")


def as_reference(step: Step, unit: Unit, settings: Settings) -> tuple[Step, Unit]:
    """The cicc step that writes a unit's reference PTX and lowered C, and the unit told of it."""
    lowered_c = step.command.value("--gen_device_file_name") or str(unit.scratch / "lowered.gpu")
    dropped = (step.command.value("-o"), step.command.value(_LINK_TIME))
    command = step.command.without_option(_LINK_TIME)
    command = command.setting("--gen_device_file_name", lowered_c)
    # Passes get source lines from lifted PTX too. With a cache, adding a pass must not rerun cicc.
    needs_lines = settings.instruments or (settings.cache and settings.frontend != "nvcc")
    if needs_lines and not (unit.options.line_info or unit.options.debug):
        command = command.adding(cicc.LINE_INFO)
    command = command.setting("-o", str(unit.reference_ptx))
    kept = (file for file in step.outputs if file not in dropped)
    outputs = tuple(dict.fromkeys((str(unit.reference_ptx), lowered_c, *kept)))
    unknown = cicc.unknown_option(step.command)
    return replace(step, command=command, outputs=outputs), replace(
        unit,
        cicc=CiccRun(command.values, Path(step.inputs[0]), Path(lowered_c)),
        keep_reference=unknown and f"nvshim does not know cicc's option {unknown}",
    )

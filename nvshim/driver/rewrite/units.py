"""Puts nvshim's device compiler between cicc and whatever reads its PTX."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from nvshim.config import checkout
from nvshim.config.settings import Settings
from nvshim.config.unit import CiccRun, CodeOptions, Unit
from nvshim.driver import tasks
from nvshim.driver.context import Context
from nvshim.plan import cicc
from nvshim.plan.command import is_complete
from nvshim.plan.parse import Image, images, operand
from nvshim.plan.step import Kind, Step, assemblers_of, final_output, own_step, readers
from nvshim.support.errors import NvshimError

Units = dict[str, Unit]  # by the unit's own PTX file
_RELOCATABLE = "__CUDACC_RDC__"
_LOWERED_FILES = {
    "--gen_c_file_name": "lowered.c",
    "--stub_file_name": "lowered.stub.c",
    "--gen_device_file_name": "lowered.gpu",
}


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
        if step.kind is Kind.CICC and cicc.makes_real_ptx(step.command):
            yield from self._compiled(step, self.steps[index + 1 :])
        elif step.command.program == "cicc" and is_complete(step.command.text):
            check_bypass(step, self.context.settings)
            yield step
        elif unit := self._assembled_by.get(step):
            command, ptx = step.command, operand(step.command)
            if ptx.startswith(("/dev/", "/proc/")):  # a step's own /dev/stdout is a pipe
                command = command.replacing(ptx, str(unit.ptx))
            yield replace(step, task=partial(tasks.assemble, unit, command))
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
        preprocessing = [
            step.command.without_option("-o").text
            for step in self.steps
            if step.kind is Kind.PREPROCESS and step.source == source
        ]
        output = self.context.folder / final_output(source, self.steps)
        return _module_id(source, (output, len(self._module_ids), *preprocessing), self.context)

    def _unit(self, source: str, module_id: str, options: CodeOptions) -> Unit:
        output = final_output(source, self.steps)
        return _new_unit(len(self.units), source, output, module_id, options, self.context)

    def _compiled(self, step: Step, later: Sequence[Step]) -> Iterator[Step]:
        ptx = step.command.value("-o") or ""
        assemblers = assemblers_of(ptx, later)
        ptxas = next(iter(assemblers), None)
        module_id = self._module_ids.get(step.command.value("--module_id_file_name") or "", "")
        options = cicc.code_options(step.command, ptxas.command if ptxas else None)
        unit = self._unit(step.source, module_id, options)
        archs = (each.command.value("-arch") for each in assemblers[1:])
        unit = replace(unit, other_archs=tuple(filter(None, archs)))
        if ptxas and all(each.kind is not Kind.FATBINARY for each in readers(ptx, later)):
            unit = replace(unit, ships_ptx=False)
        if step.command.has(cicc.ALSO_LTO) and not readers(cicc.lto_output(step.command), later):
            unit = replace(unit, bitcode=unit.scratch / "device.bc", link_time=True)
        reference, unit = _as_reference(step, unit, self.context.settings)
        if ptxas:
            self._assembled_by[ptxas] = unit
        yield reference
        self.units[str(unit.ptx)] = unit
        yield _device_step(unit, (*reference.inputs, *reference.outputs), ptx, step, self.context)

    def _with_inputs_lifted(self, step: Step) -> Iterator[Step]:
        """Send the user's .ptx inputs of a ptxas or fatbinary step through the device compiler."""
        command = step.command
        uses: list[tuple[str, str, Image | None]]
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
            step = replace(
                step, command=step.command.replacing(old, new), inputs=(*step.inputs, ptx)
            )
        yield step

    def _lifting(self, file: str, arch: str, reader: Step) -> Step:
        ptxas = reader.command if reader.kind is Kind.PTXAS else None
        relocatable = reader.command.has("--compile-only") or reader.command.has("--device-c")
        options = cicc.ptx_input_options(arch, ptxas, relocatable)
        unit = self._unit(file, self._new_module_id(file), options)
        unit = self._lifted[file, arch] = replace(unit, reference_ptx=Path(file))
        self.units[str(unit.ptx)] = unit
        return _device_step(unit, (file,), str(unit.ptx), replace(reader, arch=arch), self.context)


def _module_id(source: str, distinctions: Sequence[object], context: Context) -> str:
    """Reproducible, yet different for one source compiled to two objects or in two ways."""
    parts = (context.folder / source, context.source_digests.get(source), *distinctions)
    text = "\0".join(map(str, parts)).replace(str(context.scratch), "")
    if context.settings.cache and _RELOCATABLE not in text:  # a device link needs them unique
        text = checkout.relative(text)
    digest = sha256(os.fsencode(text)).hexdigest()
    name = re.sub(r"[^A-Za-z0-9]", "_", Path(source).name)
    return f"_{digest[:8]}_{len(name)}_{name}_{digest[8:16]}"


def _new_unit(
    number: int, source: str, output: str, module_id: str, options: CodeOptions, context: Context
) -> Unit:
    scratch = context.scratch / f"unit{number}"
    return Unit(
        source=Path(os.path.normpath(context.folder / source)),
        output=Path(os.path.normpath(context.folder / output)),
        module_id=module_id,
        options=options,
        reference_ptx=scratch / "reference.ptx",
        cicc=None,
        scratch=scratch,
        ptx=scratch / "device.ptx",
        bitcode=scratch / "device.bc" if context.settings.embed_ir else None,
    )


def _device_step(unit: Unit, inputs: Sequence[str], ptx: str, of: Step, context: Context) -> Step:
    task = partial(tasks.compile_unit, unit, ptx, context)
    title = f"device code for {unit.options.arch}"
    return own_step(Kind.DEVICE, title, task, inputs, (ptx, unit.ptx), of)


def check_bypass(step: Step, settings: Settings) -> None:
    """A cicc step that stays NVIDIA's alone must not drop a pass without a word."""
    insists = settings.instruments or settings.frontend in ("source", "ptx")
    if insists and not step.command.has(cicc.SYNTAX_ONLY):
        raise NvshimError(
            f"{step.source or 'this source'} is not compiled to PTX (--optix-ir or -ltoir), so "
            "passes and front ends cannot apply. Compile it without those settings"
        )


def _as_reference(step: Step, unit: Unit, settings: Settings) -> tuple[Step, Unit]:
    """The cicc step that writes a unit's reference PTX and lowered C, and the unit told of it."""
    command, dropped = step.command, [step.command.value("-o")]
    yardstick = (str(unit.nvcc_ir),) * unit.link_time
    if yardstick:
        dropped.append(command.value(cicc.ALSO_LTO))
        command = command.without_option(cicc.ALSO_LTO).adding(cicc.ALSO_LTO, *yardstick)
    # A -ptx plan names none of these files, and cicc writes the lowered C only with all three.
    for option, name in _LOWERED_FILES.items():
        if not command.has(option):
            command = command.adding(option, f"{unit.scratch}/{name}")
    lowered_c = command.value("--gen_device_file_name") or ""
    # Passes get source lines from lifted PTX too. With a cache, adding a pass must not rerun cicc.
    needs_lines = settings.instruments or (settings.cache and settings.frontend != "nvcc")
    if needs_lines and not (unit.options.line_info or unit.options.debug):
        command = command.adding(cicc.LINE_INFO)
    command = command.setting("-o", str(unit.reference_ptx))
    kept = (file for file in step.outputs if file not in dropped)
    outputs = tuple(dict.fromkeys((str(unit.reference_ptx), lowered_c, *yardstick, *kept)))
    unknown, foreign = (
        cicc.unknown_option(step.command),
        cicc.unknown_front_end_option(step.command),
    )
    return replace(step, command=command, outputs=outputs), replace(
        unit,
        cicc=CiccRun(command.values, Path(step.inputs[0]), Path(lowered_c)),
        keep_reference=unknown and f"nvshim does not know cicc's option {unknown}",
        distrust_source=foreign and f"the lowered C may not show the effect of {foreign}",
    )

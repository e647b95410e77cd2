"""Gets the device code into host objects: fatbins, the patch, and the link-time step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from nvshim.config.unit import Unit
from nvshim.driver import tasks
from nvshim.driver.context import Context
from nvshim.driver.rewrite.units import Units
from nvshim.formats.fatbinary import parse
from nvshim.plan.command import Command
from nvshim.plan.step import Kind, Step, final_output, own_step, readers

# With these the host compiler writes no ordinary object, or names other files after its output.
_NEEDS_REAL_OUTPUT = tuple(
    """
    -flto -emit-llvm -fembed-bitcode -fsyntax-only --coverage -coverage -ftest-coverage -fprofile
    -fauto-profile -fbranch-probabilities -gsplit-dwarf -save-temps --save-temps -fstack-usage
    -fcallgraph-info -fdump -ftime-trace -fsave-optimization-record -grecord-command-line
    -frecord-command-line -M -Wp,-M -S -E -specs --specs --config @
    """.split()  # noqa: SIM905
)
_TARGET_OPTIONS = ("-m", "--target=", "--sysroot=", "--gcc-toolchain=", "-stdlib=", "-B")


@dataclass(frozen=True)
class _Embedding:
    """A fatbin on its way into an object."""

    fatbin: Path
    units: tuple[Unit, ...]
    module_id: str
    scratches: tuple[Path, ...]  # where passes leave what they need on the host
    hook: str | None
    patched: bool  # the host compiler sees a placeholder, and so does not wait for device code


def with_own_fatbins(steps: Sequence[Step], units: Units, context: Context) -> list[Step]:
    builder = _Builder(units, context, output=context.folder / final_output("", steps))
    for index, step in enumerate(steps):
        builder.steps.extend(list(builder.rewrite(step, steps[index + 1 :])))
    return builder.steps


class _Builder:
    def __init__(self, units: Units, context: Context, output: Path) -> None:
        self.steps: list[Step] = []
        self.units = units
        self.context = context
        self.output = output
        self._link_scratches: list[Path] = []
        self._compiled_by: dict[Step, _Embedding] = {}

    def rewrite(self, step: Step, later: Sequence[Step]) -> Iterator[Step]:
        if step.kind is Kind.FATBINARY and self._is_ours(step):
            yield from self._fatbin(step, later)
        elif step.kind is Kind.NVLINK and step.command.has("-dlto"):
            scratch = self._name("link")
            self._link_scratches.append(scratch)
            link = partial(
                tasks.link_time_optimize, step.command, self.output, scratch, self.context
            )
            yield replace(step, task=link, arch=step.command.value("--arch") or "")
        elif embedding := self._compiled_by.get(step):
            yield from self._object(step, embedding)
        else:
            yield step

    def _is_ours(self, fatbinary: Step) -> bool:
        """An unknown option may change the fatbin's source too, so NVIDIA's tool writes that,
        unless nvshim has something to add to it."""
        adds = self.context.settings.instruments
        needed = any(adds or unit.bitcode for unit in self._units_behind(fatbinary))
        return needed or parse(fatbinary.command.values[1:]) is not None

    def _name(self, stem: str, suffix: str = "") -> Path:
        return self.context.scratch / f"{stem}{len(self.steps)}{suffix}"

    def _fatbin(self, step: Step, later: Sequence[Step]) -> Iterator[Step]:
        source = step.command.value("--embedded-fatbin")
        fatbin = Path(step.command.value("--create") or self._name("device", ".fatbin"))
        command = step.command.without_option("--embedded-fatbin").without_option("--create")
        command = command.adding(f"--create={fatbin}")
        write = partial(tasks.write_fatbin, command, self.context.cuda_major)
        yield own_step(Kind.FATBINARY, "fatbin", write, step.inputs, (fatbin,), step)
        if source is None:
            return
        host = _includer(source, later)
        embedding = self._embedding(step, fatbin, host)
        if host:
            self._compiled_by[host] = embedding
        real, units = (None, ()) if embedding.patched else (fatbin, embedding.units)
        task = partial(tasks.write_fatbin_source, command, source, real, units, embedding.hook)
        title = "fatbin source" if real else "placeholder fatbin source"
        yield own_step(Kind.FILES, title, task, (real,) if real else (), (source,), step)

    def _embedding(self, fatbinary: Step, fatbin: Path, host: Step | None) -> _Embedding:
        units = self._units_behind(fatbinary)
        is_plain = (
            host is not None and host.kind is Kind.HOST and not has_side_effects(host.command)
        )
        is_understood = not any(unit.keep_reference for unit in units)
        patched = is_plain and is_understood and not self.context.keeps_files
        module_id, hook = units[0].module_id if units else "", None
        scratches = tuple(unit.scratch for unit in units)
        if self.context.settings.instruments or self.context.settings.cache:
            from nvshim.instrument.host import hook_name, link_id

            if fatbinary.command.has("-link"):
                module_id, scratches = link_id(self.output), tuple(self._link_scratches)
            hook = hook_name(self.context.settings, module_id) if scratches else None
        return _Embedding(fatbin, units, module_id, scratches, hook, patched)

    def _units_behind(self, fatbinary: Step) -> tuple[Unit, ...]:
        """The units whose PTX goes into a fatbin, as it is or through ptxas."""
        wanted, found = set(fatbinary.inputs), []
        for step in reversed(self.steps):
            if wanted & set(step.outputs):
                wanted -= set(step.outputs)
                wanted |= set(step.inputs) if step.kind is Kind.PTXAS else set()
                found += [self.units[file] for file in set(step.outputs) & self.units.keys()]
        return tuple(reversed(found))

    def _object(self, step: Step, embedding: _Embedding) -> Iterator[Step]:
        """The host compile and what follows it. An unfinished object never has the final name."""
        output, step = step.outputs[0], _with_lines(step, self.context)
        attaches = embedding.hook and self.context.settings.instruments and step.command.has("-c")
        current = Path(output)
        if embedding.patched:
            draft = self._name("host", ".o")
            command = step.command.setting("-o", str(draft))
            yield replace(step, command=command, outputs=(str(draft),))
            current = self._name("patched", ".o") if attaches else current
            patch = partial(tasks.patch_object, draft, current, embedding.fatbin, embedding.units)
            yield own_step(Kind.FILES, "patch", patch, (draft, embedding.fatbin), (current,), step)
        else:
            yield step
        if attaches:
            compiler = _compiler(step.command)
            arguments = (current, output, embedding.module_id, embedding.scratches, compiler)
            attach = partial(tasks.attach_host_code, *arguments, self.context)
            yield own_step(Kind.FILES, "host code of passes", attach, (current,), (output,), step)


def _with_lines(host: Step, context: Context) -> Step:
    """memcheck says at which line each allocation was made."""
    is_wanted = any(each.value.partition(":")[0] == "memcheck" for each in context.settings.passes)
    has_own = any(word.startswith("-g") for word in host.command.values)
    return replace(host, command=host.command.adding("-g1")) if is_wanted and not has_own else host


def has_side_effects(host: Command) -> bool:
    """Whether a host compile may do anything but turn its source into an ordinary object."""
    return any(word.startswith(_NEEDS_REAL_OUTPUT) for word in host.values)


def _includer(source: str, later: Sequence[Step]) -> Step | None:
    """The step that compiles a fatbin's source: through cicc's stub, or one of nvcc's own stubs."""
    by_macro = (step for step in later if step.command.value("-DFATBINFILE") == f'"{source}"')
    return next(iter([*readers(source, later), *by_macro]), None)


def _compiler(host: Command) -> tuple[str, ...]:
    program, *options = host.values
    return program, *(
        word for word in options if word.startswith(_TARGET_OPTIONS) and word != "-mllvm"
    )

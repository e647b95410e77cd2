"""Turns the text of `nvcc --dryrun` into typed steps."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from nvshim.plan.command import Command, is_complete
from nvshim.plan.step import Kind, Plan, Step

PREFIX = "#$ "
_FILTER = "-- Filter Dependencies --"
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_IMAGE = re.compile(r"--image3=kind=(\w+),sm=(\w+),file=(.*)", re.DOTALL)
_CICC_OUTPUTS = ("-o", "-olto", "--gen_c_file_name", "--stub_file_name", "--gen_device_file_name")


@dataclass(frozen=True)
class Image:
    """One input of fatbinary."""

    kind: str  # elf, ptx or nvvm
    sm: str  # such as "90a"
    file: str

    @property
    def option(self) -> str:
        return f"--image3=kind={self.kind},sm={self.sm},file={self.file}"


def images(fatbinary: Command) -> list[Image]:
    return [Image(*match.groups()) for word in fatbinary.values if (match := _IMAGE.match(word))]


def operand(command: Command) -> str:
    """The input file of a compiling step, which no option names: the last one before -o."""
    values = command.values
    marks = [index for index, value in enumerate(values) if value == "-o"]
    end = marks[-1] if marks else len(values)
    names = [value for value in values[1:end] if not value.startswith("-")]
    preprocessed = [name for name in names if name.endswith((".cpp1.ii", ".cpp4.ii", ".cup"))]
    return (preprocessed or names or [""])[-1]


def parse_plan(text: str, environment: Mapping[str, str], runs_program: bool = False) -> Plan:
    variables: list[tuple[str, str]] = []
    steps: list[Step] = []
    messages = ""
    for line in _lines(text):
        if not line.startswith(PREFIX):
            messages += line + "\n"
        elif not steps and (assignment := _ASSIGNMENT.match(line, len(PREFIX))):
            variables.append((assignment[1], assignment[2]))
            environment = {**environment, assignment[1]: assignment[2]}
        else:
            steps.append(_step(Command.parse(line.removeprefix(PREFIX), environment), steps))
    if runs_program and steps:
        steps[-1] = Step(Kind.RUN, steps[-1].command)
    return Plan(tuple(variables), tuple(steps), messages)


def _lines(text: str) -> Iterator[str]:
    """The lines, with those joined that a quoted line break parts."""
    pending = ""
    for line in text.removesuffix("\n").split("\n") if text else ():
        if pending and line.startswith(PREFIX):
            yield pending
            pending = ""
        pending = f"{pending}\n{line}" if pending else line
        if not pending.startswith(PREFIX) or is_complete(pending):
            yield pending
            pending = ""
    if pending:
        yield pending


def _step(command: Command, earlier: Sequence[Step]) -> Step:
    if command.text.startswith(_FILTER):
        return _dependencies(command, earlier)
    if command.text.startswith("rm "):  # internal to nvcc, and so not quoted
        return Step(Kind.REMOVE, command, outputs=(command.text.removeprefix("rm "),))
    if not is_complete(command.text):
        return Step(Kind.OTHER, command)
    match command.program:
        case "cudafe++":
            return _front_end(Kind.CUDAFE, command, ("--gen_c_file_name",))
        case "cicc" if command.has("-arch") and command.has("-o"):
            return _front_end(Kind.CICC, command, _CICC_OUTPUTS)
        case "ptxas":
            return _following(Kind.PTXAS, command, (operand(command),), ("-o",), earlier)
        case "fatbinary" if inputs := tuple(image.file for image in images(command)):
            outputs = _values(command, ("--create", "--embedded-fatbin"))
            return Step(Kind.FATBINARY, command, inputs, outputs, _origin(inputs, earlier).source)
        case "nvlink":
            outputs = _values(command, ("-o", "--register-link-binaries"))
            return Step(Kind.NVLINK, command, command.values[1:], outputs)
    return _host_step(command, earlier)


def _values(command: Command, options: Sequence[str]) -> tuple[str, ...]:
    return tuple(value for option in options if (value := command.value(option)))


def _origin(files: Sequence[str], earlier: Sequence[Step]) -> Step:
    """The latest step that writes one of these files, or a stand-in for the user."""
    writers = (step for step in reversed(earlier) if set(files) & set(step.outputs))
    return next(writers, Step(Kind.OTHER, Command.of(), source=files[0]))


def _following(
    kind: Kind,
    command: Command,
    inputs: tuple[str, ...],
    output_options: Sequence[str],
    earlier: Sequence[Step],
) -> Step:
    origin = _origin(inputs, earlier)
    return Step(kind, command, inputs, _values(command, output_options), origin.source, origin.arch)


def _front_end(kind: Kind, command: Command, output_options: Sequence[str]) -> Step:
    inputs, outputs = (operand(command),), _values(command, output_options)
    module_id = _values(command, ("--module_id_file_name",))
    writes_id = command.has("--gen_module_id_file")
    return Step(
        kind,
        command,
        inputs if writes_id else (*inputs, *module_id),
        (*outputs, *module_id) if writes_id else outputs,
        source=command.value("--orig_src_file_name") or "",
        arch=command.value("-arch") or "",
    )


def _dependencies(command: Command, earlier: Sequence[Step]) -> Step:
    """nvcc reads the line markers in every preprocessed form of the source it just handled."""
    preprocessed = [step for step in earlier if step.kind is Kind.PREPROCESS]
    source = preprocessed[-1].source if preprocessed else ""
    inputs = tuple(file for step in preprocessed if step.source == source for file in step.outputs)
    target = command.text.removeprefix(_FILTER).removeprefix(" > ")
    return Step(Kind.DEPENDENCIES, command, inputs, (target,) if target else (), source)


def _host_step(command: Command, earlier: Sequence[Step]) -> Step:
    source, outputs = operand(command), _values(command, ("-o",))
    origin = _origin((source,), earlier)
    if origin.kind is Kind.CUDAFE:
        inputs = (source, *_included_by(origin, earlier))
        return Step(Kind.HOST, command, inputs, outputs, origin.source)
    if command.has("-E") and outputs:
        return Step(Kind.PREPROCESS, command, (source,), outputs, source)
    if "cr" in command.values[1:-1] and not outputs:  # the archiver
        outputs = (command.values[command.values.index("cr") + 1],)
    return Step(Kind.OTHER, command, outputs=outputs)


def _included_by(cudafe: Step, earlier: Sequence[Step]) -> Iterator[str]:
    """cudafe++'s output includes the stub of one cicc run, which includes the fatbin's source."""
    stub = PurePath(cudafe.command.value("--stub_file_name") or "").name
    cicc = _writer_of_name(stub, earlier)
    if cicc:
        yield cicc[1]
        for name in _values(cicc[0].command, ("--include_file_name", "--include_alt_file_name")):
            if fatbinary := _writer_of_name(PurePath(name).name, earlier):
                yield fatbinary[1]


def _writer_of_name(name: str, earlier: Sequence[Step]) -> tuple[Step, str] | None:
    written = ((step, file) for step in reversed(earlier) for file in step.outputs)
    return next((pair for pair in written if pair[1].rpartition("/")[2] == name), None)

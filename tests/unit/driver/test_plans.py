"""Parsing and rewriting, on plans recorded from each supported toolkit. No tool runs."""

import json
from pathlib import Path

import pytest

from nvshim.config.settings import Settings, UserPass
from nvshim.driver.context import Context, cuda_major_of
from nvshim.driver.rewrite import rewrite
from nvshim.plan.arguments import scan
from nvshim.plan.command import Command
from nvshim.plan.graph import prerequisites
from nvshim.plan.parse import images, parse_plan
from nvshim.plan.step import Kind
from nvshim.toolkit.toolchain import Toolchain

RECORDINGS = sorted((Path(__file__).parents[3] / "fixtures/plans").glob("*.json"))
COMPILE = "-c a.cu -arch=sm_90 -MD"
ALL_MAJOR = "-c a.cu -arch=all-major --use_fast_math -lineinfo -maxrregcount=40"
NOWHERE = Path("/nowhere")


@pytest.fixture(params=RECORDINGS, ids=lambda path: path.stem)
def plans(request):
    return {name: "\n".join(text) for name, text in json.loads(request.param.read_text()).items()}


def rewritten(plans, command, settings=Settings(), edit=("", ""), extra=()):  # noqa: B008
    plan = parse_plan(plans[command].replace(*edit), {})
    arguments = scan([*command.split(), *extra], {})
    toolchain = Toolchain(*[NOWHERE] * 5)
    context = Context(
        arguments, settings, toolchain, Path("/src"), Path("/scratch"), cuda_major_of(plan)
    )
    return rewrite(plan, context).steps


def of_kind(steps, kind):
    return [step for step in steps if step.kind is kind]


def units(steps):
    return [step.task.args[0] for step in of_kind(steps, Kind.DEVICE)]


def waits_for(steps, step):
    """The kinds of all steps that must end before this one."""
    needs, found = prerequisites(steps), set()
    pending = {steps.index(step)}
    while pending:
        pending = set().union(*(needs[index] for index in pending)) - found
        found |= pending
    return {steps[index].kind for index in found}


def test_every_step_of_a_compile_is_understood(plans):
    steps = parse_plan(plans[ALL_MAJOR], {}).steps
    assert not of_kind(steps, Kind.OTHER)
    written = {file for step in steps for file in step.outputs}
    assert {file for step in steps for file in step.inputs} - written == {"a.cu"}


def test_host_and_device_do_not_wait_for_each_other(plans):
    steps = rewritten(plans, COMPILE)
    ((cicc,), (host,)) = of_kind(steps, Kind.CICC), of_kind(steps, Kind.HOST)
    assert waits_for(steps, cicc) == {Kind.PREPROCESS, Kind.FILES}
    assert waits_for(steps, host) == {Kind.PREPROCESS, Kind.FILES, Kind.CUDAFE, Kind.CICC}
    assert [step for step in steps if "a.o" in step.outputs] == [steps[-1]]
    assert {Kind.HOST, Kind.DEVICE, Kind.PTXAS, Kind.FATBINARY} <= waits_for(steps, steps[-1])


def test_the_device_step_declares_the_source_that_it_reads(plans):
    """Under -objtemp the plan removes it, as soon as its last reader has ended."""
    (device,) = of_kind(steps := rewritten(plans, COMPILE), Kind.DEVICE)
    assert str(units(steps)[0].cicc.preprocessed) in device.inputs


@pytest.mark.parametrize("flag", ["-flto", "--coverage", "-gsplit-dwarf"])
def test_host_flags_that_need_the_real_output_get_the_real_fatbin(plans, flag):
    steps = rewritten(plans, COMPILE, edit=("-Wno-psabi", flag))
    assert (steps[-1].kind, steps[-1].outputs) == (Kind.HOST, ("a.o",))
    assert Kind.FATBINARY in waits_for(steps, steps[-1])


def test_options_reach_every_architecture(plans):
    found = units(rewritten(plans, ALL_MAJOR))
    assert {"sm_80", "sm_90", "sm_100", "sm_120"} <= {unit.options.arch for unit in found}
    for unit in found:
        options = unit.options
        assert (options.ftz, options.prec_div, options.fast_math) == (True, False, True)
        assert (options.line_info, options.max_registers) == (True, 40)
        assert options.ptxas_arch == options.arch
        assert set(options.ptxas_options) == {"-m64", "-maxrregcount=40", "--generate-line-info"}
        assert unit.keep_reference is None
        assert unit.distrust_source is None
    assert len({unit.module_id for unit in found}) == 1


def test_a_ptx_plan_gains_the_lowered_c(plans):
    steps = rewritten(plans, "-ptx a.cu -arch=sm_90a -G")
    (unit,) = units(steps)
    assert (unit.options.arch, unit.options.debug, unit.options.ptxas_arch) == (
        "sm_90a",
        True,
        None,
    )
    assert str(unit.cicc.lowered_c) in of_kind(steps, Kind.CICC)[0].outputs
    assert unit.cicc.preprocessed.name.endswith("a.cpp1.ii")
    assert unit.output == Path("/src/a.ptx")


def test_module_ids_differ_by_source_and_by_output(plans):
    linked = units(rewritten(plans, "a.cu b.cu -arch=sm_90 -o program"))
    assert {unit.output for unit in linked} == {Path("/src/program")}
    first, again = (units(rewritten(plans, COMPILE))[0] for _ in range(2))
    (renamed,) = units(rewritten(plans, COMPILE, edit=('"a.o"', '"b.o"')))
    assert first.module_id == again.module_id
    assert len({unit.module_id for unit in (*linked, first, renamed)}) == 4


@pytest.mark.parametrize(
    "command", ["-dc a.cu -gencode=arch=compute_90,code=lto_90", "a.cu -dlto -arch=sm_90"]
)
def test_lto_objects_carry_ordinary_code_and_bitcode(plans, command):
    steps = rewritten(plans, command)
    (unit,) = units(steps)
    assert unit.link_time and unit.bitcode and "--compile-only" in unit.options.ptxas_options
    assert "-lto" not in unit.cicc.command
    assert unit.cicc.command[unit.cicc.command.index("-olto") + 1] == str(unit.nvcc_ir)
    fatbinary = of_kind(steps, Kind.FATBINARY)[0].task.args[0]
    assert sorted(image.kind for image in images(fatbinary)) == ["elf", "ptx"]
    assert all(step.task for step in of_kind(steps, Kind.NVLINK))


def test_a_ptx_input_is_lifted_only_on_request(plans):
    command = "-fatbin a.ptx -arch=sm_90"
    assert not units(rewritten(plans, command))
    steps = rewritten(plans, command, Settings(dump_ir=NOWHERE))
    (unit,) = units(steps)
    assert (unit.reference_ptx, unit.cicc) == (Path("a.ptx"), None)
    assert all(str(unit.ptx) in step.inputs for step in steps[1:])


def test_passes_get_lines_without_changing_what_the_user_asked(plans):
    (unit,) = units(rewritten(plans, COMPILE, Settings(passes=(UserPass("pass", "count"),))))
    assert "-generate-line-info" in unit.cicc.command
    assert not unit.options.line_info


def test_an_unknown_cicc_option_keeps_nvccs_ptx(plans):
    (unit,) = units(rewritten(plans, COMPILE, edit=("-tused", "-tused -new-rounding=1")))
    assert "-new-rounding=1" in unit.keep_reference


def test_only_an_unknown_front_end_option_rules_out_the_lowered_c(plans):
    def reasons(option):
        edit = ("--allow_managed", f"--allow_managed {option}")
        (unit,) = units(rewritten(plans, COMPILE, edit=edit))
        return unit.distrust_source, unit.keep_reference

    assert reasons("--diag_suppress=177 --diag_error 20 --promote_warnings") == (None, None)
    distrust, keep = reasons("--short_enums")
    assert "--short_enums" in distrust and keep is None


def test_an_unknown_step_runs_as_printed_and_in_order(plans):
    steps = rewritten(plans, COMPILE, edit=("#$ ptxas", '#$ polish "a b" $X\n#$ ptxas'))
    (unknown,) = of_kind(steps, Kind.OTHER)
    assert (unknown.command.text, unknown.task) == ('polish "a b" $X', None)
    assert {Kind.DEVICE, Kind.CUDAFE, Kind.DEPENDENCIES} <= waits_for(steps, unknown)
    assert Kind.OTHER in waits_for(steps, of_kind(steps, Kind.HOST)[0])


def test_an_unknown_fatbinary_option_goes_to_nvidias_tool(plans):
    steps = rewritten(plans, COMPILE, edit=("fatbinary -64", "fatbinary -64 --id-suffix=Alt"))
    (fatbinary,) = of_kind(steps, Kind.FATBINARY)
    assert (fatbinary.command.program, fatbinary.task) == ("fatbinary", None)
    assert Kind.FATBINARY in waits_for(steps, of_kind(steps, Kind.HOST)[0])


def test_words_mean_what_they_mean_to_the_shell(run):
    text = r"""printf '%s|' -I"x \$y" "A=\"$B c\"" 'q"$B' a\ b ${B}z "back\slash" "" -D "L=1,2" """
    command = Command.parse(text, {"B": "bee"})
    assert run(*command.for_shell(), env={"B": "bee"}).stdout == "|".join(command.values[2:]) + "|"


def test_a_quoted_line_break_does_not_end_a_step():
    plan = parse_plan('nvcc warning : it\'s odd\n#$ gcc -D "A=1\n2" -c a.c -o "a.o"\n#$ ld\n', {})
    assert plan.messages == "nvcc warning : it's odd\n"
    assert [step.command.values[:3] for step in plan.steps] == [("gcc", "-D", "A=1\n2"), ("ld",)]

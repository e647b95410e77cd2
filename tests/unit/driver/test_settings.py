"""Settings in their three spellings, and what nvshim reads from nvcc's arguments."""

import re
from pathlib import Path

import pytest

from nvshim.analysis import selection
from nvshim.config import step_names
from nvshim.config.setting_table import SWITCHES, TABLE, from_environment, overlay, to_environment
from nvshim.config.settings import Settings, resolve
from nvshim.pipeline import catalogue
from nvshim.plan.arguments import VALUE_OPTIONS, scan, take_settings
from nvshim.support.errors import NvshimError


def settings(*words, short=True, **environment):
    return resolve(overlay(from_environment(environment), take_settings(words, short)[0]))


def test_three_spellings():
    expected = Settings(dump_ir=Path("d"))
    assert settings("--dump-ir=d") == expected
    assert settings("--nvshim-dump-ir=d", short=False) == expected
    assert settings(NVSHIM_DUMP_IR="d") == expected
    assert take_settings(["--dump-ir=d"], short=False) == ([], ["--dump-ir=d"])


def test_an_optional_value_attaches_only_with_an_equals_sign():
    words = ["--dump-ir", "a.cu", "--opt", "2", "-Xcompiler", "--embed-ir", "--optimize=3"]
    assert take_settings(words, short=True) == (
        [("dump-ir", "nvshim-ir"), ("opt", "2")],
        ["a.cu", "-Xcompiler", "--embed-ir", "--optimize=3"],
    )


def test_one_means_on_and_zero_or_empty_off():
    assert settings(NVSHIM_DUMP_IR="1", NVSHIM_EMBED_IR="1") == settings("--dump-ir", "--embed-ir")
    assert settings(NVSHIM_DUMP_IR="0", NVSHIM_EMBED_IR="", NVSHIM_PASS="0") == Settings()
    assert settings(NVSHIM_OPT="0").opt == 0


def test_a_flag_beats_the_environment():
    found = settings(
        "--opt=1", "--pass=b", "--dump-ir=0", NVSHIM_OPT="2", NVSHIM_PASS="a c", NVSHIM_DUMP_IR="1"
    )
    assert found == settings("--opt=1", "--pass=b")


def test_the_environment_keeps_order_text_and_absolute_paths(tmp_path, monkeypatch):
    folder = tmp_path / "it's $é"
    folder.mkdir()
    monkeypatch.chdir(folder)
    words = ["--pass=a b.py:f", "--pass-command=optimized:./x -l=../y './z'", "--pass=count"]
    found = settings(**to_environment(take_settings([*words, "--link-ir=h.cu"], short=True)[0]))
    first, command, last = (given.value for given in found.passes)
    assert (first, last, found.link_ir) == (f"{folder}/a b.py:f", "count", (folder / "h.cu",))
    from nvshim.instrument.inputs import split_command

    assert split_command(command) == ("optimized", [f"{folder}/./x", f"-l={folder}/../y", "./z"])


@pytest.mark.parametrize(
    ("words", "environment", "message"),
    [
        (["--nvshim-dumpir"], {}, "did you mean --nvshim-dump-ir?"),
        (["--front-end=ptx"], {}, "did you mean --frontend?"),
        ([], {"NVSHIM_PASSES": "count"}, "did you mean NVSHIM_PASS?"),
        (["--frontend=clang"], {}, "frontend takes auto, source, ptx, nvcc, not 'clang'"),
        (["--no-unswich"], {}, "did you mean --no-unswitch?"),
        ([], {"NVSHIM_NO_VECTORS": "1"}, "did you mean NVSHIM_NO_VECTORIZE?"),
        (["--nvshim-no-reconverge"], {}, "reconverge is required, and cannot be switched off"),
        (["--opt=4@k"], {}, "opt takes 0, 1, 2, 3 or LEVEL@KERNELS, not '4@k'"),
        (["--opt=2@"], {}, "opt takes 0, 1, 2, 3 or LEVEL@KERNELS"),
        (["--bisect-limit=-1"], {}, "bisect-limit takes a number of steps"),
        (["--remarks=prefetch,unswich"], {}, "did you mean 'unswitch'?"),
        (["--remarks=foo"], {}, "no step is named 'foo'; `nvshim transforms --all` lists them"),
        ([], {"NVSHIM_NO_COLOR": "1"}, "unknown setting NVSHIM_NO_COLOR; see `nvshim transforms`"),
        (["--nvshim-zzz"], {}, "unknown setting --nvshim-zzz; see `nvshim --help`"),
        (["--no-prefetch=,"], {}, "no-prefetch takes KERNELS, not ','"),
        (["--dump-after=wrap-overflow"], {}, "is part of the front end"),
        (["--pass"], {}, "--pass needs a value"),
        ([], {"NVSHIM_PASS": "'open"}, "NVSHIM_PASS is a list of shell words"),
    ],
)
def test_mistakes_are_named(words, environment, message):
    with pytest.raises(NvshimError, match=re.escape(message)):
        settings(*words, **environment)


def test_no_option_of_nvcc_is_mistaken_for_a_setting_or_an_input(nvcc):
    for name, value in re.findall(r"(?m)^(--[\w-]+) ?([<{\[])?", nvcc("--help").stdout):
        assert take_settings([name], short=True) == ([], [name])
        assert name in VALUE_OPTIONS or not value


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-c a.cu", True),
        ("-x=cu a.cpp", True),
        ("-dlto a.o", True),
        ("-gencode arch=compute_90,code=lto_90 a.o", True),
        ("a.o -o a.cu -Xlinker b.cu", False),
        ("-c a.cpp", False),
        ("--version a.cu", False),
    ],
)
def test_calls_without_device_code_need_no_plan(line, expected):
    assert scan(line.split(), {}).may_compile_device_code == expected


def test_options_files_and_flag_variables_are_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("one").write_bytes(b'-MT "a b"\r\n-optf two,one\r\n')
    Path("two").write_text("b\\ c.cu")
    environment = {"NVCC_PREPEND_FLAGS": "-v -t 2", "NVCC_APPEND_FLAGS": "-t4"}
    found = scan(["--options-file=one", "-Xptxas", "--keep"], environment)
    assert set(found.inputs) == {"b c.cu"}
    assert (found.value("dependency-target-name"), found.value("threads")) == ("a b", "4")
    assert found.has("verbose") and not found.has("keep")


def test_the_manual_lists_every_setting(root):
    manual = (root / "docs/settings.md").read_text()
    assert [name for name in TABLE.keys() - SWITCHES.keys() if f"| `{name}" not in manual] == []


def test_the_names_of_steps_are_those_of_the_pipelines():
    steps = [each.step for each in catalogue.entries().values()]
    for names, required in ((step_names.OPTIONAL, False), (step_names.REQUIRED, True)):
        assert set(names) == {each.name for each in steps if each.required == required}


def test_a_switch_in_each_spelling():
    assert settings("--no-prefetch").disabled == (("prefetch", "*"),)
    assert settings(NVSHIM_NO_PREFETCH="1") == settings("--nvshim-no-prefetch", short=False)
    assert settings(NVSHIM_NO_PREFETCH="0") == settings("--no-prefetch", "--no-prefetch=0")
    words = ["--no-if-convert=a*,void k<1, 2>(int, int)", "--no-if-convert=b"]
    expected = tuple(("if-convert", each) for each in ("a*", "void k<1, 2>(int, int)", "b"))
    assert settings(*words).disabled == expected
    assert settings(**to_environment(take_settings(words, short=True)[0])).disabled == expected
    assert settings(NVSHIM_NO_IF_CONVERT="a* void k<1, 2>(int, int) b").disabled == expected


def test_a_pattern_with_an_open_bracket_reaches_a_build_alone():
    variables = to_environment(take_settings(["--kernel=k<int*", "--kernel=g"], short=True)[0])
    assert settings(**variables).kernel == ("k<int*", "g")


def test_a_template_is_named_with_or_without_spaces():
    symbol = "_Z1kIfLi2EEvPT_"  # void k<float, 2>(float*)
    for pattern in ("k<float,2>", "k<float, 2>", "void k<float,2>(float *)"):
        assert selection.matches((pattern,), symbol)
    assert not selection.matches(("k<float,3>",), symbol)
    assert selection.nearest("k<float,3>", [symbol], 3) == ["k<float, 2>"]
    assert selection.nearest("kk", [symbol], 3) == ["k"]


def test_a_symbol_as_long_as_cutlass_makes_is_matched_by_its_name():
    assert selection.matches(("k",), f"_Z1kI{'1AI' * 300}i{'E' * 300}Evv")


def test_names_of_steps_add_up():
    found = settings("--remarks=prefetch", "--remarks=unswitch, vectorize", "--dump-after=all")
    assert found.remarks == ("prefetch", "unswitch", "vectorize")
    assert found == settings(NVSHIM_REMARKS="prefetch unswitch,vectorize", NVSHIM_DUMP_AFTER="1")
    assert settings("--remarks", "--dump-after=all", "--remarks=0", "--dump-after=0") == Settings()


def test_options_for_the_host_are_no_switches():
    words = ["--no-undefined", "--no-pie", "--no-as-needed", "--no-warnings", "--no-relax"]
    assert take_settings(words, short=True) == ([], words)


def test_levels_and_patterns_add_up():
    found = settings("--opt=0@a,b", "--opt=2", "--kernel=a", "--kernel=b", "--bisect-limit=0")
    assert (found.opt, found.levels, found.kernel) == (2, ((0, "a"), (0, "b")), ("a", "b"))
    assert found == settings(NVSHIM_OPT="2 0@a 0@b", NVSHIM_KERNEL="a b", NVSHIM_BISECT_LIMIT="0")
    assert found.bisect_limit == 0
    assert settings(NVSHIM_KERNEL="void k<1, 2>(int*)").kernel == ("void k<1, 2>(int*)",)


def test_dump_after_implies_a_dump():
    assert settings("--dump-after=all").dump_ir == Path("nvshim-ir")
    assert settings("--dump-after=all", NVSHIM_DUMP_IR="d").dump_ir == Path("d")

"""The tuning file, as it is written and as people save and damage it."""

import pytest

from nvshim.config import tuning_file
from nvshim.config.tuning_file import Recipe
from nvshim.support.errors import NvshimError


@pytest.fixture
def sample(root):
    return root / "fixtures/formats/tuning-1.json"


def test_the_sample_is_read_whole_and_written_the_same(sample, tmp_path):
    first, second = entries = tuning_file.read(sample)
    facts = (("grid.x", 8), ("block.x", 32), ("argument1", 2), ("alignment0", 16))
    assert first.recipe == Recipe("tuned", ("prefetch",), 4, 64, facts, "x*2")
    assert (second.kernel, second.source, second.arch) == ("twice(int*, int)", "tiny.cu", "sm_90a")
    tuning_file.write(tmp_path / "again.json", reversed(entries))
    assert (tmp_path / "again.json").read_bytes() == sample.read_bytes()


def test_a_bom_crlf_and_latin_1_change_nothing(sample, tmp_path):
    saved = sample.read_bytes().replace(b"\n", b"\r\n").replace(b"{", b'{"note": "Jos\xe9",', 1)
    (path := tmp_path / "réglage 1.json").write_bytes(b"\xef\xbb\xbf" + saved)
    assert tuning_file.read(path) == tuning_file.read(sample)


def test_a_pasted_name_may_have_other_spaces(sample, tmp_path):
    saved = sample.read_text().replace("twice(int*, int)", " twice(int*,\N{NO-BREAK SPACE}int) ")
    (path := tmp_path / "pasted.json").write_text(saved, "utf-8")
    assert tuning_file.read(path) == tuning_file.read(sample)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "it has version 2; this nvshim reads 1"),
        ('"unroll": 4', "<<<<<<< HEAD", "Expecting property name"),
        ('"unroll": 4', '"unrol": 4', "'unrol' is none of build, off, unroll"),
        ('"unroll": 4', '"unroll": "4"', "'unroll' takes 1 to 64"),
        ('"off": [', '"off": ["reconverge",', "'off' takes a list of the names"),
        ('"facts": {', '"facts": {"block.w": 1,', "'facts' takes numbers such as"),
        ('"x*2"', '"y*2"', "'coarsen' needs a fact grid.y that 2 divides"),
        ('"x*2"', '"thread.x*2"', "'coarsen' needs facts for a multiple of 64 threads"),
        ('"build": "nvcc"', '"build": null', "'build' takes tuned, ptx or nvcc"),
        ('{\n      "kernel"', '{\n      "name"', "an entry needs a kernel"),
    ],
)
def test_damage_is_named_with_its_line(sample, tmp_path, old, new, message):
    text = sample.read_text()
    (path := tmp_path / "damaged.json").write_text(text.replace(old, new, 1))
    with pytest.raises(NvshimError) as caught:
        tuning_file.read(path)
    line = text[: text.index(old)].count("\n") + 1
    assert str(caught.value).startswith(f"{path}:{line}: {message}")


@pytest.mark.parametrize(
    "text", ["", "[]", "[" * 100_000, '{"version": 1, "kernels": [3]}'], ids=len
)
def test_other_files_are_refused(tmp_path, text):
    (path := tmp_path / "other.json").write_text(text)
    with pytest.raises(NvshimError, match=r"other\.json:1: "):
        tuning_file.read(path)

"""Register limits and retries, which rest on trial runs of ptxas."""

from dataclasses import replace
from pathlib import Path

import pytest

from nvshim.backend import entries, ptxas
from nvshim.backend.ptxas import Usage
from nvshim.config.settings import Settings
from nvshim.config.unit import CodeOptions
from nvshim.formats import ptx
from nvshim.frontend.lifter import lift
from nvshim.pipeline import optimize, tuning
from nvshim.pipeline.trials import Job, Reference

OPTIONS = CodeOptions("sm_90")
HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
GLOBAL, SHARED = "ld.global.b32 %r1, [%rd1];\n", "ld.shared.b32 %r1, [%rd1];\n"
SUM, BARRIER = "add.f32 %r1, %r1, %r1;\n", "bar.sync 0;\n"
ACROSS_BLOCK = "mov.u32 %r1, %ntid.x;\nshfl.sync.down.b32 %r1, %r1, 1, 31, -1;\n"


def kernel(body, name="k"):
    return f".visible .entry {name}()\n{{\n{body}ret;\n}}\n"


def loop(body):
    return f"$L1:\n{body}@%p1 bra $L1;\n"


def finish(monkeypatch, folder, body, own, limited, cache=None):
    """The limit that a kernel gets, given what ptxas says without and with one; and its runs."""
    runs = []

    def assemble(_, file, cubin, options, only=()):
        runs.append(file.name)
        usage = limited if ".maxnreg" in file.read_text() else own
        return ptxas.Trial(True, {"k": usage}, "")

    monkeypatch.setattr(ptxas, "assemble", assemble)
    monkeypatch.setattr(optimize, "emit_ptx", lambda *_: HEADER + kernel(body))
    (reference := folder / "reference.ptx").write_text(HEADER + kernel(body))
    job = Job(OPTIONS, Settings(cache=cache), (8, 0), Path("ptxas"), folder)
    job = replace(job, reference=lambda: Reference(reference, False))
    (result,) = ptx.parse(tuning.finish("", job).ptx).kernels
    return result.directives.get("maxnreg", [None])[0], runs


@pytest.mark.parametrize(
    ("body", "own", "limited", "expected"),
    [
        (loop(8 * GLOBAL), Usage(32), Usage(38), 64),
        (loop(8 * GLOBAL), Usage(30), Usage(32), None),
        (loop(7 * GLOBAL), Usage(32), Usage(48), None),
        (loop(8 * GLOBAL) + BARRIER, Usage(32), Usage(38), None),
        (loop(8 * GLOBAL) + BARRIER, Usage(32), Usage(48), 64),
        (loop(8 * GLOBAL) + BARRIER + ACROSS_BLOCK, Usage(32), Usage(48), None),
        (loop(8 * GLOBAL) + BARRIER + ACROSS_BLOCK, Usage(38), Usage(32), 32),
        (loop(8 * SHARED + 8 * SUM), Usage(32), Usage(48), None),
        (loop(8 * SHARED + 16 * SUM), Usage(32), Usage(48), 64),
        (8 * GLOBAL, Usage(38), Usage(32), 32),
        (8 * GLOBAL, Usage(38), Usage(32, 8, 8), None),
        (8 * GLOBAL, Usage(72), Usage(64), 64),
    ],
)
def test_a_limit_is_kept_only_where_it_pays(monkeypatch, tmp_path, body, own, limited, expected):
    assert finish(monkeypatch, tmp_path, body, own, limited)[0] == expected


def test_the_cache_keeps_what_nvccs_kernel_needs(monkeypatch, tmp_path):
    arguments = monkeypatch, tmp_path, GLOBAL, Usage(100), Usage(64), tmp_path / "cache"
    assert finish(*arguments) == (None, ["trial.ptx", "reference.ptx"])
    assert finish(*arguments) == (None, ["trial.ptx"])


def test_a_retry_lifts_only_the_kernels_that_lost():
    module = ptx.parse(HEADER + kernel(BARRIER, "lost") + kernel("membar.gl;\n", "won"))
    assert "membar" in lift(module, OPTIONS, False)
    ir = lift(module.with_only({"lost"}), OPTIONS, False)
    assert "barrier" in ir and "@won(" in ir and "membar" not in ir


def test_only_loads_between_a_label_and_its_branch_count():
    (parsed,) = ptx.parse(HEADER + kernel(GLOBAL + loop(3 * GLOBAL) + 5 * GLOBAL)).kernels
    assert entries.most_loads_in_a_loop(parsed) == 3


@pytest.mark.parametrize(("limited", "expected"), [(Usage(64), 64), (Usage(64, 64, 64), None)])
def test_a_limit_that_does_not_spill_spares_a_retry(monkeypatch, tmp_path, limited, expected):
    def assemble(_, file, cubin, options, only=()):
        own = Usage(30) if file.name == "reference.ptx" else Usage(96)
        return ptxas.Trial(True, {"k": limited if ".maxnreg" in file.read_text() else own}, "")

    monkeypatch.setattr(ptxas, "assemble", assemble)
    (reference := tmp_path / "reference.ptx").write_text(text := HEADER + kernel(GLOBAL))
    job = Job(OPTIONS, Settings(), (8, 0), Path("ptxas"), tmp_path)
    job = replace(job, reference=lambda: Reference(reference, False))
    (result,) = ptx.parse(tuning.take([tuning.RETRY], text, job)).kernels
    assert result.directives.get("maxnreg", [None])[0] == expected

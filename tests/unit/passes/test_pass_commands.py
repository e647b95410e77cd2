"""`pass-command`, and passes as a part of a compile."""

import re
import shutil
from pathlib import Path

import pytest

from nvshim.config.settings import UserPass
from nvshim.ir.model import Module
from nvshim.support.errors import NvshimError

IR = """
@v = internal addrspace(1) global i32 1
define internal i32 @get() noinline memory(read) willreturn {
  %v = load i32, ptr addrspace(1) @v
  %same = add i32 %v, 0
  ret i32 %same
}
define ptx_kernel void @one(ptr %p) {
  %v = call i32 @get() memory(read)
  store i32 %v, ptr %p
  ret void
}
define ptx_kernel void @two(ptr %p) {
  %v = call i32 @get()
  store i32 %v, ptr addrspace(1) @v
  ret void
}
"""
HOOK = "define void @on_load() {\n  call void @llvm.nvvm.membar.gl()\n  ret void\n}\n"


def command(text):
    return UserPass("pass-command", f"optimized:{text}")


@pytest.fixture
def opt():
    return shutil.which("opt-22") or pytest.skip("LLVM 22's opt is not installed")


@pytest.mark.parametrize("form", ["-S", "-f"])
def test_opt_transforms_the_ir_and_true_attributes_stay(stages, opt, form):
    text = stages(IR, command(f"{opt} {form} -passes=instsimplify"))["opt-22"]
    assert "%same" not in text and "memory(read)" in text


def test_a_pattern_limits_a_command(stages, opt):
    result = stages(IR, command(f"{opt} -S -passes=instsimplify"), kernel=("one",))
    module = Module.parse(result["opt-22"])
    callees = [
        module.functions[min(module.functions[k].references())[1:].strip('"')]
        for k in ("one", "two")
    ]
    assert ["%same" in callee.body for callee in callees] == [False, True]
    assert {callee.linkage for callee in callees} == {module.globals["v"].linkage} == {"internal"}


def test_a_plugin_can_call_hooks(stages, opt, run, root, tmp_path):
    include = Path(opt).resolve().parent.parent / "include"
    if not (include / "llvm/Plugins/PassPlugin.h").exists():
        pytest.skip("LLVM 22's headers are not installed")
    source, plugin = root / "fixtures/passes/plugin.cpp", tmp_path / "plugin.so"
    run("g++", "-std=c++17", "-shared", "-fPIC", f"-I{include}", source, "-o", plugin)
    words = f"{opt} -S -load-pass-plugin={plugin} -passes=watch-loads"
    result = stages(IR, command(words), hooks=source.with_name("hooks.ll").read_text())
    assert "memory(read)" not in result["opt-22"]
    assert "atomicrmw" in Module.parse(result["hooks"]).functions["get"].body


@pytest.mark.parametrize(
    "text, message",
    [
        ("sh -c 'echo why >&2; exit 3'", "(?s)pass sh failed.*status 3\nwhy"),
        ("true", "wrote no IR"),
        ("echo nonsense", "pass echo failed: invalid LLVM IR"),
        ("sed s/@two/@three/", "lacks the kernel two"),
        ("no-such-program", "cannot run no-such-program"),
        ("sed 'open", "no closing quotation"),
        ("", "there is no command"),
        (
            r"sed 's/^  ret void/call void @on_load(i32 1)\n&/; $a declare void @on_load(i32)'",
            "called as",
        ),
    ],
)
def test_a_bad_command_is_named_with_its_cause(stages, text, message):
    with pytest.raises(NvshimError, match=message):
        stages(IR, command(text), hooks=HOOK)


def test_a_compile_dumps_each_pass_in_order_and_depends_on_its_files(
    nvshim, pass_file, root, tmp_path
):
    (tmp_path / "helper.py").write_text("")
    (tmp_path / "script.sed").write_text("")
    pass_file("import helper", at="frontend")
    examples = root / "fixtures/passes"
    (tmp_path / "my hooks.cu").write_bytes(b'\xef\xbb\xbf#include "hooks.h" // caf\xe9\r\n')
    shutil.copy(examples / "hooks.cu", tmp_path / "hooks.h")
    settings = [
        "--pass-command=sed -f script.sed",
        "--pass=edit.py",
        f"--pass={examples}/trace.py",
        "--link-ir=my hooks.cu",
    ]
    nvshim(*settings, "--dump-ir=ir", "-MD", "-MF", "deps", "-c", root / "fixtures/saxpy.cu")
    dumps = {path.name: path.read_text() for path in sorted(tmp_path.glob("ir/*/*/[059]*"))}
    assert list(dumps) == [
        *("00-frontend.ll", "01-sed.ll", "02-edit.ll", "50-optimized.ll"),
        *("51-trace.ll", "52-hooks.ll", "90-device.ptx"),
    ]
    assert dumps["51-trace.ll"].count(", i64 4, i32 7)") == 3
    assert "vprintf" in dumps["90-device.ptx"] and ".loc\t" not in dumps["90-device.ptx"]
    for name in ("edit.py", "helper.py", "script.sed", "trace.py", "hooks.cu", "hooks.h"):
        assert name in (tmp_path / "deps").read_text()


def test_the_tutorial_shows_the_files_that_the_tests_run(root):
    text = "".join((root / f"docs/{each}.md").read_text() for each in ("passes", "host-code"))
    shown = dict(re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL))
    assert len(shown) == 7
    assert shown == {name: (root / "fixtures/passes" / name).read_text() for name in shown}


def test_hooks_get_the_programs_compiler_and_headers(shim, root, tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/value.h").write_text("#define VALUE FROM_COMPILER\n")
    (compiler := tmp_path / "g++").write_text('#!/bin/sh\nexec g++ -DFROM_COMPILER=4242 "$@"\n')
    compiler.chmod(0o755)
    hook = 'extern "C" __device__ void on_access(int *p, long, int) { atomicAdd(p, VALUE); }'
    (tmp_path / "hooks.cu").write_text(f"#include <value.h>\n{hook}\n")
    settings = f"--nvshim-pass={root}/fixtures/passes/trace.py", "--nvshim-link-ir=hooks.cu"
    shim("-ptx", root / "fixtures/saxpy.cu", "-ccbin", compiler, "-Imy headers", *settings)
    assert "4242" in (tmp_path / "saxpy.ptx").read_text()


@pytest.mark.parametrize(
    ("ending", "said"),
    [("os._exit(0)", "status 0"), ("os.kill(os.getpid(), 2)", "SIGINT"), ("os.abort()", "SIGABRT")],
)
def test_a_pass_that_ends_the_process_is_named(ending, said, shim, pass_file, root, tmp_path):
    frontend = "auto" if "exit" in ending else "source"
    settings = f"--nvshim-pass={pass_file('import os', ending)}", f"--nvshim-frontend={frontend}"
    result = shim("-ptx", root / "fixtures/saxpy.cu", *settings, check=False)
    assert result.stderr == f"nvshim: error: pass edit ended the compiler's process with {said}\n"
    assert result.returncode == 1 and not (tmp_path / "saxpy.ptx").exists()


def test_a_pass_may_call_libdevice_and_bound_a_kernel(shim, pass_file, tmp_path):
    (tmp_path / "a.cu").write_text("__global__ void k(float *p) { *p = sinf(*p); }")
    edit = pass_file(
        "(kernel,) = module.functions",
        "kernel.attributes.set_string('nvvm.maxntid', '96')",
        "module.result_buffer('empty', 0)",
        "store = kernel.accesses()[-1]",
        "store.set_operand(0, store.before().call('__nv_expf', store.operands[0]))",
        at="frontend",
    )
    assert shim("-cubin", "-keep", "a.cu", f"--nvshim-pass={edit}").stderr == ""
    text = (tmp_path / "a.ptx").read_text()
    assert ".maxntid 96" in text and "ex2.approx" in text and "__nv_expf" not in text

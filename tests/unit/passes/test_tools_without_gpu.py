"""What count and fpcheck plan, checked by running their IR on the host."""

import ctypes
import json
import math
import operator
import random
import re
from collections import Counter
from fractions import Fraction
from itertools import combinations

import pytest
from click.testing import CliRunner
from llvmlite import binding

from nvshim.cli.report import report
from nvshim.config.unit import CodeOptions
from nvshim.instrument import results
from nvshim.ir import llvm, syntax
from nvshim.ir.model import Module
from nvshim.pipeline import optimize

# The host's stand-ins for the hooks that speak to the warp.
HOST_HOOKS = """
define ptr @__nvshim_count_slot(ptr %buffer, i32 %counter, i32 %stride, i32 %mask) {
  %slot = getelementptr i64, ptr %buffer, i32 %counter
  ret ptr %slot
}
define void @__nvshim_count_threads(ptr %slot) {
  atomicrmw add ptr %slot, i64 1 monotonic
  ret void
}
define void @__nvshim_count_redux(ptr %slot, i64 %amount) {
  atomicrmw add ptr %slot, i64 %amount monotonic
  ret void
}
define void @__nvshim_count_tally(ptr %slot, i64 %amount) {
  atomicrmw add ptr %slot, i64 %amount monotonic
  ret void
}
define i64 @__nvshim_count_take(ptr %slot) {
  %old = atomicrmw xchg ptr %slot, i64 0 monotonic
  ret i64 %old
}
define i1 @__nvshim_fpcheck_cold_float(float %value) {
  %finite = call i1 @__nvshim_fpcheck_hot_float(float %value)
  ret i1 %finite
}
define i1 @__nvshim_fpcheck_hot_float(float %value) {
  %finite = call i1 @llvm.is.fpclass.f32(float %value, i32 504)
  ret i1 %finite
}
define void @__nvshim_fpcheck_record(ptr %buffer, i32 %first, i32 %findings) {
  %any = icmp ne i32 %findings, 0
  %bit = call i32 @llvm.cttz.i32(i32 %findings, i1 false)
  %index = add i32 %first, %bit
  br i1 %any, label %found, label %end
found:
  %record = getelementptr [5 x i64], ptr %buffer, i32 %index
  atomicrmw add ptr %record, i64 1 monotonic
  %below = sub i32 %findings, 1
  %rest = and i32 %findings, %below
  call void @__nvshim_fpcheck_record(ptr %buffer, i32 %first, i32 %rest)
  br label %end
end:
  ret void
}
"""
DEBUG = """
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "k.cu", directory: "FOLDER")
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(file: !2, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !1)
"""


@pytest.fixture
def on_host(stages, tmp_path):
    """Instruments the body of `k(ptr %p)`, runs it, and leaves the results as a program would."""

    def run(tool, body, data):
        body = re.sub(r" @(\d+)$", r", !dbg !DILocation(line: \1, scope: !4)", body, flags=re.M)
        ir = f"define ptx_kernel void @k(ptr %p) !dbg !4 {{\n{body}\n}}"
        module = Module.parse(stages(ir + DEBUG.replace("FOLDER", str(tmp_path)), tool)[tool])
        module.properties, module.functions["k"].calling_convention = {}, ""
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(opt=0)
        linked = llvm.parse(llvm.link([str(module), HOST_HOOKS]))
        engine = binding.create_mcjit_compiler(linked, machine)
        engine.finalize_object()
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("k"))(data)
        own = [v for name, v in module.globals.items() if name.startswith("__nvshim_b")]
        buffer, label = own[:2]
        description = json.loads(syntax.unquote(label.initializer[1:]).split("\0")[1])
        folder = tmp_path / "results/run"
        folder.mkdir(parents=True, exist_ok=True)
        header = {"version": 1, "name": tool, "device": 0, "description": description}
        (folder / f"{tool}.0.json").write_text(json.dumps(header))
        address = engine.get_global_value_address(buffer.name)
        (folder / f"{tool}.0.bin").write_bytes(ctypes.string_at(address, buffer.type.count))
        return list(results.read_buffers(folder))

    return run


@pytest.mark.parametrize("seed", range(12))
def test_count_is_exact_for_any_control_flow(on_host, seed):
    """Each block takes the next of a list of choices; choice 0 always leads towards the end."""
    generator = random.Random(seed)
    size = 6 + 3 * seed
    targets = [
        (block + 1, generator.randint(max(block - 4, 0), min(block + 4, size)))
        for block in range(size)
    ]
    choices = [generator.random() < 0.5 for _ in range(300)] + [False] * size
    body = "%at = alloca i32\n store i32 0, ptr %at\n br label %b0\n"
    for block, (onward, other) in enumerate(targets):
        body += f"""b{block}:
            %at{block} = atomicrmw add ptr %at, i32 1 monotonic
            %address{block} = getelementptr i8, ptr %p, i32 %at{block}
            %choice{block} = load i1, ptr %address{block}
            %flop{block} = fadd float 1.0, 1.0 @{block + 10}
            br i1 %choice{block}, label %b{other}, label %b{onward}
        """
    expected, block = Counter(), 0
    for choice in choices:
        if block < size:
            expected[block + 10] += 1
            block = targets[block][choice]
    buffers = on_host("count", f"{body}b{size}:\n ret void", bytes(choices))
    counts = results.counts(buffers)
    assert {place.line: line.flops for place, line in counts.items() if line.flops} == expected


FLOATS = """
  %q = getelementptr float, ptr %p, i32 1
  %x = load float, ptr %p @2
  %y = load float, ptr %q @2
  %ratio = fdiv float %x, %y @3
  %scaled = fmul float %ratio, %x @4
  %sum = fadd float %scaled, %y @5
  store float %sum, ptr %p @5
  %guard = fcmp one float %x, 0.0 @6
  %inverse = fdiv float 1.0, %x @7
  %chosen = select i1 %guard, float %inverse, float %y @6
  store float %chosen, ptr %q @8
  %square = fmul float %y, %y @9
  %small = fdiv float 1.0, %square @9
  %root = call float @llvm.sqrt.f32(float %y) @11
  %word = bitcast float %root to i32 @11
  store i32 %word, ptr %p @11
  ret void
"""


@pytest.mark.parametrize(
    "x, y, expected",
    [
        (1, 2, []),
        (0, 2, []),  # the division of line 7 is made, but not chosen
        (1e-40, 2, [(7, "Inf")]),
        (1, 0, [(3, "Inf")]),
        (0, 0, [(3, "NaN")]),
        (1e30, 1, [(4, "Inf")]),
        (1, -1, [(11, "NaN")]),
        (math.nan, math.inf, []),
    ],
)
def test_fpcheck_blames_only_the_line_whose_inputs_were_finite(on_host, x, y, expected):
    buffers = on_host("fpcheck", FLOATS, (ctypes.c_float * 2)(x, y))
    assert [(item.place.line, item.kind) for item in results.findings(buffers)] == expected


@pytest.mark.parametrize("last, expected", [(1, []), (1e38, [(2, "Inf")]), (math.inf, [])])
def test_fpcheck_follows_a_line_with_many_inputs(on_host, last, expected):
    body = "%sum0 = fadd float 0.0, 0.0 @2\n"
    for at in range(20):
        body += f"""%at{at} = getelementptr float, ptr %p, i32 {at}
            %x{at} = load float, ptr %at{at} @2
            %square{at} = fmul float %x{at}, %x{at} @2
            %sum{at + 1} = fadd float %sum{at}, %square{at} @2
        """
    body += "store float %sum20, ptr %p @3\n ret void"
    buffers = on_host("fpcheck", body, (ctypes.c_float * 20)(*[1] * 19, last))
    assert [(item.place.line, item.kind) for item in results.findings(buffers)] == expected


def stored_bits(machine_code, inputs):
    """What a kernel stores, worked out exactly and rounded as each instruction rounds."""
    operations = {"FFMA": lambda a, b, c: a * b + c, "FMUL": operator.mul, "FADD": operator.add}
    values, loads, stored = {}, iter(inputs), []
    for name, operands in re.findall(r"\b(FFMA|FMUL|FADD|LDG|STG)\S* (.*?) ;", machine_code):
        first, *rest = operands.replace(".reuse", "").split(", ")
        if name == "LDG":
            values[first] = next(loads)
        elif name == "STG":
            stored.append(values[rest[0]])
        else:
            terms = (-values[each[1:]] if each[0] == "-" else values[each] for each in rest)
            values[first] = Fraction(ctypes.c_float(operations[name](*terms)).value)
    return stored


def arithmetic_kernel(seed):
    generator = random.Random(seed)
    lines = [f"%v{number} = load volatile float, ptr %p" for number in range(4)]
    used = set()
    for number in range(4, 16):
        pairs = [pair for pair in combinations(range(number)[-6:], 2) if pair not in used]
        used.add(pair := generator.choice(pairs))  # optimised IR repeats no expression
        left, right = generator.sample(pair, 2)
        opcode = generator.choice(["fmul", "fmul", "fadd", "fsub"])
        lines.append(f"%v{number} = {opcode} contract float %v{left}, %v{right}")
    body = "\n".join(lines)
    body += "".join(
        f"\nstore volatile float %v{number}, ptr %p"
        for number in range(4, 16)
        if len(re.findall(rf"%v{number}\b", body)) == 1 or generator.random() < 0.2
    )
    return f"define ptx_kernel void @k{seed}(ptr %p, i1 %c) {{\n{body}\nret void\n}}\n"


def test_hooks_that_branch_leave_every_bit_of_the_arithmetic(
    stages, pass_file, run, cuda_tool, tmp_path
):
    ir, generator = "".join(map(arithmetic_kernel, range(20))), random.Random(0)
    inputs = [Fraction(ctypes.c_float(generator.uniform(0.5, 2)).value) for _ in range(4)]

    def results(*lines):
        edited = stages(ir, pass_file(*lines))["edit"]
        (tmp_path / "k.ptx").write_text(optimize.emit_ptx(edited, CodeOptions("sm_90"), (8, 0)))
        run(cuda_tool("ptxas"), "-arch=sm_90", "k.ptx", "-o", "k.cubin", cwd=tmp_path)
        code = run(cuda_tool("nvdisasm"), "-c", tmp_path / "k.cubin").stdout
        _, *parts = re.split(r"\n(k\d+):", code)
        return {
            k: stored_bits(text, inputs) for k, text in zip(parts[::2], parts[1::2], strict=True)
        }

    plain = results("pass")
    assert len(plain) == 20 and plain == results(
        "for k in module.kernels:",
        "  for i in k.instructions()[:16]:",
        "    i.call_before('llvm.nvvm.membar.gl', when=k.parameters[1])",
    )


@pytest.fixture
def finished_run(on_host, tmp_path):
    (tmp_path / "k.cu").write_bytes(b"\xef\xbb\xbf// caf\xe9\r\nloads\r\nratio = x / y;\r\n")
    for tool in ("count", "fpcheck"):
        on_host(tool, FLOATS, (ctypes.c_float * 2)(0, 0))
    return tmp_path / "results"


def test_the_report_has_tables_source_and_json(finished_run):
    text = CliRunner().invoke(report, [str(finished_run)]).output
    assert re.search(r"total +7 +20 +0\.350\n", text)
    assert re.search(r"k\.cu:3 +NaN +1 +0 +0,0,0 +0,0,0 +k\n", text)
    assert re.search(r"1 +1 +NaN +3  ratio = x / y;\n", text)
    data = json.loads(CliRunner().invoke(report, ["--json", str(finished_run / "run")]).output)
    assert (data["count"][0]["flops"], data["fpcheck"][0]["line"]) == (7, 3)


@pytest.mark.parametrize("name", ["count.0.bin", "count.0.json", "fpcheck.0.bin"])
def test_a_damaged_result_is_named(finished_run, nvshim, name):
    path = finished_run / "run" / name
    path.write_bytes(path.read_bytes()[:21])
    result = nvshim("report", finished_run, check=False)
    assert result.returncode == 1 and f"{name} is damaged" in result.stderr

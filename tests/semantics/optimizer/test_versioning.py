"""version-aliases, checked by running generated loops on arrays that do and do not overlap."""

import random

from host_run import HEAD, POINTER, results
from transforming import fires

from nvshim.backend import target
from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.ir.model import Module
from nvshim.transforms.version_aliases import version_aliases

OPTIONS = CodeOptions(arch="sm_90")
KERNEL = HEAD.replace("define", "define ptx_kernel")
# The sum is at `b`. It passes the elements from far below to far above.
CASES = [(2048, b, 27) for b in range(1680, 2440, 4)]
COUNTERS = [  # the start, the step, and the test to go on
    ("0", "1", "slt {next}, %n"),
    ("0", "1", "ne {next}, %n"),
    ("1", "3", "ule {next}, %n"),
    ("0", "%stride", "ult {next}, %n"),
    ("%n", "-1", "sgt {next}, 0"),
    ("%n", "-2", "sge {this}, 2"),
]


def loop(seed):
    rng = random.Random(seed)
    kind, (start, step, test) = rng.choice(["i32", "i64"]), rng.choice(COUNTERS)
    predicate, operands = test.format(next="%next", this="%i").split(" ", 1)
    index = f"%scaled = mul {kind} %i, {rng.choice([1, 1, 2, -1, -3, '%stride'])}\n"
    index += f"%index = add {kind} %scaled, {rng.choice([0, 5, -7])}"
    return f"""{KERNEL}
  %n = {"trunc i64 %x to i32" if kind == "i32" else "add i64 %x, 0"}
  %stride = lshr {kind} %n, 3
  br label %loop
loop:
  %i = phi {kind} [ {start}, %entry ], [ %next, %loop ]
  %walking = phi {POINTER} [ %a, %entry ], [ %further, %loop ]
  {index}
  %indexed = getelementptr i32, {POINTER} %a, {kind} %index
  %item = load i32, {POINTER} {rng.choice(["%indexed", "%indexed", "%walking"])}
  %old = load i32, {POINTER} %b
  %triple = mul i32 %old, 3
  %new = add i32 %triple, %item
  store i32 %new, {POINTER} %b
  %further = getelementptr i32, {POINTER} %walking, i64 {rng.choice([1, -2])}
  %next = add {kind} %i, {step}
  %more = icmp {predicate} {kind} {operands}
  br i1 %more, label %loop, label %end
end:
  %result = zext i32 %new to i64
  ret i64 %result
}}"""


def for_one_lane(module, fast_goes_wrong=False):
    for call in module.functions["f"].calls("llvm.nvvm."):
        call.body = f"freeze {call.operands[1] if call.operands else 'i32 1'}"
    text = str(module).replace("ptx_kernel ", "")
    if fast_goes_wrong:
        text = text.replace("%triple = mul i32 %old, 3", "%triple = mul i32 %old, 5")
    handle = llvm.parse(text)
    target.simplify(handle, OPTIONS, [] if fast_goes_wrong else ["f"])
    return str(handle)


def test_the_version_without_aliasing_runs_only_where_that_is_true():
    taken = 0
    for seed in range(12):
        module = Module.parse(text := loop(seed))
        want = results(text.replace("ptx_kernel ", ""), CASES)
        assert fires(version_aliases, module), seed
        assert results(for_one_lane(module), CASES) == want, seed
        taken += results(for_one_lane(module, fast_goes_wrong=True), CASES) != want
    assert taken == 12

"""nvshim's own rewrites of IR, checked by running generated code on this processor."""

import ctypes
import random

import llvmlite.binding as binding
import pytest

from nvshim.ir import llvm
from nvshim.ir.model import Module
from nvshim.optimizer import copies, idioms, motion, widening
from nvshim.optimizer.strides import Stride, Strides
from nvshim.optimizer.striding import StridedLoop

SIZES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8}
POINTER = "ptr addrspace(1)"
HEAD = f"define i64 @f({POINTER} %a, {POINTER} %b, i64 %x) {{\nentry:"


def results(ir, cases):
    """What `f` returns and leaves in memory, for each (offset of a, offset of b, x)."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(opt=0)
    llvm.verify(ir)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(ir), machine)
    engine.finalize_object()
    function = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 4)(engine.get_function_address("f"))
    found = []
    for a, b, x in cases:
        memory = ctypes.create_string_buffer(4096 + 16)
        start = -ctypes.addressof(memory) % 16
        memory[start : start + 4096] = random.Random(0).randbytes(4096)
        base = ctypes.addressof(memory) + start
        found.append((function(base + a, base + b, x), memory[start : start + 4096]))
    return found


class Program:
    """Runs of loads and stores through pointers that may overlap, among divisions and branches."""

    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), [HEAD]
        self.block, self.total = "%entry", "%x"
        for _ in range(12):
            self.random.choice([self.loads, self.loads, self.stores, self.divide, self.branch])()
        self.text = "\n".join([*self.lines, f"  ret i64 {self.total}", "}"])

    def add(self, text):
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def addresses(self, kind):
        base = self.random.choice(["%a", "%b"])
        if self.random.random() < 0.5:
            step = self.add(f"and i64 {self.random.choice([self.total, '%x'])}, 24")
            base = self.add(f"getelementptr i8, {POINTER} {base}, i64 {step}")
        count = self.random.choice([1, 3, 8, 9, 20, 40])
        for index in self.random.sample(range(count), count):
            yield self.add(f"getelementptr {kind}, {POINTER} {base}, i64 {index}")

    def loads(self):
        kind = self.random.choice(list(SIZES))
        for address in self.addresses(kind):
            value = self.add(f"load {kind}, {POINTER} {address}, align {SIZES[kind]}")
            value = value if kind == "i64" else self.add(f"zext {kind} {value} to i64")
            self.total = self.add(f"add i64 {self.add(f'mul i64 {self.total}, 31')}, {value}")

    def stores(self):
        kind = self.random.choice(list(SIZES))
        for address in self.addresses(kind):
            value = self.total = self.add(f"add i64 {self.total}, 12345")
            value = value if kind == "i64" else self.add(f"trunc i64 {value} to {kind}")
            self.lines.append(f"  store {kind} {value}, {POINTER} {address}, align {SIZES[kind]}")

    def divide(self):
        self.total = self.add(f"udiv i64 {self.total}, {self.add('or i64 %x, 1')}")

    def branch(self):
        before = f"[ {self.total}, {self.block} ]"
        name, odd = f"b{len(self.lines)}", self.add(f"trunc i64 {self.total} to i1")
        self.lines += [f"  br i1 {odd}, label %{name}, label %{name}.end", f"{name}:"]
        self.random.choice([self.loads, self.stores, self.divide])()
        self.lines += [f"  br label %{name}.end", f"{name}.end:"]
        self.total = self.add(f"phi i64 {before}, [ {self.total}, %{name} ]")
        self.block = f"%{name}.end"


@pytest.mark.parametrize(
    "rewrite",
    [widening.widen, lambda module: motion.hoist_loads(module.functions["f"])],
    ids=["widening", "hoisting"],
)
def test_moving_accesses_keeps_results_however_pointers_overlap(rewrite, monkeypatch):
    monkeypatch.setattr(Strides, "of", lambda *_: Stride(varies=True))  # no threads here
    cases = [(a, b, x) for a in (0, 8) for b in (0, 8, 16, 1024) for x in (2, 9)]
    changed = 0
    for seed in range(25):
        text = Program(seed).text
        module = Module.parse(text)
        changed += rewrite(module)
        assert results(str(module), cases) == results(text, cases), seed
    assert changed >= 15


@pytest.mark.parametrize("alignment", [1, 4, 16])
@pytest.mark.parametrize("size", [3, 16, 31, 130, 1003])
def test_expanded_copies_and_fills_touch_the_same_bytes(alignment, size):
    a, b = (f"{POINTER} align {alignment} %{name}" for name in "ab")
    text = f"""{HEAD}
  call void @llvm.memcpy.p1.p1.i64({a}, {b}, i64 {size}, i1 false)
  call void @llvm.memset.p1.i64({b}, i8 0, i64 {size}, i1 false)
  ret i64 0
}}"""
    module = Module.parse(text)
    assert copies.expand(module.functions["f"])
    assert "@llvm.mem" not in str(module)
    expected = bytearray(random.Random(0).randbytes(4096))
    to, source = slice(alignment, alignment + size), slice(2048, 2048 + size)
    expected[to], expected[source] = expected[source], bytes(size)
    assert results(str(module), [(alignment, 2048, 0)]) == [(0, expected)]


def test_a_loop_over_set_bits_keeps_its_count():
    module = Module.parse(f"""{HEAD}
  br label %loop
loop:
  %count = phi i64 [ 0, %entry ], [ %more, %loop ]
  %v = phi i64 [ %x, %entry ], [ %cleared, %loop ]
  %less = add i64 %v, -1
  %cleared = and i64 %less, %v
  %more = add i64 %count, 1
  %done = icmp eq i64 %cleared, 0
  br i1 %done, label %end, label %loop
end:
  ret i64 %more
}}""")
    assert idioms.count_set_bits(module.functions["f"])
    values = [0, 1, 6, 2**63, 2**64 - 1]
    counts = [count for count, _ in results(str(module), [(0, 0, x) for x in values])]
    assert counts == [1, 1, 2, 1, 64]


@pytest.mark.parametrize("test", ["slt i8 %next, %bound", "ugt i8 %bound, %next"])
def test_running_ahead_of_a_strided_loop_visits_the_same_indices(test):
    """With a narrow index, so that many of the cases wrap around."""
    text = f"""{HEAD}
  %first = trunc i64 %x to i8
  %x1 = lshr i64 %x, 8
  %stride = trunc i64 %x1 to i8
  %x2 = lshr i64 %x, 16
  %bound = trunc i64 %x2 to i8
  br label %loop
loop:
  %i = phi i8 [ %first, %entry ], [ %next, %loop ]
  %before = phi i8 [ 5, %entry ], [ %i, %loop ]
  %hash = phi i64 [ 1, %entry ], [ %mixed, %loop ]
  %wide = zext i8 %before to i64
  %scaled = mul i64 %hash, 1000003
  %mixed = add i64 %scaled, %wide
  %next = add i8 %stride, %i
  %more = icmp {test}
  br i1 %more, label %loop, label %end
end:
  ret i64 %mixed
}}"""
    module = Module.parse(text)
    loop = StridedLoop.match(module.functions["f"].blocks[1])
    loop.run_ahead(3)
    loop.run_ahead(1)
    pick = random.Random(1).randrange  # an odd stride reaches every index, so each loop ends
    cases = [
        (0, 0, pick(256) | (pick(2 ** pick(9)) | 1) << 8 | pick(256) << 16) for _ in range(3000)
    ]
    assert results(str(module), cases) == results(text, cases)

"""nvshim's own rewrites of IR, checked by running generated code on this processor."""

import random

import pytest
from host_run import HEAD, POINTER, results
from transforming import fires

from nvshim.analysis.affine import Affine, Stride
from nvshim.analysis.lanes import Lanes
from nvshim.analysis.loops import loops
from nvshim.ir.model import Module
from nvshim.transforms.expand_copies import expand_copies
from nvshim.transforms.hoist_loads import hoist_loads
from nvshim.transforms.if_convert import if_convert
from nvshim.transforms.infer_alignment import infer_alignment
from nvshim.transforms.popcount_idiom import popcount_idiom
from nvshim.transforms.speculate_loads import speculate_loads
from nvshim.transforms.unroll_grid_stride import StridedLoop
from nvshim.transforms.vectorize import vectorize

SIZES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8}


@pytest.fixture(autouse=True)
def one_lane(monkeypatch):
    """This processor has no warp to ask."""
    monkeypatch.setattr(Lanes, "step", lambda *_: 0)


class Program:
    """Runs of loads and stores through pointers that may overlap, among divisions and branches."""

    def __init__(self, seed, counts=(1, 3, 8, 9, 20, 40)):
        self.random, self.lines, self.counts = random.Random(seed), [HEAD], counts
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
        count = self.random.choice(self.counts)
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


@pytest.mark.parametrize("rewrite", [vectorize, hoist_loads], ids=lambda each: each.name)
def test_moving_accesses_keeps_results_however_pointers_overlap(rewrite, monkeypatch):
    monkeypatch.setattr(Affine, "stride", lambda *_: Stride(varies=True))  # no threads here
    cases = [(a, b, x) for a in (0, 8) for b in (0, 8, 16, 1024) for x in (2, 9)]
    changed = 0
    for seed in range(25):
        text = Program(seed).text
        module = Module.parse(text)
        changed += fires(rewrite, module)
        assert results(str(module), cases) == results(text, cases), seed
    assert changed >= 15


def test_a_load_that_passed_stores_sees_what_they_wrote():
    cases = [(a, b, x) for a in (0, 8, 24) for b in (0, 8, 16, 1024) for x in (2, 9, 24)]
    repeats = 0
    for seed in range(170):
        text = Program(seed, counts=(1, 1, 2, 3)).text
        module = Module.parse(text)
        fires(speculate_loads, module)
        repeats += "%again" in str(module)
        assert results(str(module), cases) == results(text, cases), seed
    assert repeats >= 60


@pytest.mark.parametrize("stored", SIZES)
@pytest.mark.parametrize("loaded", SIZES)
def test_unaligned_accesses_are_repeated_if_they_share_one_byte(stored, loaded):
    text = f"""{HEAD}
  %first = load i64, {POINTER} %a, align 1
  %less = add i64 %first, -1
  %bytes = bitcast i64 %less to <{8 // SIZES[stored]} x {stored}>
  %value = extractelement <{8 // SIZES[stored]} x {stored}> %bytes, i32 0
  store {stored} %value, {POINTER} %a, align 1
  %at = getelementptr i8, {POINTER} %b, i64 -3
  %second = load {loaded}, {POINTER} %at, align 1
  store {loaded} %second, {POINTER} %b, align 1
  ret i64 0
}}"""
    module = Module.parse(text)
    assert fires(speculate_loads, module)
    cases = [(32, b, 0) for b in range(20, 48)]
    assert results(str(module), cases) == results(text, cases)


def branch_tree(seed):
    """Nested tests of `x` whose arms meet in one block. Some arms store, and must stay apart."""
    pick, lines, ways = random.Random(seed), [HEAD], []

    def grow(name, value, depth):
        if pick.random() < 0.7:
            step = f"{pick.choice(['add', 'xor', 'mul'])} i32 {value}, {pick.randrange(99)}"
            lines.append(f"  {(value := f'%{name}.value')} = {step}")
        if pick.random() < 0.1:
            lines.append(f"  store i32 {value}, {POINTER} %a")
        arms = pick.sample([f"{name}0", pick.choice([f"{name}1", "end"])], 2) if depth else ["end"]
        ways.extend([f"[ {value}, %{name} ]"] * ("end" in arms))
        lines.append(f"  %{name}.bits = and i32 %low, {1 << depth}")
        lines.append(f"  %{name}.test = icmp eq i32 %{name}.bits, 0")
        labels = ", ".join(f"label %{arm}" for arm in arms)
        lines.append(f"  br i1 %{name}.test, {labels}" if depth else f"  br {labels}")
        for arm in arms:
            if arm != "end":
                lines.append(f"{arm}:")
                grow(arm, value, pick.randrange(depth))

    lines.append("  %low = trunc i64 %x to i32")
    grow("entry", "%low", 4)
    end = f"end:\n  %found = phi i32 {', '.join(ways)}\n  %wide = zext i32 %found to i64"
    return "\n".join([*lines, end, "  ret i64 %wide", "}"])


def test_flattened_branches_choose_the_same_values():
    cases, changed = [(0, 0, x) for x in range(32)], 0
    for seed in range(80):
        module = Module.parse(text := branch_tree(seed))
        changed += fires(if_convert, module)
        assert results(str(module), cases) == results(text, cases), seed
    assert changed >= 30


def test_an_inferred_alignment_divides_the_address():
    raised = 0
    for seed in range(100):
        pick, index, lines = random.Random(seed), "%x", []
        for at in range(3):
            opcode = pick.choice(["add", "sub", "or", "xor", "mul", "and", "shl", "lshr"])
            lines.append(f"%i{at} = {opcode} i64 {index}, {pick.choice([1, 2, 4, 6, 8, 12])}")
            index = f"%i{at}"
        path = pick.choice(["", ", i32 0", ", i32 2", f", i32 1, i64 {index}"])
        module = Module.parse(f"""@tile = addrspace(3) global [8 x i8] zeroinitializer, align 8
{HEAD}
  {(chr(10) + "  ").join(lines)}
  %at = getelementptr {{ i32, [3 x i16], i16 }}, ptr addrspace(3) @tile, i64 {index}{path}
  %address = ptrtoint ptr addrspace(3) %at to i64
  %byte = load i8, ptr addrspace(3) %at, align 1
  ret i64 %address
}}""")
        raised += fires(infer_alignment, module)
        load = module.functions["f"].definitions()["%byte"]
        claimed = int(load.text.rpartition(" ")[2])
        load.erase()
        addresses = results(str(module), [(0, 0, x) for x in range(20)])
        assert all(address % claimed == 0 for address, _ in addresses), seed
    assert raised >= 80


@pytest.mark.parametrize("multiple", [1, 4, 16])
@pytest.mark.parametrize("size", [3, 16, 31, 130, 1003])
def test_expanded_copies_and_fills_touch_the_same_bytes(multiple, size):
    a, b = (f"{POINTER} align {multiple} %{name}" for name in "ab")
    text = f"""{HEAD}
  call void @llvm.memcpy.p1.p1.i64({a}, {b}, i64 {size}, i1 false)
  call void @llvm.memset.p1.i64({b}, i8 0, i64 {size}, i1 false)
  ret i64 0
}}"""
    module = Module.parse(text)
    assert fires(expand_copies, module)
    assert "@llvm.mem" not in str(module)
    expected = bytearray(random.Random(0).randbytes(4096))
    to, source = slice(multiple, multiple + size), slice(2048, 2048 + size)
    expected[to], expected[source] = expected[source], bytes(size)
    assert results(str(module), [(multiple, 2048, 0)]) == [(0, expected)]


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
    assert fires(popcount_idiom, module)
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
    loop = StridedLoop.match(*module.functions["f"].get(loops))
    loop.run_ahead(3)
    loop.run_ahead(1)
    pick = random.Random(1).randrange  # an odd stride reaches every index, so each loop ends
    cases = [
        (0, 0, pick(256) | (pick(2 ** pick(9)) | 1) << 8 | pick(256) << 16) for _ in range(3000)
    ]
    assert results(str(module), cases) == results(text, cases)

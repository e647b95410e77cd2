"""Unswitching, checked by running generated code."""

import random

from host_run import HEAD, POINTER, results
from transforming import fires

from nvshim.backend import target
from nvshim.config.unit import CodeOptions
from nvshim.ir import llvm
from nvshim.ir.model import Module
from nvshim.transforms.unswitch import unswitch

CASES = [(0, b, x) for b in (0, 1024) for x in range(32)]


class Program:
    """Nested branches and loops on bits of `x`. A load that runs when it should not, crashes."""

    def __init__(self, seed):
        self.random, self.exits = random.Random(seed), []
        self.lines = [HEAD, "%total = alloca i64", "store i64 %x, ptr %total"]
        self.bits = [
            self.add(f"trunc i64 {self.add(f'lshr i64 %x, {at}')} to i1") for at in range(5)
        ]
        self.statements(5, depth=0, guard="true")
        self.lines += [f"ret i64 {self.total()}", "}"]
        handle = llvm.parse("\n".join(self.lines))
        target.run_passes(handle, CodeOptions(arch="sm_90"), "sroa", "instruction_namer")
        self.text = str(handle)

    def add(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def total(self):
        return self.add("load i64, ptr %total")

    def mix(self, value):
        mixed = self.add(f"add i64 {self.add(f'mul i64 {self.total()}, 31')}, {value}")
        self.lines.append(f"store i64 {mixed}, ptr %total")

    def statements(self, count, depth, guard):
        for _ in range(count):
            kinds = [self.load] * 5 + [self.store] + [self.branch] * 5 * (depth < 3)
            kinds += [self.loop] * 4 * (depth < 2) + [self.leave] * bool(self.exits)
            self.random.choice(kinds)(depth, guard)

    def address(self, guard):
        index = self.add(f"select i1 {guard}, i64 {self.random.randrange(4)}, i64 {2**59}")
        return self.add(
            f"getelementptr i64, {POINTER} {self.random.choice(['%a', '%b'])}, i64 {index}"
        )

    def load(self, depth, guard):
        self.mix(self.add(f"load i64, {POINTER} {self.address(guard)}"))

    def store(self, depth, guard):
        self.lines.append(f"store i64 {self.total()}, {POINTER} {self.address(guard)}")

    def test(self):
        if self.random.random() < 0.8:
            return self.random.choice(self.bits)
        return self.add(f"trunc i64 {self.total()} to i1")

    def branch(self, depth, guard):
        test, name = self.test(), f"b{len(self.lines)}"
        guards = {"yes": test, "no": self.add(f"xor i1 {test}, true")}
        self.lines.append(f"br i1 {test}, label %{name}.yes, label %{name}.no")
        for arm, own in guards.items():
            self.lines.append(f"{name}.{arm}:")
            self.statements(self.random.randrange(3), depth + 1, self.add(f"and i1 {guard}, {own}"))
            self.lines.append(f"br label %{name}.end")
        self.lines.append(f"{name}.end:")

    def leave(self, depth, guard):
        test, name = self.test(), f"b{len(self.lines)}"
        self.lines += [
            f"br i1 {test}, label {self.random.choice(self.exits)}, label %{name}",
            f"{name}:",
        ]

    def loop(self, depth, guard):
        name = f"l{len(self.lines)}"
        self.lines.insert(1, f"%{name}.at = alloca i64")
        self.lines += [f"store i64 0, ptr %{name}.at", f"br label %{name}", f"{name}:"]
        self.exits.append(f"%{name}.end")
        self.statements(2, depth + 1, guard)
        self.mix(rounds := self.add(f"add i64 {self.add(f'load i64, ptr %{name}.at')}, 1"))
        self.lines.append(f"store i64 {rounds}, ptr %{name}.at")
        again = self.add(f"icmp ult i64 {rounds}, 3")
        self.lines += [f"br i1 {again}, label %{name}, label {self.exits.pop()}", f"{name}.end:"]


def test_the_copies_give_the_same_results():
    changed = 0
    for seed in range(100):
        module = Module.parse(text := Program(seed).text)
        changed += fires(unswitch, module)
        assert results(str(module), CASES) == results(text, CASES), seed
    assert changed >= 40

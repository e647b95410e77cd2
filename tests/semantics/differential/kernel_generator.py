"""Seeded random kernels of expressions and control flow, free of undefined behaviour."""

import random
from pathlib import Path

INTEGERS = [
    *("bool", "char", "signed char", "unsigned char", "short", "unsigned short"),
    *("int", "unsigned", "long", "unsigned long"),
]
FLOATS = ["float", "double"]
EDGES = ["0", "1", "-1", "2", "7", "31", "255", "-128", "65535", "0x7fffffff", "0x80000000u"]
EDGES += ["0xffffffffffUL", "-0x7fffffffffffffffL", "'a'", "true"]
REALS = ["0.5f", "-2.25", "3.0f", "0.1", "1e6f", "-0.0f", "1e-3f"]
PLACES = [
    "r.small",
    "r.wide",
    "r.low",
    "r.high",
    "r.inner.tag",
    "r.inner.count",
    "u.word",
    "u.half[1]",
]
FUNCTIONS = ["add", "subtract", "multiply", "quotient", "remainder_of", "left", "right", "min_of"]
HARNESS = Path(__file__).with_name("kernel_harness.cuh")


def generate(seed, count):
    rng = random.Random(seed)
    kernels = [Kernel(rng).text(number) for number in range(count)]
    calls = "".join(f"  show({number}, k{number});\n" for number in range(count))
    return f"{HARNESS.read_text()}\n{''.join(kernels)}\nint main() {{\n{calls}}}\n"


class Kernel:
    def __init__(self, rng):
        self.rng = rng
        self.integers = {f"v{index}": rng.choice(INTEGERS) for index in range(5)}
        self.reals = {f"f{index}": rng.choice(FLOATS) for index in range(2)}
        self.counters = []
        self.labels = 0

    def text(self, number):
        declarations = [
            f"{t} {v} = ({t})in[{i}];" for i, (v, t) in enumerate(self.integers.items())
        ]
        declarations += [
            f"{type_} {name} = (short)in[5] / 8.0f;" for name, type_ in self.reals.items()
        ]
        folds = [f"fold(hash, {name});" for name in [*self.integers, *self.reals, *PLACES]]
        lines = [*declarations, *(self.statement(2) for _ in range(3)), *folds]
        body = "\n  ".join(lines)
        return f"__global__ void k{number}(const long *in, unsigned long *out) {{\n  BEGIN\n  {body}\n  END\n}}\n"  # noqa: E501

    def place(self, depth=0):
        if depth and self.rng.random() < 0.25:
            return f"table[(unsigned){self.integer(depth - 1)} % 6]"
        return self.rng.choice([*self.integers, *self.integers, *PLACES])

    def integer(self, depth):
        rng = self.rng
        if not depth:
            return rng.choice(
                [self.place(), self.place(), f"({rng.choice(EDGES)})", *self.counters]
            )

        def sub():
            return self.integer(rng.randrange(depth))

        return rng.choice(
            [
                lambda: f"{rng.choice(FUNCTIONS)}(+{sub()}, +{sub()})",
                lambda: f"({sub()} {rng.choice(['&', '|', '^', '&&', '||'])} {sub()})",
                lambda: f"({sub()} {rng.choice(['<', '<=', '==', '!=', '>'])} {sub()})",
                lambda: f"((unsigned){sub()} {rng.choice('+-*')} (unsigned){sub()})",
                lambda: f"((unsigned long){sub()} {rng.choice('+-*/%')} {rng.randint(1, 999)})",
                lambda: f"(({rng.choice(INTEGERS)}){sub()})",
                lambda: f"({rng.choice('~!')}{sub()})",
                lambda: f"({sub()} ? {sub()} : {sub()})",
                lambda: f"({sub()} >> {rng.randrange(32)})",
                lambda: f"({self.real(depth - 1)} {rng.choice(['<', '>=', '!='])} {self.real(0)})",
                lambda: (
                    f"(({rng.choice(['int', 'long', 'short'])})bounded({self.real(depth - 1)}))"
                ),
                lambda: f"{rng.choice(['__popc', '__clz', '__brev', '__ffs'])}((int){sub()})",
                lambda: f"[=](auto x) {{ return x ^ {self.integer(0)}; }}(+{sub()})",
                lambda: f"make({sub()}, {sub()}).{rng.choice(['low', 'wide', 'inner.sum()'])}",
                lambda: f"shape({sub()})",
                lambda: self.place(depth),
            ]
        )()

    def real(self, depth):
        rng = self.rng
        if not depth:
            return rng.choice([*self.reals, *self.reals, f"({rng.choice(REALS)})"])
        left, right = self.real(depth - 1), self.real(rng.randrange(depth))
        return rng.choice(
            [
                f"({left} {rng.choice('+-*/')} {right})",
                f"(({rng.choice(FLOATS)}){self.integer(depth - 1)})",
                f"{rng.choice(['sqrt', 'fabs', 'floor', 'rint', 'trunc', '-'])}({left})",
                f"({self.integer(depth - 1)} ? {left} : {right})",
            ]
        )

    def block(self, depth):
        return f"{{ {' '.join(self.statement(depth - 1) for _ in range(self.rng.randint(1, 2)))} }}"

    def loop(self, depth):
        rng = self.rng
        counter, limit = f"i{len(self.counters)}", f"(int)((unsigned){self.integer(1)} % 7)"
        self.counters.append(counter)
        leave = f"if ({self.integer(1)}) {rng.choice(['break', 'continue'])};"
        body = f"{{ {self.block(depth)} {rng.choice([leave, ''])} {self.block(1)} }}"
        self.counters.pop()
        pragma = rng.choice(["", "", "\n#pragma unroll\n", "\n#pragma unroll 2\n"])
        return rng.choice(
            [
                f"{pragma}for (int {counter} = 0; {counter} < {rng.randint(1, 4)};"
                f" {counter}++) {body}",
                f"for (int {counter} = {limit}; {counter} > 0; {counter} -= 2) {body}",
                f"{{ int {counter} = {limit}; do {body} while (--{counter} > 0); }}",
                f"{{ const short steps[] = {{3, -1, 4}}; for (auto {counter} : steps) {body} }}",
            ]
        )

    def jump(self, depth):
        self.labels += 1
        label = f"skip{self.labels}"
        return f"{{ if ({self.integer(1)}) goto {label}; {self.block(depth)} {label}:; }}"

    def statement(self, depth):
        rng = self.rng
        simple = [
            lambda: f"{self.place(1)} = {self.integer(3)};",
            lambda: f"{self.place(1)} {rng.choice('^|&')}= {self.integer(2)};",
            lambda: f"{self.place(1)} {rng.choice('+-*')}= (unsigned long){self.integer(2)};",
            lambda: f"{rng.choice([*self.reals])} {rng.choice(['', '+', '/'])}= {self.real(2)};",
            lambda: f"fold(hash, +{self.integer(3)});",
            lambda: f"r = make({self.integer(1)}, {self.integer(1)});",
            lambda: f"exchange(table[{rng.randrange(6)}], table[(unsigned){self.integer(1)} % 6]);",
            lambda: f"{{ Counted counted(hash); {self.place()} = {self.integer(2)}; }}",
        ]
        compound = [
            lambda: f"if ({self.integer(2)}) {self.block(depth)} else {self.block(depth)}",
            lambda: (
                f"switch ({self.integer(2)} & 7) {{ case 0: {self.block(depth)} case 1: case 5:"
                f" {self.block(depth)} break; default: {self.block(depth)} }}"
            ),
            lambda: self.loop(depth),
            lambda: self.loop(depth),
            lambda: self.jump(depth),
        ]
        return rng.choice(simple + compound * (depth > 0))()

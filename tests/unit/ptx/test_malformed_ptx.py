"""Malformed PTX gives its file, line and cause, and never a traceback or broken IR."""

import random
import re

import ptx_forms
import pytest
from ptx_route import HEADER, STRUCTURES, in_kernel

from nvshim.config.unit import CodeOptions
from nvshim.formats.ptx import PtxError, parse
from nvshim.frontend.lifter import lift
from nvshim.ir import llvm
from nvshim.support.errors import Unsupported


def raw_ir(text):
    return lift(parse(text, "in.ptx"), CodeOptions("sm_90"), keep_lines=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("add.s32 %r1, %r2;", "add.s32 needs 3 operands"),
        ("add.s32 %r1, %r2, %r99;", "%r99 is not declared"),
        ("mov.b32 %r1, %r99;", "%r99 is not declared"),
        ("add.s32 %r1, %r2, %rd1;", "the register %rd1 should be 32 bits wide"),
        ("add.s32 5, %r1, %r2;", "the result must go to a register"),
        ("@%r1 ret;", "the register %r1 should be a predicate"),
        ("bra nowhere;", "nowhere is not declared"),
        ("bra %r1;", "the target of a branch must be a label"),
        ("a: a: ret;", "a is declared twice"),
        ("ld.global.u32 %r1, %rd1;", "expected an address in brackets"),
        ("ld.global.v2.u32 %r1, [%rd1];", "ld.global.v2.u32 moves 2 values, not 1"),
        ("mov.b32 %r1, 1 / 0;", "division by zero in a constant"),
        ("mov.b32 %r1, 09;", "expected an operand, found '09'"),
        ("mov.b32 %r1, %r2 ret;", "expected ';', found 'ret'"),
        (".local .align 3 .b8 a[4];", "the alignment 3 is not a power of two"),
        (".global .u8 a[1] = {1, 2};", "the initialiser of a has too many values"),
        ("/* ret;", "this comment is never closed"),
        ("{" * 100 + "}" * 100, "nested more than 64 deep"),
        ("mov.b32 %r1, " + "(" * 5000 + ";", "nested more than 64 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_the_cause_is_named(line, cause):
    text = in_kernel(line)
    with pytest.raises(PtxError) as caught:
        raw_ir(text)
    number = text[: text.index(line)].count("\n") + 1
    assert str(caught.value).startswith(f"in.ptx:{number}: {cause}")


@pytest.mark.parametrize("text", ["", "\x7fELF\x02\0\0", "int main() {}", HEADER + ".entry k() {"])
def test_what_is_not_ptx(text):
    with pytest.raises(PtxError, match=r"^in\.ptx:\d: "):
        raw_ir(text)


def test_a_stray_character_is_found_on_its_line():
    generator, lines = random.Random(1), STRUCTURES.splitlines()
    statements = [index for index, line in enumerate(lines) if line.endswith(";")]
    for index in generator.sample(statements, 60):
        damaged = [*lines[:index], lines[index][:-1] + " ` ;", *lines[index + 1 :]]
        with pytest.raises(PtxError, match=rf"^in\.ptx:{index + 1}: expected .*, found '`'"):
            raw_ir("\n".join(damaged))


def mutated(text, generator):
    tokens = re.findall(r"\s+|[\w%$]+|\.\w+|.", text)
    words = [index for index, token in enumerate(tokens) if token.strip()]
    at, other = generator.choice(words), tokens[generator.choice(words)]
    alike = [
        tokens[index] for index in words if tokens[index][0].isalpha() == tokens[at][0].isalpha()
    ]
    odd = generator.choice(["0", "-1", "9" * 19, "1.5", "_", "{}", "()", "[]", "\udcff", "%tid.x"])
    tokens[at] = generator.choice(
        ["", other, f"{tokens[at]} {other}", odd, generator.choice(alike)]
    )
    return "".join(tokens)


def check_mutants(seed, count):
    generator, refused = random.Random(seed), 0
    lines = [line for part in ptx_forms.forms(False) for line in part]
    for number in range(count):
        if number % 3:
            line = generator.choice(lines)
            text = ptx_forms.module([line], ftz=False).replace(line, mutated(line, generator))
        else:
            text = mutated(STRUCTURES, generator)
        try:
            llvm.verify(raw_ir(text))
        except PtxError as error:
            assert 1 <= error.line <= text.count("\n") + 1
            assert re.fullmatch(r"in\.ptx:\d+: \S.*", str(error))
            refused += 1
        except Unsupported:
            pass
    return refused


def test_any_damage_gives_a_message_or_valid_ir():
    assert 300 < check_mutants(seed=1, count=900) < 900

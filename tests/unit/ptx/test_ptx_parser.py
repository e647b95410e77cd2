"""The PTX parser."""

import pickle

import pytest
from ptx_route import HEADER, STRUCTURES

from nvshim.formats.ptx import PtxError, parse
from nvshim.formats.ptx.operands import Address, Group, Integer, Name, Negated, Real
from nvshim.formats.ptx.statements import Instruction, Location, Position
from nvshim.formats.ptx.variables import Pointer


def statement(text):
    (only,) = parse(f"{HEADER}.entry k() {{ {text} }}").functions["k"].statements()
    return only


def test_variables_have_their_layout_and_linkage():
    variables = parse(STRUCTURES).variables
    facts = {
        name: (v.space, v.size, v.align, v.linkage, v.managed) for name, v in variables.items()
    }
    assert facts == {
        "primes": ("global", 32, 4, "visible", False),
        "grid": ("const", 24, 4, "", False),
        "pair": ("global", 4, 4, "", False),
        "links": ("global", 24, 8, "", False),
        "methods": ("global", 16, 8, "", False),
        "packed": ("global", 10, 1, "", False),
        "spare": ("global", 4, 4, "weak", False),
        "shared_with_host": ("global", 4, 4, "", True),
    }
    assert [each.value for each in variables["primes"].initializer] == [2, 3, 5, 7, 11, 13, 17, 19]
    assert variables["links"].initializer[0] == Pointer("primes", 8, generic=True)
    assert variables["packed"].initializer[2] == Pointer("primes", 0, generic=True, byte=1)


def test_functions_have_their_signature_and_directives():
    module = parse(STRUCTURES)
    (kernel,) = module.kernels
    mixed = module.functions["mixed"]
    assert (module.version, module.target, module.aliases) == (
        (8, 3),
        "sm_90",
        {"also_note": "note"},
    )
    assert kernel.directives == {"maxntid": (128,), "minnctapersm": (2,)}
    assert [(p.size, p.align) for p in mixed.results + mixed.parameters] == [
        (16, 16),
        (6, 2),
        (4, 4),
    ]
    assert [len(each.parameters) for each in kernel.prototypes] == [1]
    assert module.functions["twice"].is_defined


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%r1", Name("%r1")),
        ("-7", Integer(-7)),
        ("010", Integer(8)),
        ("1 + 2 * 3 << 1", Integer(14)),
        ("-7 / 2", Integer(-3)),
        ("-8 >> 1", Integer(-4)),
        ("(.u64) -8 >> 62", Integer(3, unsigned=True)),
        ("1 < 2 ? 4 : 5", Integer(4)),
        ("0f7FA00001", Real(0x7FA00001, 32)),
        ("-.5e1", Real.of(-5.0)),
        ("!p", Negated("!", Name("p"))),
        ("a|b", Group("|", (Name("a"), Name("b")))),
        ("[%rd1+-4]", Address(Name("%rd1", -4))),
        ("[x - 4]", Address(Name("x", -4))),
        ("[t, {a, 1}]", Address(Name("t"), (Group("{}", (Name("a"), Integer(1))),))),
    ],
)
def test_operands(text, expected):
    for spacing in (" ", "  "):  # a compiler's spacing takes a quicker path
        assert statement(f"op.u32 %r0,{spacing}{text};").operands == (Name("%r0"), expected)


def test_guards_and_modifiers():
    found = statement("@!p ld.global.L2::128B .u32 a, [b];")
    operands = (Name("a"), Address(Name("b")))
    assert found == Instruction("ld.global.L2::128B.u32", operands, Negated("!", Name("p")), 4)


def test_inlined_location():
    found = statement(".loc 2 7 5, function_name $L__s+3, inlined_at 1 9 0")
    assert found == Location(Position(2, 7, 5), Name("$L__s", 3), Position(1, 9, 0))


def test_a_file_saved_on_windows_reads_the_same():
    saved = "\ufeff" + STRUCTURES.replace("seldom", 'caf\udce9 { "').replace("\n", "\r\n")
    assert parse(saved).kernels[0].body == parse(STRUCTURES).kernels[0].body


def test_comment_marks_and_braces_in_strings_are_text():
    module = parse(HEADER + '.file 1 "/a//b/*c.cu"\n.entry k() { .pragma "}"; }')
    assert module.files == {1: "/a//b/*c.cu"}
    assert module.kernels[0].body.statements[0].texts == ("}",)


def test_a_body_is_not_read_until_it_is_needed():
    (kernel,) = parse(HEADER + ".entry k() {\n\n ? }", "a.ptx").kernels
    with pytest.raises(PtxError, match=r"^a\.ptx:6: expected an instruction") as caught:
        list(kernel.statements())
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)

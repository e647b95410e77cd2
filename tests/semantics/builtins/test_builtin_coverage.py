"""Every builtin of the installed headers is defined, or is on the documented fallback list."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase

import catalogue
import pytest

from nvshim.frontend.lowered_c import builtins
from nvshim.toolkit.toolchain import clang_command

# nvcc refuses these from sm_70.
BEFORE_VOLTA = {"__all", "__any", "__ballot"}


@pytest.fixture(scope="module")
def fallbacks(root):
    section = (root / "docs/builtins.md").read_text().split("## Builtins that fall back")[1]
    return re.findall(r"^\| `([\w*]+)`", section.split("\n## ")[0], re.MULTILINE)


@pytest.fixture
def undefined(headers, run):
    """undefined(names, sm): those that a unit which names only their family cannot call."""
    types = re.search(r'"(.*/builtin_types.h)"', headers)[1]

    def compile_uses(names, sm, macros):
        uses = "".join(
            f"#if !defined({name}) && !__has_builtin({name})\n"
            f"__typeof__({name}) *use_{name};\n#endif\n"
            for name in names
        )
        return run(
            *clang_command(None),
            *("-x", "c", "-target", "nvptx64-nvidia-cuda", f"-march=sm_{sm}", "-fno-builtin"),
            *(
                "-Xclang",
                "-target-feature",
                "-Xclang",
                "+ptx88",
                "-fsyntax-only",
                "-ferror-limit=0",
            ),
            *(f"-D{macro}" for macro in (f"NVSHIM_SM={sm}", *macros)),
            *("-include", types, "-include", builtins.HEADER),
            "-",
            stdin=uses,
            check=False,
        ).stderr

    def find(names, sm):
        families = defaultdict(list)
        for name in names:
            is_texture = name.startswith(("__itex", "__isurf"))
            call = f'__nv_tex_surf_handler("{name}", ' if is_texture else f"{name}("
            macros = builtins.macros({call.partition("(")[0]}, set())
            families[tuple(macros)].append(builtins.rewrite(call)[:-1])
        messages = "".join(compile_uses(each, sm, macros) for macros, each in families.items())
        missing = re.findall(r"undeclared identifier '(\w+)'", messages)
        assert len(missing) == messages.count("error:"), messages
        return set(missing)

    return find


def test_every_builtin_is_defined_or_listed(headers, fallbacks, undefined):
    names = {*catalogue.declared(headers), *catalogue.undeclared(headers)}
    assert {"sinf", "__iAtomicAdd", "__nv_isShared_impl", "__itex2D", "__vadd4"} <= names
    assert len(names) > 750

    listed = {name for name in names if any(fnmatchcase(name, each) for each in fallbacks)}
    assert undefined(names - BEFORE_VOLTA, 100) == listed
    assert not undefined(BEFORE_VOLTA, 60)
    assert len(fallbacks) <= 5

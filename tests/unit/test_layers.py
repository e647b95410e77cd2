"""Imports run one way, as docs/architecture.md lists the layers."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "nvshim"


def documented_layers():
    """From the top down."""
    table = (
        (ROOT / "docs/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
    )
    rows = re.findall(r"^\| (`.*?`) \|", table, re.MULTILINE)
    return [name for row in rows for name in re.findall(r"`(\w+)", row)]


@cache
def imports(path):
    return list(_imports(path))


def _imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not layer.startswith("__"):
            yield layer, path


def test_every_module_is_in_a_documented_layer():
    assert {layer for layer, _ in modules()} == set(documented_layers())


def test_imports_go_downwards():
    depth = {layer: number for number, layer in enumerate(documented_layers())}
    upward = [
        (str(path.relative_to(ROOT)), name)
        for layer, path in modules()
        for name in imports(path)
        if name.startswith("nvshim.") and depth.get(name.split(".")[1], 99) < depth[layer]
    ]
    assert upward == []


def test_no_imports_form_a_circle():
    """Late imports and those under TYPE_CHECKING count too."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
    }
    imported = {
        module: {name if name in paths else name.rpartition(".")[0] for name in imports(path)}
        for module, path in paths.items()
    }
    assert "nvshim.ir.line" in imported["nvshim.ir.model"]
    TopologicalSorter(imported).prepare()


def looks_at_text(source):
    """The places where it reads IR as text. It may write an instruction's new body."""

    def is_text(node):
        return isinstance(node, ast.Attribute) and node.attr == "text"

    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(attr="body", ctx=ast.Load()):
                yield node
            case ast.Attribute(attr="find" | "partition" | "replace" | "split" | "startswith"):
                yield from [node] * is_text(node.value)
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[within]):
                yield from [node] * is_text(within)


def test_reading_text_is_recognised():
    for source in ("f.body or ''", "'nsw' not in each.text", "each.text.replace('a', 'b')"):
        assert list(looks_at_text(source))
    assert not list(looks_at_text("each.body = f'add {x.text}'; x.text in names"))


def test_transforms_analyses_and_workarounds_ask_the_model():
    folders = ("transforms", "analysis", "backend/workarounds")
    paths = {path for folder in folders for path in (PACKAGE / folder).rglob("*.py")}
    lexical = re.compile(r"(?:re|nvshim\.ir\.(?:syntax|reader))(?:\.|$)")
    found = [(path.name, name) for path in paths for name in imports(path) if lexical.match(name)]
    found += [(path.name, at.lineno) for path in paths for at in looks_at_text(path.read_text())]
    assert found == [("selection.py", "re")]  # for demangled C++ names


def test_one_module_starts_processes():
    starts = re.compile(r"(?:import|from) subprocess|\bos\.(?:fork|exec|posix_spawn|system|popen)")
    starters = [path for _, path in modules() if starts.search(path.read_text())]
    assert starters == [PACKAGE / "support/process.py"]

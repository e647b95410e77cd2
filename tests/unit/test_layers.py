"""Imports run one way, as docs/architecture.md lists the layers."""

import ast
import re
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


def imports(path):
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


def test_one_module_starts_processes():
    starts = re.compile(r"\bsubprocess\.|\bos\.(?:fork|exec|posix_spawn|system|popen)")
    starters = [path for _, path in modules() if starts.search(path.read_text())]
    assert starters == [PACKAGE / "support/process.py"]

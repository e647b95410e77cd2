"""Lays out a function's control-flow graph, with grandalf."""

from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from grandalf.graphs import Edge, Graph, Vertex
from grandalf.layouts import SugiyamaLayout

from nvshim.device.listing import Row
from nvshim.view.flow import Blocks

WIDTH, HEIGHT = 132, 40  # of a block, in pixels
MOST_BLOCKS, _MOST_BENDS = 1000, 6000  # the layout's time grows faster than either
_Point = tuple[int, int]
_Edge = tuple[int, int]


class _Route(SimpleNamespace):
    def setpath(self, points: Sequence[tuple[float, float]]) -> None:
        self.bends = [(round(x), round(y)) for x, y in points[1:-1]]


def of_function(rows: Sequence[Row]) -> dict[str, Any] | None:
    """None if it is too large. An edge that goes back is laid out as if it went forward."""
    blocks = Blocks(rows)
    number = {name: at for at, name in enumerate(blocks.order)}
    edges = [(number[name], number[to]) for name in number for to in blocks.successors[name]]
    forward = tuple(sorted({(min(each), max(each)) for each in edges if each[0] != each[1]}))
    if len(number) > MOST_BLOCKS or _bends(len(number), forward) > _MOST_BENDS:
        return None
    centres, bends = _layout(len(number), forward)
    return {
        "size": (WIDTH, HEIGHT),
        "blocks": [
            (*centres[at], int(name), len(blocks.code[name]), len(blocks.loops[name]))
            for name, at in number.items()
        ],
        "edges": [(a, b, bends.get((a, b)) or bends.get((b, a), [])[::-1]) for a, b in edges],
    }


def _bends(count: int, edges: Sequence[_Edge]) -> int:
    """An edge has one in each layer that it passes."""
    layers = [0] * count
    for start, end in edges:
        layers[end] = max(layers[end], layers[start] + 1)
    return sum(layers[end] - layers[start] - 1 for start, end in edges)


@lru_cache(maxsize=1024)  # most stages leave the graph as it was
def _layout(count: int, edges: tuple[_Edge, ...]) -> tuple[list[_Point], dict[_Edge, list[_Point]]]:
    if not edges:
        return [(0, 0)], {}
    vertices = [Vertex(at) for at in range(count)]
    for vertex in vertices:
        vertex.view = SimpleNamespace(w=WIDTH, h=HEIGHT, xy=None)
    lines = [Edge(vertices[start], vertices[end]) for start, end in edges]
    for line in lines:
        line.view = _Route()
    layout = SugiyamaLayout(Graph(vertices, lines).C[0])
    layout.xspace, layout.yspace = 28, 26
    layout.init_all(roots=vertices[:1], inverted_edges=[])
    layout.draw()
    centres = [(round(each.view.xy[0]), round(each.view.xy[1])) for each in vertices]
    return centres, {edge: line.view.bends for edge, line in zip(edges, lines, strict=True)}

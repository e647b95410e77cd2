"""Cuts a failing kernel down. Each round tries many reductions, as the kernels of one file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from fuzz.generator.kernels import Kernel
from fuzz.generator.tree import BLOCK, STATEMENT, Node

Oracle = Callable[[Sequence[Kernel]], Sequence[bool]]  # which of them still fail
_MOST_CANDIDATES = 24  # in a round


def shrink(kernel: Kernel, fails: Oracle, has_time: Callable[[], bool] = lambda: True) -> Kernel:
    passed = {kernel.text}
    while has_time():
        distinct = {each.text: each for each in _smaller(kernel)}
        texts = sorted(distinct.keys() - passed, key=lambda each: (len(each), each))
        if not (texts := texts[:_MOST_CANDIDATES]):
            break
        named = [replace(distinct[text], name=f"k{at}") for at, text in enumerate(texts)]
        failing = [text for text, failed in zip(texts, fails(named), strict=True) if failed]
        passed.update(set(texts) - set(failing))
        kernel = distinct[failing[0]] if failing else kernel
    return kernel


def _smaller(kernel: Kernel) -> Iterator[Kernel]:
    for body in _reductions(kernel.body):
        yield replace(kernel, body=body)
    if kernel.qualifiers:
        yield replace(kernel, qualifiers="")
    if kernel.restricted:
        yield replace(kernel, restricted=frozenset())


def _reductions(node: Node) -> Iterator[Node]:
    if node.is_expression:
        yield from (each for each in node.descendants() if each.kind == node.kind)
    else:
        if (plain := _with_leaves(node)) != node:
            yield plain
        if node.kind == BLOCK:
            yield from (
                Node(BLOCK, (each,)) for each in node.descendants() if _is_other(each, node)
            )
    for at, part in enumerate(node.parts):
        if isinstance(part, Node):
            if part.kind == STATEMENT:
                yield replace(node, parts=node.parts[:at] + node.parts[at + 1 :])
            for smaller in _reductions(part):
                yield replace(node, parts=(*node.parts[:at], smaller, *node.parts[at + 1 :]))


def _is_other(statement: Node, block: Node) -> bool:
    return statement.kind == STATEMENT and block.parts != (statement,)


def _with_leaves(node: Node) -> Node:
    """Every expression at once gives way to the shortest one within it."""
    if node.is_expression:
        inner = (each for each in node.descendants() if each.kind == node.kind)
        return min(inner, key=lambda each: len(each.text), default=node)
    parts = (_with_leaves(each) if isinstance(each, Node) else each for each in node.parts)
    return replace(node, parts=tuple(parts))

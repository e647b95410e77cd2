"""LLVM's alias scopes: metadata by which some accesses are said not to alias some others."""

from collections.abc import Iterable, Sequence

from nvshim.ir.metadata import Metadata, Node
from nvshim.ir.model import Instruction

KINDS = ("alias.scope", "noalias")
# Starts a new instance of a scope. One without it holds for a whole call of its function.
DECLARATION = "llvm.experimental.noalias.scope.decl"


def separate(inside: Sequence[Instruction], others: Iterable[Instruction]) -> str:
    """Puts accesses in a new scope that the others stay out of. Returns a list of it alone."""
    metadata = inside[0].module.metadata
    scope = _distinct(metadata, _distinct(metadata))
    for kind, accesses in zip(KINDS, (inside, others), strict=True):
        for access in accesses:
            old = metadata[known].items if (known := access.attachment(kind)) else ()
            access.attach(kind, metadata.add(Node(items=(*old, scope))))
    return metadata.add(Node(items=(scope,)))


def _distinct(metadata: Metadata, *items: str) -> str:
    return metadata.add_loop(*items)  # scopes and domains start with themselves too

"""Which functions passes and edits changed, so that no other build takes their place."""

import re
from collections import defaultdict

from nvshim.ir import syntax
from nvshim.ir.model import Function, Global, Module
from nvshim.support.graph import reachable

# Printing a module again renumbers its metadata and attribute groups, and moves its comments.
_INCIDENTAL = re.compile(r"[!#]\d+|\s*;[^\"\n]*$", re.MULTILINE)


def changed_symbols(*steps: tuple[str, str]) -> set[str]:
    """Those that differ between the IR before and after any step, and all that refer to them."""
    found: set[str] = set()
    for before, after in steps:
        if before != after:
            old, new = _definitions(before), _definitions(after)
            users = defaultdict(list)
            for name, text in new.items():
                for reference in syntax.references(text):
                    if reference[0] == "@":
                        users[syntax.unquote(reference[1:])].append(name)
            changed = [name for name in {*old, *new} if old.get(name) != new.get(name)]
            found.update(reachable(changed, users.__getitem__))
    return found


def _definitions(ir: str) -> dict[str, str]:
    module = Module.parse(ir)
    symbols: list[Function | Global] = [*module.definitions, *module.globals.values()]
    return {each.name: _INCIDENTAL.sub("", str(each)) for each in symbols}

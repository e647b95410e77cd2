"""Which functions passes and edits changed, so that no other build takes their place."""

import re

from nvshim.ir import llvm, syntax
from nvshim.ir.debug import strip_debug_info
from nvshim.ir.model import Module
from nvshim.support.graph import inverted, reachable

_NUMBERED = re.compile(r'"[^"]*"|[!#]\d+')


def changed_symbols(*steps: tuple[str, str]) -> set[str]:
    """Those that differ between the IR before and after any step, and all that refer to them."""
    edits = (map(_normal, step) for step in steps if step[0] != step[1])
    return {name for modules in edits for name in _changed(*modules)}


def _normal(ir: str) -> Module:
    """As LLVM prints it, since a pass may have had it printed again."""
    module = Module.parse(ir)
    strip_debug_info(module)
    return Module.parse(str(llvm.parse(str(module))))


def _changed(before: Module, after: Module) -> list[str]:
    old, new = _contents(before), _contents(after)
    if _shared(before, after) != _shared(after, before):
        return [*old, *new]
    names = {each.reference: each.name for each in after.symbols}
    uses = {s.name: [names[r] for r in s.references() if r in names] for s in after.symbols}
    users = inverted(uses)
    declared = {f.name for m in (before, after) for f in m.functions.values() if f.is_declaration}
    idle = declared & (old.keys() ^ new.keys())
    changed = [name for name in {*old, *new} - idle if old.get(name) != new.get(name)]
    return reachable(changed, lambda name: users.get(name, ()))


def _contents(module: Module) -> dict[str, str]:
    return {each.name: _spelt_out(str(each), module) for each in module.symbols}


def _shared(module: Module, other: Module) -> tuple[object, ...]:
    """What any function may depend on without naming a symbol."""
    types = {k: v for k, v in module.types.definitions.items() if k in other.types.definitions}
    annotations = module.metadata.texts.get("!nvvm.annotations", "")
    return (
        types,
        [each for each in module.header if each[0] != "$"],
        _spelt_out(annotations, module),
    )


def _spelt_out(text: str, module: Module, within: tuple[str, ...] = ()) -> str:
    """With attribute groups and metadata in place of their numbers."""

    def contents(found: re.Match[str]) -> str:
        name = found[0]
        if name in module.metadata and name not in within:
            return _spelt_out(module.metadata.texts[name], module, (*within, name))
        return module.attribute_groups.texts.get(name, name)

    return syntax.essence(_NUMBERED.sub(contents, text))

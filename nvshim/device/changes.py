"""Which functions passes and edits changed, so that no other build takes their place."""

from nvshim.ir import syntax
from nvshim.ir.model import Function, Global, Module
from nvshim.support.graph import inverted, reachable


def changed_symbols(*steps: tuple[str, str]) -> set[str]:
    """Those that differ between the IR before and after any step, and all that refer to them."""
    edits = (map(Module.parse, step) for step in steps if step[0] != step[1])
    return {name for modules in edits for name in _changed(*modules)}


def _changed(before: Module, after: Module) -> list[str]:
    old, new = _definitions(before), _definitions(after)
    names = {each.reference: each.name for each in after.symbols}
    uses = {s.name: [names[r] for r in s.references() if r in names] for s in after.symbols}
    users = inverted(uses)
    changed = [name for name in {*old, *new} if old.get(name) != new.get(name)]
    return reachable(changed, lambda name: users.get(name, ()))


def _definitions(module: Module) -> dict[str, str]:
    symbols: list[Function | Global] = [*module.definitions, *module.globals.values()]
    return {each.name: syntax.essence(str(each)) for each in symbols}

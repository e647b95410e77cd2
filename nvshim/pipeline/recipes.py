"""Applies the entries of a tuning file to a unit's IR."""

import re
from collections.abc import Mapping

from nvshim.config.digests import digest
from nvshim.config.tuning_file import Recipe
from nvshim.ir import syntax
from nvshim.ir.calls import CallGraph
from nvshim.ir.model import Function, Module
from nvshim.transforms.prefetch import PREFETCH
from nvshim.transforms.specialize import COARSEN, FACTS
from nvshim.transforms.unroll_partial import FACTOR

_GROUP = re.compile(r" #\d+")


def digest_of(kernel: Function) -> str:
    """Of a front end's IR. Names, lines and the rest of the unit have no part in it."""
    module, numbers = kernel.module, dict[str, str]()
    lines = []
    for function in map(module.functions.__getitem__, CallGraph(module).reach([kernel.name])):
        own = dict[str, str]()
        for each in function.instructions():
            if not each.calls("llvm.lifetime."):
                for name in each.references:
                    names = own if name[0] == "%" else numbers
                    names.setdefault(
                        name,
                        name if name.startswith(("@llvm.", "@__nv_")) else f"{name[0]}{len(names)}",
                    )
                lines.append(
                    _GROUP.sub(
                        "",
                        syntax.substitute(
                            each.body, {n: own.get(n) or numbers[n] for n in each.references}
                        ),
                    )
                )
    return digest(lines)[:16]


def marked(ir: str, recipes: Mapping[str, Recipe]) -> str:
    """With the attributes that the transforms read."""
    if not recipes:
        return ir
    module = Module.parse(ir)
    for name, recipe in recipes.items():
        given = {
            FACTS: ",".join(f"{fact}={number}" for fact, number in recipe.facts),
            COARSEN: recipe.coarsen,
            FACTOR: recipe.unroll,
            PREFETCH: recipe.prefetch,
        }
        for attribute, value in given.items():
            if value:
                module.functions[name].attributes.set_string(attribute, str(value))
    return str(module)

"""Finds the functions whose shared variables nvcc replaced by registers, and so fuses across."""

import re

from nvshim.formats import ptx
from nvshim.ir.model import Module
from nvshim.ir.types import AddressSpace
from nvshim.transforms.required.contraction import UNSTAGED


def mark_unstaged(module: Module, reference: ptx.Module) -> None:
    shared = [each for each in module.globals.values() if each.address_space == AddressSpace.SHARED]
    texts = (each.text for each in reference.functions.values()) if shared else ()
    inner = {name for text in texts for name in re.findall(r"\.shared .*?([\w$]+)[\[;]", text)}
    kept = inner | reference.variables.keys()
    if dropped := {each.reference for each in shared if each.name not in kept}:
        references = {each.reference for each in shared}
        for function in module.definitions:
            own = function.references() & references
            if own and own <= dropped:
                function.attributes.set_string(UNSTAGED, "true")

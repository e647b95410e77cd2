"""Puts the source's own names back on values and in debug information."""

import re
from dataclasses import replace

from nvshim.ir import syntax
from nvshim.ir.model import Module
from nvshim.support.demangle import demangle

_LOCAL = re.compile(r"__cuda_local_var_\d+_\d+_(?:non_const|const)_")
_UNIT_PREFIX = re.compile(r"_INTERNAL_\w+::")


def restore_names(module: Module) -> None:
    for function in module.definitions:
        lowered = function.names("%__cuda_local_var_")
        function.rename(
            {name: _LOCAL.sub("", name, 1) for name in lowered if _LOCAL.match(name, 1)}
        )
    metadata = module.metadata
    for kind in ("DILocalVariable", "DISubprogram", "DIGlobalVariable", "DICompositeType"):
        for reference in metadata.find(kind):
            node = metadata[reference]
            symbol = syntax.unquote(node.fields.get("name", ""))
            name = _source_name(symbol)
            if name != symbol:
                fields = {**node.fields, "name": syntax.quote(name)}
                if kind in ("DISubprogram", "DIGlobalVariable"):
                    fields["linkageName"] = syntax.quote(symbol)
                metadata[reference] = replace(node, fields=fields)
    for reference in metadata.find("DICompileUnit"):
        node = metadata[reference]
        fields = {**node.fields, "language": "DW_LANG_C_plus_plus", "producer": '"nvshim"'}
        metadata[reference] = replace(node, fields=fields)


def _source_name(symbol: str) -> str:
    """`ns::f<int>` for a function, and `s` for a function's static or shared variable."""
    name = demangle(_LOCAL.sub("", symbol, 1))
    if name == symbol or not symbol.startswith(("_Z", "__nv_static")):
        return name
    name = _UNIT_PREFIX.sub("", name).replace("(anonymous namespace)", "")
    depth = start = 0
    end = len(name)
    for mark in re.finditer(r"operator(?:\(\)|[^\w( ]+| [^(]+)|[<>(){}]|::| ", name):
        token = mark[0]
        if depth == 0 and token == "(":
            end = mark.start()
        elif depth == 0 and token == "::" and end < len(name):
            start, end = mark.end(), len(name)
        elif depth == 0 and token == " " and end == len(name):
            start = mark.end()  # what came before is a template's result type
        depth += (token in ("<", "(", "{")) - (token in (">", ")", "}"))
    return name[start:end].removeprefix("::")

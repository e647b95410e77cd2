"""Pipes IR through a user's program."""

import shlex
import sys
from collections.abc import Sequence

from nvshim.analysis import selection
from nvshim.ir import files, llvm
from nvshim.ir.model import Module
from nvshim.support import process
from nvshim.support.errors import NvshimError


def transform(words: Sequence[str], ir: str, pattern: selection.Patterns) -> str:
    """The program's output. With a pattern it sees only declarations of the other functions."""
    if pattern is None:
        return _pipe(words, ir)
    chosen, rest = Module.parse(ir), Module.parse(ir)
    names = {function.name for function in selection.functions(chosen, pattern)}
    linkages = {each.name: each.linkage for each in chosen.symbols}
    _expose(chosen, keep=names, keep_variables=True)
    _expose(rest, keep=set(rest.functions) - names, keep_variables=False)
    merged = Module.parse(llvm.link([_pipe(words, str(chosen)), str(rest)]))
    for symbol in merged.symbols:
        symbol.linkage = linkages.get(symbol.name, symbol.linkage)
    return str(merged)


def _expose(module: Module, keep: set[str], keep_variables: bool) -> None:
    """Make one half of a module, whose symbols the other half can refer to."""
    for function in module.definitions:
        function.linkage, function.placement = "external", ""
        if function.name not in keep:
            function.undefine()
    for name, variable in list(module.globals.items()):
        if variable.linkage != "appending":
            variable.linkage = "external"
            if not keep_variables:
                variable.initializer, variable.extras = None, []
        elif not keep_variables:
            del module.globals[name]
    if not keep_variables:
        module.aliases = []


def _pipe(words: Sequence[str], ir: str) -> str:
    finished = process.capture(words, ir.encode(errors="surrogateescape"))
    messages = finished.stderr.decode(errors="replace")
    if finished.returncode:
        ending = "signal" if finished.returncode < 0 else "status"
        status = f"{shlex.join(words)} ended with {ending} {abs(finished.returncode)}"
        raise NvshimError(f"{status}\n{messages}".rstrip())
    sys.stderr.write(messages)
    if not finished.stdout.strip():
        raise NvshimError(f"{shlex.join(words)} wrote no IR to its standard output")
    return files.decode(finished.stdout)

"""Puts functions from another build of a unit, the donor, in place of those in its PTX.

Each comes with private copies of its callees, literals and tables. Whatever has an identity stays
the unit's own: variables, the addresses of functions, and shared memory that other code may see.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from nvshim.backend.call_graph import CALL, GENERATED, SYMBOL, graph_of, own_shared
from nvshim.formats import ptx
from nvshim.formats.ptx.tokens import without_comments
from nvshim.support.graph import reachable

_LINKAGE = re.compile(r"^\s*\.(?:visible|weak|common)\s+")
_LOCATION = re.compile(r"^[ \t]*\.loc\s+(\d+)\s+(\d+\s+\d+).*\n", re.MULTILINE)
_PROTOTYPE = re.compile(r"^\.func\s*(?:\([^)]*\))?\s*([\w$]+)\s*(?:\([^)]*\))?[\s.a-z]*;", re.M)


class _Text:
    """A module's declarations and definitions, as they are written."""

    def __init__(self, text: str) -> None:
        self.graph = graph_of(text)
        self.module = self.graph.module
        self.lines = without_comments(text, self.module.filename).text.split("\n")

    def _statement(self, line: int, ends: str) -> str:
        for last in range(line - 1, len(self.lines)):
            if end := re.search(f"[{ends}]", self.lines[last]):
                return "\n".join([*self.lines[line - 1 : last], self.lines[last][: end.start()]])
        raise ptx.PtxError(self.module.filename, line, "this declaration never ends")

    def header(self, name: str) -> str:
        return self._statement(self.module.functions[name].line, "{;").strip()

    def declaration(self, name: str) -> str:
        if name in self.module.variables:
            return self._statement(self.module.variables[name].line, ";").strip() + ";"
        signature = re.split(r"\n\.(?!noreturn)", self.header(name))[0]
        return f"{signature};"

    def span(self, name: str) -> range:
        function = self.module.functions[name]
        assert function.source
        return range(function.line - 1, function.source.line + function.text.count("\n"))

    @cached_property
    def inner_shared(self) -> dict[str, ptx.Variable]:
        """Inline PTX may give its own variables one name in several functions."""
        found = [v for function in self.graph.defined.values() for v in own_shared(function)]
        counts = Counter(each.name for each in found)
        return {each.name: each for each in found if counts[each.name] == 1}

    def variable(self, name: str) -> ptx.Variable | None:
        return self.module.variables.get(name) or self.inner_shared.get(name)


@dataclass
class _Needs:
    """What one grafted function brings along or relies on."""

    copies: list[str] = field(default_factory=list)  # functions, whose calls are redirected
    private: list[str] = field(default_factory=list)  # symbols that are renamed everywhere
    common: list[str] = field(default_factory=list)  # symbols that stay the unit's
    fits: bool = True


class Donor:
    def __init__(self, text: str, donor: str, replaceable: Collection[str] = ()) -> None:
        """`replaceable` functions are never copied, as a link or a graft may replace them."""
        self._original, self._host, self._donor = text, _Text(text), _Text(donor)
        self._replaceable = replaceable

    def offers(self, name: str) -> bool:
        is_there = name in self._donor.graph.defined and name in self._host.graph.defined
        return is_there and self._same_signature(name) and self._needs(name).fits

    def _same_signature(self, name: str) -> bool:
        def layout(function: ptx.Function) -> list[list[tuple[int, int]]]:
            lists = function.results, function.parameters
            return [[(each.size, each.align) for each in part] for part in lists]

        return layout(self._host.module.functions[name]) == layout(
            self._donor.module.functions[name]
        )

    def _needs(self, root: str) -> _Needs:
        graph, host, needs = self._donor.graph, self._host, _Needs()
        # Shared memory lasts for one launch, so a kernel that brings all its code may have its own.
        is_sealed = graph.defined[root].is_kernel and not graph.calls_unknown(root)
        is_sealed &= not any(each in self._replaceable for each in graph.closure(root))

        def visit(user: str) -> list[str]:
            if user in graph.defined and not (is_sealed and user == root):
                inner = (each.name for each in own_shared(graph.defined[user]))
                kind = needs.private if is_sealed else needs.common
                kind += filter(self._donor.inner_shared.__contains__, inner)
            brought = []
            for name, mentions in graph.mentions(user).items():
                calls = graph.calls(user)[name]
                if self._is_private(name, is_sealed):
                    needs.private.append(name)
                    brought.append(name)
                    continue
                is_copied = name in graph.defined and name not in (root, *self._replaceable)
                if calls and is_copied:
                    brought.append(name)
                if mentions > calls or not is_copied:
                    needs.common.append(name)
            return brought

        needs.copies = [name for name in reachable([root], visit)[1:] if name in graph.defined]
        # A compiler may split a static variable into parts, which other kernels would not see.
        wholes = {re.split(r"_?\$", name)[0] for name in needs.private if "$" in name}
        needs.fits = all(map(self._is_alike, needs.common)) and not any(
            (whole := host.module.variables.get(name)) and whole.space != "shared"
            for name in wholes
        )
        return needs

    def _is_private(self, name: str, is_sealed: bool) -> bool:
        host = self._host.module
        if (variable := self._donor.module.variables.get(name)) is None:
            return name in self._donor.graph.defined and name not in host.functions
        if variable.linkage == "extern":
            return False
        if variable.space == "shared":
            return is_sealed
        if name not in host.variables:
            return True
        if variable.linkage or not GENERATED.search(name):
            return False
        # A pass may give such a name to a variable that changes, so equal ones stay one.
        differs = self._host.declaration(name) != self._donor.declaration(name)
        return differs or bool(self._donor.graph.mentions(name))

    def _is_alike(self, name: str) -> bool:
        if name in self._donor.module.functions:
            return name not in self._host.module.functions or self._same_signature(name)
        own, theirs = self._host.variable(name), self._donor.variable(name)
        assert theirs
        if own is None:
            return theirs.linkage == "extern"
        return (own.space, own.size) == (theirs.space, theirs.size) and own.align >= theirs.align

    def graft(self, names: Iterable[str]) -> str:
        """The unit with these functions from the donor, each of which it must offer."""
        host, lines = self._host, self._original.split("\n")
        if not (names := sorted(names)):
            return self._original
        known = [*host.module.functions, *host.module.variables]
        taken = {name.rpartition("$")[2] for name in known if "$" in name}
        numbers = (number for number in count(1) if str(number) not in taken)
        files = {path: number for number, path in host.module.files.items()}
        every = {name: self._needs(name) for name in names}
        common = dict.fromkeys(symbol for needs in every.values() for symbol in needs.common)
        # Shared variables that several functions now use move out to the module.
        moved = {n: v for n in common if (v := host.inner_shared.get(n))}
        for variable in moved.values():
            lines[variable.line - 1] = ""
        declarations = [
            f".shared .align {each.align} .b8 {name}[{each.size}];" for name, each in moved.items()
        ]
        for name in common:
            if name in host.module.functions:
                declarations.append(host.declaration(name))
            elif host.variable(name) is None:
                declarations.append(self._donor.declaration(name))
        for name, needs in every.items():
            span = host.span(name)
            code = self._code(name, needs, f"${next(numbers)}")
            lines[span.start : span.stop] = [self._renumbered(code, files), *[""] * (len(span) - 1)]
        first = min(each.line for each in host.graph.defined.values()) - 1
        lines[first] = "\n".join([*declarations, lines[first]])
        lines += [
            f'.file {n} "{path}"\n' for path, n in files.items() if n not in host.module.files
        ]
        return _without_unused("\n".join(lines))

    def _code(self, root: str, needs: _Needs, suffix: str) -> str:
        donor, private, copies = self._donor, set(needs.private), set(needs.copies)

        def renamed(text: str, names: Collection[str]) -> str:
            return SYMBOL.sub(lambda word: word[0] + suffix * (word[0] in names), text)

        def body(name: str) -> str:
            function = donor.graph.defined[name]
            assert function.source
            lines = function.text.split("\n")
            for variable in own_shared(function):
                if variable.name in needs.common:
                    lines[variable.line - function.source.line] = ""
            text = renamed("\n".join(lines), private)
            return f"\n{{{CALL.sub(lambda call: call[0] + suffix * (call[2] in copies), text)}}}"

        def own(text: str, names: Collection[str]) -> str:
            return _LINKAGE.sub("", renamed(text, names))

        variables = [name for name in donor.module.variables if name in private]
        return "\n".join(
            [
                *(own(donor.declaration(name), {name}) for name in needs.copies),
                *(own(donor.declaration(name), private) for name in variables),
                *(own(donor.header(name), {name}) + body(name) for name in needs.copies),
                self._linkage(root) + _LINKAGE.sub("", donor.header(root)) + body(root),
            ]
        )

    def _linkage(self, name: str) -> str:
        linkage = self._host.module.functions[name].linkage
        return linkage and f".{linkage} "

    def _renumbered(self, code: str, files: dict[str, int]) -> str:
        """With the unit's numbers for source files, to which this adds; or with no lines at all."""

        def location(found: re.Match[str]) -> str:
            path = self._donor.module.files.get(int(found[1]))
            if path is None or not self._host.module.files:
                return ""
            number = files.setdefault(path, max(files.values()) + 1)
            return f"\t.loc {number} {found[2]}\n"

        return _LOCATION.sub(location, code)


def _without_unused(text: str) -> str:
    """Drops the static functions that only the replaced code called."""
    graph = graph_of(text)
    static = {name for name, f in graph.defined.items() if not (f.linkage or f.is_kernel)}
    if not static:
        return text
    roots = [*graph.defined.keys() - static, *graph.module.variables]
    unused = static - set(reachable([*roots, *graph.module.aliases.values()], graph.mentions))
    unit, lines = _Text(text), text.split("\n")
    for span in sorted(map(unit.span, unused), key=lambda each: -each.start):
        del lines[span.start : span.stop]
    return _PROTOTYPE.sub(lambda found: "" if found[1] in unused else found[0], "\n".join(lines))

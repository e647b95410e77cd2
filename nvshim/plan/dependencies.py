"""nvcc's internal `-- Filter Dependencies --` step: a make rule from preprocessed text."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nvshim.plan.arguments import Arguments

# Flag 1 marks the start of an included file, and flag 3 a system header.
_INCLUDE = re.compile(rb'\n# \d+ "(.*)" 1( 3)?')


@dataclass(frozen=True)
class Rule:
    target: str
    source: str
    system_headers: bool
    phony_targets: bool

    @staticmethod
    def for_source(source: str, arguments: Arguments) -> "Rule":
        only_lists = arguments.has("generate-dependencies", "generate-nonsystem-dependencies")
        target = (
            arguments.value("dependency-target-name")
            or (not only_lists and arguments.value("output-file"))
            or Path(source).stem + ".o"
        )
        folder = arguments.value("output-directory")
        return Rule(
            f"{folder}/{target}" if folder else target,
            source,
            system_headers=not arguments.has(
                "generate-nonsystem-dependencies", "generate-nonsystem-dependencies-with-compile"
            ),
            phony_targets=arguments.has("generate-dependency-targets"),
        )

    def text(self, preprocessed: Sequence[bytes], extra: Sequence[Path] = ()) -> bytes:
        """The rule as nvcc writes it: spaces are escaped, but not in the target."""
        headers = [name for text in preprocessed for name in included(text, self.system_headers)]
        own = len(dict.fromkeys([self.source, *headers]))
        names = dict.fromkeys([self.source, *headers, *map(_for_make, extra)])
        files = [name.replace(" ", "\\ ") for name in names]
        rule = f"{self.target} : " + " \\\n    ".join(files) + "\n"
        # The files of a pass or an edit may be deleted, without which make would stop.
        phony = "".join(f"\n{file}:\n" for file in files[1 if self.phony_targets else own :])
        return os.fsencode(rule + phony)


def included(preprocessed: bytes, system_headers: bool = True) -> list[str]:
    return [
        os.fsdecode(re.sub(rb"\\(.)", rb"\1", name))
        for name, system in _INCLUDE.findall(preprocessed)
        if (system_headers or not system) and not name.startswith(b"<")
    ]


def prerequisites(listing: Path) -> list[str]:
    """The files in the rule that a host compiler wrote."""
    rule = listing.read_text(errors="surrogateescape").partition(": ")[2].replace("\\\n", " ")
    words = re.findall(r"(?:\\.|\S)+", rule)
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


def _for_make(file: Path) -> str:
    """nvshim's own entries are absolute, so they may hold characters that nvcc's never meet."""
    return str(file).replace("$", "$$").replace("#", "\\#").replace(":", "\\:")

"""Fixes of wrong results, each of which can be undone to show that the fuzzer finds the fault."""

from dataclasses import dataclass

from fuzz.probes.patching import patch


@dataclass(frozen=True)
class Fix:
    functions: tuple[str, ...]  # which then do nothing
    shapes: tuple[str, ...]  # in which the fault shows
    flavour: str = "plain"

    def undo(self) -> None:
        for name in self.functions:
            patch(name, lambda _: _nothing)


def _nothing(subject: object, *arguments: object, **keywords: object) -> str | None:
    """A rewrite of text returns it, and others return whether they changed anything."""
    return subject if isinstance(subject, str) else None


FIXES = {
    "narrow-store": Fix(
        ("optimizer.workarounds.narrow_stores.cut_before_storing",), ("narrow_store",)
    ),
}

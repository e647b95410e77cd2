"""Reads the shapes of statements from shapes/*.txt. docs/fuzzing.md describes the notation."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

BODY = "body"


@dataclass(frozen=True)
class Shape:
    name: str
    family: str  # its file
    sections: dict[str, str]  # the body, and the definitions that it needs
    choices: dict[str, list[str]]  # each made once for the whole statement
    weight: float
    is_uniform: bool  # every thread of the grid must reach it
    is_single: bool  # it may run only once in a kernel
    is_alone: bool  # -G changes its result, which would hide whose fault another difference is
    flavour: str | None  # the only one in which it may appear


@cache
def shapes() -> dict[str, Shape]:
    found = [
        _parse(text, path.stem)
        for path in sorted(Path(__file__).with_name("shapes").glob("*.txt"))
        for text in re.split(r"^== ", path.read_text(), flags=re.MULTILINE)[1:]
    ]
    return {each.name: each for each in found}


def _parse(text: str, family: str) -> Shape:
    heading, *lines = text.strip().split("\n")
    name, *words = heading.split()
    traits = {key: value for key, _, value in (word.partition("=") for word in words)}
    sections: dict[str, str] = {}
    choices, section = {}, BODY
    for line in lines:
        if choice := re.fullmatch(r"-- ([A-Z]\w*) = (.*)", line):
            choices[choice[1]] = [each.strip() for each in choice[2].split("#")]
        elif line.startswith("-- "):
            section = line.removeprefix("-- ")
        elif not line.startswith("//"):
            sections[section] = f"{sections.get(section, '')}{line}\n"
    return Shape(
        name,
        family,
        sections,
        choices,
        float(traits.get("weight", 1)),
        "uniform" in traits,
        "single" in traits,
        "alone" in traits,
        traits.get("flavour"),
    )

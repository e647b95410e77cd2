"""`nvshim transforms`: what the optimiser can do."""

import json
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from nvshim.pipeline.catalogue import Entry


@click.command(
    epilog="\b\nExamples:\n  nvshim transforms\n  nvshim transforms speculate-loads\n"
    "  nvshim transforms --all --json"
)
@click.argument("name", required=False)
@click.option("--all", "shows_all", is_flag=True, help="Add the required steps and LLVM's runs.")
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def transforms(name: str | None, shows_all: bool, as_json: bool) -> None:
    """List the transforms in the order in which they run, or describe one.

    The setting no-NAME switches one off, and `nvshim opt` runs one on a file.
    """
    from nvshim.pipeline import catalogue

    if name is None:
        chosen = [e for e in catalogue.entries().values() if shows_all or not e.step.required]
    else:
        chosen = [catalogue.find(name)]
    if as_json:
        click.echo(json.dumps([_record(each) for each in chosen], indent=2))
    elif name:
        click.echo(f"{name}: {_mark(chosen[0])}{chosen[0].description}")
    else:
        width = max(len(each.step.name) for each in chosen)
        for each in chosen:
            click.echo(f"{each.step.name:{width}}  {_mark(each)}{each.step.summary}")


def _record(entry: "Entry") -> dict[str, object]:
    step = entry.step
    return {
        "name": step.name,
        "summary": step.summary,
        "stage": entry.stage,
        "required": step.required,
    }


def _mark(entry: "Entry") -> str:
    if entry.step.name.startswith("llvm-"):
        return "[LLVM] "
    return "[required] " if entry.step.required else ""

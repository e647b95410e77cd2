"""Finds the pass or the transform that makes a kernel differ, and the setting that avoids it."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nvshim.analysis.selection import short_name
from nvshim.config.setting_table import split_pass
from nvshim.config.settings import UserPass
from nvshim.config.step_names import OPTIONAL
from nvshim.config.tuning_file import Recipe
from nvshim.replay.builds import Way, build_all, own_settings
from nvshim.replay.stage import Body
from nvshim.replay.trial import Trial

PASS_FREE = Way(changes=(("passes", ()), ("link_ir", ())))


@dataclass(frozen=True)
class Cause:
    culprit: str
    remedy: str = ""


def of_pass(given: UserPass) -> Cause:
    name = Path(split_pass(given.value)[0]).name if given.kind == "pass" else given.value
    return Cause(f"the pass {name}", f"build without --{given.kind}={shlex.quote(given.value)}")


def unsearched(passes: Sequence[UserPass]) -> Cause:
    """After a fault or a hang, when nothing more can run."""
    names = " or ".join(of_pass(each).culprit for each in passes)
    return Cause("not found, as the program cannot go on" + f"; suspect {names}" * bool(names))


def find(trial: Trial, is_right: Callable[[Body], bool]) -> Cause:
    stage = trial.stage
    if stage.kernel.unit.ir.link_time:
        return Cause(
            "not looked for, as the code comes from a -dlto link", "build without -dlto to find it"
        )
    passes = own_settings(stage).passes
    fewer = [Way(changes=(("passes", passes[:count]),)) for count in range(1, len(passes))]
    again, *prefixes = build_all(stage, [Way(), *[PASS_FREE] * bool(passes), *fewer])
    if again is None:
        return Cause("not found, as the unit does not build again; its passes may have moved")
    if is_right(stage.load(again.image)):
        return Cause("an edit to the IR, or a pass that has changed since: a new build is right")
    verdicts = [each is not None and is_right(stage.load(each.image)) for each in prefixes]
    if verdicts[:1] == [True]:
        return of_pass(passes[[*verdicts, False].index(False) - 1])
    suspects = list(_suspects(trial, again.fired))
    for (cause, _), built in zip(
        suspects, build_all(stage, [way for _, way in suspects]), strict=True
    ):
        if built and is_right(stage.load(built.image)):
            return cause
    return Cause("nvshim's code generation", "--frontend=nvcc for its file avoids it")


def _suspects(trial: Trial, fired: frozenset[str]) -> Iterator[tuple[Cause, Way]]:
    """From the narrowest remedy to the widest."""
    settings, symbol = own_settings(trial.stage), trial.stage.kernel.symbol
    name = shlex.quote(short_name(symbol))
    if symbol in trial.stage.kernel.unit.ir.origin.recipes:
        yield Cause("its entry in the tuning file", "remove that entry"), Way(Recipe())
    for each in filter(fired.__contains__, OPTIONAL):
        change = "disabled", (*settings.disabled, (each, "*"))
        yield (
            Cause(f"the transform {each}", f"--no-{each}={name} avoids it"),
            Way(changes=(change,)),
        )
    for level, culprit in (
        (2, "the tuned pipeline"),
        (1, "LLVM's optimiser"),
        (0, "LLVM's optimiser"),
    ):
        changes = ("opt", level), ("levels", ())
        yield Cause(culprit, f"--opt={level}@{name} avoids it"), Way(changes=changes)
    yield Cause("the source front end", "--frontend=ptx for its file avoids it"), Way(Recipe("ptx"))

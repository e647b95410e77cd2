"""The dependency file of a compile under sccache, which leaves `-MD` out of the plan that it runs.

It asks for `nvcc -M` first, before any pass has run. That call preprocesses everything once more,
which is two fifths of the client's work, so the plan's last step writes the file where it can.
"""

import json
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from nvshim.driver import launchers, ledger
from nvshim.driver.context import Context
from nvshim.plan.arguments import Arguments
from nvshim.plan.dependencies import Rule
from nvshim.support.atomic import write_atomically

_LISTING = {
    *("-MD", "--generate-dependencies-with-compile"),
    *("-MMD", "--generate-nonsystem-dependencies-with-compile"),
}


def _asked(context: Context) -> list[tuple[Arguments, Path, Path]]:
    """The launcher's compiles of this source that list dependencies, with their two outputs."""
    found = []
    for each in launchers.requests(context) if context.launcher else ():
        if not _LISTING.isdisjoint(each.words):
            output = context.folder / (
                each.value("output-file") or f"{Path(each.inputs[0]).stem}.o"
            )
            listing = context.folder / (each.value("dependency-output") or output.with_suffix(".d"))
            found.append((each, output, listing))
    return found


def _keeps_spelling(asked: Arguments) -> bool:
    """The plan has the source's absolute path, and so names the headers beside it that way too."""
    return asked.inputs[0].startswith("/")


def is_left_to_the_plan(context: Context) -> bool:
    """For a call with `-M`."""
    file = context.folder / (context.arguments.value("dependency-output") or "")
    is_wanted = any(each == file and _keeps_spelling(asked) for asked, _, each in _asked(context))
    return is_wanted and launchers.replays(context)


def arguments_for(preprocessed: Sequence[str], may_read: bool, context: Context) -> list[str]:
    """Those of `write`, if there is anything to write."""
    wanted = context.folder / (context.arguments.value("output-file") or "")
    for asked, output, listing in _asked(context):
        texts = preprocessed if _keeps_spelling(asked) else ()
        if output == wanted and (texts or may_read):
            rule = Rule.for_source(asked.inputs[0], asked)
            fields = json.dumps([str(listing), str(output), *astuple(rule)])
            return [fields.encode().hex(), *texts]
    return []


def write(words: Sequence[str]) -> None:
    """Without preprocessed files, it adds a rule for what passes have read to that of `-M`."""
    listing, output, *rule = json.loads(bytes.fromhex(words[0]))
    texts = [Path(name).read_bytes() for name in words[1:]]
    read = (Path(name) for name in ledger.reads_of(Path(output)) if name.startswith("/"))
    text = Rule(*rule).text(texts, list(filter(Path.exists, read)))
    write_atomically(Path(listing), text if texts else Path(listing).read_bytes() + text)

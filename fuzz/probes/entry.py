"""nvshim's command line, after any `--coverage` or `--undo=FIX`. Children inherit the patches."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from fuzz.probes import patching, tuning
from nvshim.cli.main import main

# A file of many kernels would exceed the unit's budget, and most would keep nvcc's code.
patching.patch("pipeline.keeping._in_unit", lambda _: lambda *_: ())
tuning.read_from_comments()
while sys.argv[1].startswith("--"):
    from fuzz.probes import fixes, transforms, watching

    option, _, name = sys.argv.pop(1).partition("=")
    if option == "--undo":
        fixes.FIXES[name].undo()
    else:
        watching.watch_remarks()
        for function in transforms.FUNCTIONS:
            watching.watch(function)
main()

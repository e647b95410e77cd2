"""nvshim's command line, after `--coverage` or `--undo=FIX`. Its children inherit the patches."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from fuzz.probes import fixes, transforms, watching
from nvshim.cli.main import main

while sys.argv[1].startswith("--"):
    option, _, name = sys.argv.pop(1).partition("=")
    if option == "--undo":
        fixes.FIXES[name].undo()
    else:
        watching.watch_remarks()
        for function in transforms.FUNCTIONS:
            watching.watch(function)
main()

"""Records the plans of a toolkit in fixtures/plans/, for the tests of plan parsing and rewriting.

.venv/bin/python scripts/record_plans.py PATH/TO/nvcc
"""

import json
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from nvshim.driver.context import find_toolchain  # noqa: E402
from nvshim.support import process  # noqa: E402
from nvshim.toolkit.locate import find_nvcc  # noqa: E402
from nvshim.toolkit.toolchain import version_of  # noqa: E402

COMMANDS = [
    "-c a.cu -arch=sm_90 -MD",
    "-c a.cu -arch=all-major --use_fast_math -lineinfo -maxrregcount=40",
    "-ptx a.cu -arch=sm_90a -G",
    "a.cu b.cu -arch=sm_90 -o program",
    "-dc a.cu -gencode=arch=compute_90,code=lto_90",
    "a.cu -dlto -arch=sm_90",
    "-fatbin a.ptx -arch=sm_90",
]


def record(nvcc: Path, command: str, home: Path) -> list[str]:
    """The plan's lines, free of this machine's folders and process id."""
    run = process.capture([nvcc, "--dryrun", *command.split()])
    text = run.stderr.decode().replace(str(Path.cwd()), "/scratch").replace(str(home), "/cuda")
    text = re.sub(r"tmpxft_[0-9a-f]+_", "tmpxft_00000000_", text)
    return [line for line in text.splitlines() if not re.match(r"#\$ (LD_LIBRARY_)?PATH=", line)]


def main() -> None:
    nvcc = find_nvcc(Path(sys.argv[1]).absolute())
    home = find_toolchain(nvcc).home
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TMPDIR"] = folder
        plans = {command: record(nvcc, command, home) for command in COMMANDS}
    release = version_of(nvcc).rpartition(".")[0]
    (ROOT / f"fixtures/plans/{release}.json").write_text(json.dumps(plans, indent=1) + "\n")


if __name__ == "__main__":
    main()

"""Prints what a checkout's .venv needs: the dependencies, the extras named, and nvcc if absent."""

import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from nvshim.toolchain import NoToolkit, find_nvcc  # noqa: E402

project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
extras = sys.argv[1:]
try:
    find_nvcc()
except NoToolkit:
    extras.append("cuda")
print(*project["dependencies"], sep="\n")
for extra in extras:
    print(*project["optional-dependencies"][extra], sep="\n")

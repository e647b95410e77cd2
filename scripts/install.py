"""Fills a checkout's .venv: the dependencies, the extras named, and nvcc if there is none."""

import compileall
import os
import sys
import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from nvshim.support import process  # noqa: E402
from nvshim.toolkit.locate import NoToolkit, find_nvcc  # noqa: E402


def main() -> None:
    Path(sysconfig.get_path("purelib"), "nvshim.pth").write_bytes(os.fsencode(ROOT) + b"\n")
    # As pip does for a package. Under PYTHONDONTWRITEBYTECODE, each start would otherwise do it.
    compileall.compile_dir(ROOT / "nvshim", quiet=2)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = sys.argv[1:]
    try:
        find_nvcc(Path(name) if (name := os.environ.get("NVSHIM_NVCC")) else None)
    except NoToolkit:
        extras.append("cuda")
    optional = [name for extra in extras for name in project["optional-dependencies"][extra]]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    process.become([*pip, *project["dependencies"], *optional])


if __name__ == "__main__":
    main()

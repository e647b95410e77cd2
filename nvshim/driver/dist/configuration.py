"""The sccache client's configuration file, of which nvshim keeps one part up to date."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from nvshim.support.errors import NvshimError

_START, _END = (
    "# From here to the next mark, `nvshim dist pack` writes anew.",
    "# End of nvshim's part.",
)
_OWN_PART = re.compile(rf"{re.escape(_START)}.*?{re.escape(_END)}\n?", re.DOTALL)


def in_use() -> Path:
    """The file that sccache reads."""
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return Path(os.environ.get("SCCACHE_CONF") or home / "sccache/config")


def read(file: Path) -> str:
    return file.read_text("utf-8-sig", "surrogateescape") if file.exists() else ""


def distribution(text: str, file: Path) -> dict[str, Any]:
    """The `dist` table."""
    try:
        return dict((json.loads if file.suffix == ".json" else tomllib.loads)(text).get("dist", {}))
    except (ValueError, TypeError, AttributeError) as error:
        raise NvshimError(f"cannot read {file}: {error}") from error


def updated(file: Path, scheduler: str | None, token: str | None, toolchain: dict[str, str]) -> str:
    """The file's text with this toolchain. Whatever else the user has put there stays."""
    text = _OWN_PART.sub("", read(file))
    known = distribution(text, file)
    if not (scheduler or "scheduler_url" in known):
        raise NvshimError(f"{file} names no scheduler yet: give --scheduler=URL")
    if not known:
        text += _table("[dist]", {"scheduler_url": scheduler or ""})
    elif scheduler not in (None, known.get("scheduler_url")):
        raise NvshimError(f"{file} has a [dist] table already: change its scheduler_url there")
    authentication = {"type": "token", "token": token or ""}
    if token and "auth" not in known:
        text += _table("[dist.auth]", authentication)
    elif token and known["auth"] != authentication:
        raise NvshimError(f"{file} has a [dist.auth] table already: change its token there")
    own = _table("[[dist.toolchains]]", {"type": "path_override", **toolchain})
    text = f"{text.strip()}\n\n{_START}{own}{_END}\n"
    distribution(text, file)  # `toolchains = []` cannot be added to
    return text


def _table(header: str, fields: dict[str, str]) -> str:
    """A JSON string is also one of TOML's."""
    lines = (
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items()
    )
    return f"\n{header}\n{''.join(lines)}"

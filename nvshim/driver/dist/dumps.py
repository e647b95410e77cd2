"""Moves a job's dump into the user's folder, by the rules that keep edits safe."""

import json
from pathlib import Path

from nvshim.config.unit import Unit
from nvshim.device.dump import folder_name
from nvshim.device.dump_folder import DumpFolder, digest
from nvshim.driver.dist.packets import Result


def _folder(unit: Unit, root: Path) -> DumpFolder:
    return DumpFolder(root / folder_name(unit.source, unit.output, unit.options.arch))


def conflict(unit: Unit, result: Result, root: Path) -> str:
    """Only a compile that sees an unused edit can tell whether it still fits."""
    folder = _folder(unit, root)
    unused = (name for name, data in folder.edits().items() if result.dump.get(name) != data)
    return next((f"{folder.path / name} is edited" for name in unused), "")


def write(unit: Unit, result: Result, root: Path) -> None:
    folder, record = _folder(unit, root), json.loads(unit.record.read_bytes())
    for name, generated in record["stages"].items():
        data = result.dump[name]
        folder.write(Path(name).name, data, is_edit=digest(data) != generated)
    text = json.dumps(record | {"dump": str(folder.path)}, indent=2) + "\n"
    unit.record.write_text(text)
    folder.finish(text.encode(), record["stages"])

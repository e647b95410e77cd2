"""What `nvshim.compile` returns and raises."""

import html
import json
import os
import re
from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from nvshim.compiler import inputs, names
from nvshim.support import process
from nvshim.support.atomic import write_atomically
from nvshim.support.errors import NvshimError, describe
from nvshim.toolkit.toolchain import NVSHIM

if TYPE_CHECKING:
    from nvshim.support.table import Table
    from nvshim.transforms.transform import Remark
    from nvshim.view.kernels import Unit

CUBIN, OUTPUT, MESSAGES = "device.cubin", "stdout", "stderr"  # beside the files of a dump
_AFTER_PASSES = re.compile(r"[57]\d-")  # the stages of "optimized", and of "final"
_FRAME = '<iframe sandbox="allow-scripts" title="nvshim" style="{}" srcdoc="{}"></iframe>'
_FRAME_STYLE = "width: 100%; height: 720px; border: 1px solid #8886; resize: vertical"


class CompileError(NvshimError):
    """Any failure of `nvshim.compile`, or of its result. Its text is the diagnostics."""


class Result:
    """One compile. `cubin` loads with CuPy or cuda-python, and `kernels` has its symbols."""

    def __init__(self, files: Mapping[str, bytes], asked: Sequence[str], home: Path) -> None:
        self._home = home  # a report names files from there
        self._files, self._record = files, json.loads(files["unit.json"])
        self.arch: str = self._record["options"]["ptxas_arch"] or self._record["arch"]
        self.cubin: bytes = files[CUBIN]
        self.ptx: str = self._text("90-device.ptx")
        self.messages: str = inputs.with_short_paths(self._text(MESSAGES))  # warnings and notes
        every = [each["symbol"] for each in self._record["kernels"]]
        self.kernels: dict[str, str] = names.symbols(every, asked, self._text("reference.ptx"))
        self._tables: list[Table] = []
        if "needs" in self._record:
            from nvshim.compiler import in_process

            in_process.start(b64decode(self._record["needs"]))

    def _text(self, name: str) -> str:
        return self._files[name].decode(errors="replace")

    @property
    def cubin_file(self) -> str:
        """For a loader that wants a path, such as CuPy's `RawModule`."""
        with as_compile_error():
            return str(inputs.stored(CUBIN, self.cubin))

    @cached_property
    def stages(self) -> dict[str, str]:
        """The IR and PTX of a dump, by file name and in order."""
        return {e: self._text(e) for e in sorted(self._files) if e.endswith((".ll", ".ptx"))}

    @property
    def ir(self) -> str | None:
        """Optimised, and after the passes. None if only nvcc could compile this source."""
        return next((self.stages[e] for e in reversed(self.stages) if _AFTER_PASSES.match(e)), None)

    @cached_property
    def remarks(self) -> "list[Remark]":
        from nvshim.transforms.transform import Remark

        return [Remark(**each) for each in self._record["remarks"]]

    def explain(self) -> dict[str, Any]:
        """The unit as `nvshim explain --json` describes it."""
        from nvshim.view import explanation

        return dict(explanation.of_units([self._unit])["units"][0])

    def page(self, path: str | os.PathLike[str] | None = None) -> str:
        """The page of `nvshim view`, with the findings of the latest `report`."""
        from nvshim.view import page

        text = page.render([self._unit], self._tables)
        with as_compile_error():
            if path is not None:
                write_atomically(Path(path), text.encode())
        return text

    def _repr_html_(self) -> str:
        return _FRAME.format(_FRAME_STYLE, html.escape(self.page()))

    def __repr__(self) -> str:
        return f"<nvshim.Result for {self.arch}: {', '.join(self.kernels) or 'no kernels'}>"

    @cached_property
    def _unit(self) -> "Unit":
        from nvshim.view import dumps, kernels, sass

        with TemporaryDirectory(prefix="nvshim-") as scratch, as_compile_error():
            (folder := Path(scratch, "result", self.arch)).mkdir(parents=True)
            for name, data in self._files.items():
                (folder / name).write_bytes(data)
            (unit,) = kernels.study([dumps.read(folder)], sass.find_tools())
        return unit

    @contextmanager
    def _run(self, folder: Path | None) -> Iterator[Path]:
        if "needs" not in self._record:
            raise CompileError("no pass of this compile has a result buffer")
        from nvshim.compiler import in_process

        with TemporaryDirectory(prefix="nvshim-") as scratch, as_compile_error():
            yield in_process.collect(b64decode(self._record["needs"]), folder or Path(scratch))

    def buffers(self, device: int | None = None) -> dict[str, bytes]:
        """Waits for the GPU, and reads each result buffer. Name the device if several have run."""
        from nvshim.instrument import results

        with self._run(None) as run:
            found = [each for each in results.read_buffers(run) if device in (None, each.device)]
            if len(devices := {each.device for each in found}) > 1:
                raise NvshimError(f"devices {sorted(devices)} have buffers; give one as `device`")
            return {each.name: each.path.read_bytes() for each in found}

    def report(self, folder: str | os.PathLike[str] | None = None) -> str:
        """Waits for the GPU, and returns what `nvshim report` prints. `folder` keeps the run."""
        from nvshim.view import results

        with self._run(None if folder is None else Path(folder)) as run:
            if not any(run.iterdir()):
                raise NvshimError("there is nothing to report: no kernel of this result has run")
            self._tables = results.tables(run)
            at_home = [process.SHELL, "-c", 'cd "$0"; exec "$@"', str(self._home)]
            done = process.capture([*at_home, *NVSHIM, "report", run.absolute()])
            if not done.stdout:  # a tool's findings may set the status
                raise NvshimError(done.stderr.decode(errors="replace").strip())
            return done.stdout.decode(errors="replace")


@contextmanager
def as_compile_error() -> Iterator[None]:
    try:
        yield
    except CompileError:
        raise
    except (NvshimError, OSError) as error:
        raise CompileError(describe(error)) from error

"""Makes trials of the launches of one stopped process."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from nvshim.replay import reach
from nvshim.replay.connection import Agent
from nvshim.replay.driver import DriverError
from nvshim.replay.gpu import REGISTERS, Gpu
from nvshim.replay.launch import Launch
from nvshim.replay.snapshot import containing
from nvshim.replay.stage import Body, Stage
from nvshim.replay.trial import Trial, trial_of
from nvshim.replay.units import NotReplayed, find_kernel
from nvshim.toolkit.toolchain import Toolchain

_PATIENCE = 10  # seconds for the work that is already queued


class Session:
    def __init__(self, agent: Agent, toolchain: Toolchain, scratch: Path) -> None:
        self._agent, self._toolchain, self._scratch = agent, toolchain, scratch
        self._gpus: dict[int, Gpu] = {}
        self._stages: dict[tuple[int, int, str], Stage | NotReplayed] = {}
        self._has_heap = False

    def at_unload(self, context: int, module: int) -> None:
        gone = [key for key in self._stages if key[0] == context and module in (0, key[1])]
        for key in gone:
            del self._stages[key]
        if not module:
            self._gpus.pop(context, None)

    def stage(self, launch: Launch) -> Stage:
        """Raises NotReplayed if no launch of the kernel can be."""
        if (key := (launch.context, launch.module, launch.kernel)) not in self._stages:
            try:
                self._stages[key] = self._new_stage(launch)
            except NotReplayed as reason:
                self._stages[key] = reason
        if isinstance(found := self._stages[key], NotReplayed):
            raise NotReplayed(*found.args)
        return found

    def _new_stage(self, launch: Launch) -> Stage:
        if launch.context not in self._gpus:
            self._gpus[launch.context] = gpu = Gpu(
                self._agent, launch.context, self._toolchain, self._scratch
            )
            self._agent("nvshim_ignore_stream", launch.context, gpu.stream)
        gpu = self._gpus[launch.context]
        kernel = find_kernel(
            self._agent.pid, launch.kernel, gpu.arch, partial(gpu.has_function, launch.module)
        )
        stage = Stage(gpu, kernel, partial(gpu.variable, launch.module))
        self._has_heap |= stage.uses_heap
        stage.refuse_if_unfit()
        return stage

    @contextmanager
    def trial(self, stage: Stage, launch: Launch) -> Iterator[tuple[Trial, Body]]:
        """With the program's own body. Raises NotReplayed."""
        gpu = stage.gpu
        if self._has_heap and not stage.stores.are_direct:
            raise NotReplayed("it may write to the device's heap, which cannot be saved")
        if self._agent.attempt("nvshim_hold", launch.context, _PATIENCE)[0]:
            raise NotReplayed(
                "other work had failed or was still running, or a graph was being captured"
            )
        try:
            memory = reach.listed(gpu)
            ranges = reach.to_save(gpu, memory, stage.variables, launch, stage.stores)
            given = (containing(ranges, word) for _, word in launch.words())
            if stage.may_wait and not memory.pinned.isdisjoint(given):
                raise NotReplayed("it may wait for the host, through pinned memory")
            settings, registers = (
                gpu.host_settings(launch.function),
                gpu.attribute(launch.function, REGISTERS),
            )
            # The program's own would print each time that it ran.
            own = stage.embedded if stage.prints else Body(launch.function)
            with trial_of(stage, launch, ranges, settings, registers) as trial:
                yield trial, own
        except DriverError as error:
            raise NotReplayed(str(error)) from None

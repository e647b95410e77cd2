"""One launch, run as often as is needed, with any body."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from nvshim.replay.bodies import WATCHDOG
from nvshim.replay.driver import DriverError, Fatal
from nvshim.replay.gpu import REGISTERS
from nvshim.replay.launch import Launch
from nvshim.replay.snapshot import Buffer, Difference, Range, Snapshot
from nvshim.replay.stage import Body, Stage
from nvshim.replay.units import NotReplayed

_PATIENCE = 3  # seconds for a kernel that may wait
_LONG = 0.1  # seconds: such a run needs no warming up, and has little noise
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 9


@dataclass(frozen=True)
class Ratio:
    value: float
    spread: float  # half the range of the middle rounds

    @staticmethod
    def of(times: Sequence[float], references: Sequence[float]) -> "Ratio":
        ratios = sorted(own / other for own, other in zip(times, references, strict=True))
        middle = ratios[len(ratios) // 4 : len(ratios) - len(ratios) // 4]
        return Ratio(statistics.median(ratios), (middle[-1] - middle[0]) / 2)


@dataclass
class Trial:
    stage: Stage
    launch: Launch
    snapshot: Snapshot
    settings: dict[int, int]  # the attributes that the host gave the program's function
    first_times: dict[Body, float] = field(default_factory=dict)
    variations: dict[Buffer, Difference] = field(default_factory=dict)  # between runs of nvcc's
    reruns: int = 0
    _ready: set[Body] = field(default_factory=set)

    def _prepare(self, body: Body) -> None:
        gpu = self.stage.gpu
        if body.module and body not in self._ready:
            self._ready.add(body)
            gpu.apply_settings(body.function, self.settings)
            for each in self.stage.constants:
                if own := gpu.variable(body.module, each.name):
                    gpu.driver(
                        "cuMemcpyAsync", own[0], each.address, min(own[1], each.size), gpu.stream
                    )

    def _run(self, body: Body, seconds: int) -> None:
        gpu = self.stage.gpu
        self._prepare(body)
        self.snapshot.restore()
        try:
            gpu.start_timed(body.function, self.launch)
        except DriverError:  # a quick fault shows in the very next call
            if gpu.driver.wait(gpu.context, seconds):
                raise
        if not gpu.driver.wait(gpu.context, seconds):
            gpu.is_lost = True
            status = gpu.driver.attempt("cuStreamQuery", gpu.stream)[0]
            is_running = status in (0, 600)
            raise Fatal(
                f"does not end within {seconds} s"
                if is_running
                else f"faults with {DriverError.of(status)}"
            )
        self.first_times.setdefault(body, gpu.elapsed())

    def start(self, registers: int) -> None:
        """Runs nvcc's body, whose result the others are held to."""
        stage, gpu = self.stage, self.stage.gpu
        if stage.may_wait:
            body = stage.watched(registers)
            watchdog, _ = gpu.variable(body.module, WATCHDOG) or (0, 0)
            if watchdog:
                gpu.help("set_deadline", 1, watchdog, _PATIENCE * 10**9, threads=1)
                self._run(body, 20 * _PATIENCE)
                if any(gpu.driver.read(watchdog + 8, 8)):
                    raise NotReplayed(
                        f"it may wait for the host or another kernel: it ran for {_PATIENCE} s"
                    )
        self._run(stage.nvccs, 24 * 3600)
        self.snapshot.expect()

    @property
    def seconds(self) -> float:
        return self.first_times[self.stage.nvccs]

    def differences(self, body: Body) -> dict[Buffer, Difference]:
        """From nvcc's result. The body's own stays in memory until the next run."""
        self._run(body, 10 + int(200 * self.seconds))
        return self.snapshot.differences()

    def times(self, bodies: Sequence[Body], seconds: float = 0.02) -> list[list[float]]:
        """For each body that has run, its times. Every other round goes backwards."""
        if self.seconds > _LONG and seconds < _LONG:
            return [[self.first_times[each]] for each in bodies]
        rounds = min(
            max(int(seconds / self.seconds), _FEWEST_ROUNDS), _MOST_ROUNDS + int(100 * seconds)
        )
        found, gpu = [list[float]() for _ in bodies], self.stage.gpu
        for number in range(-(self.seconds < _LONG), rounds):
            for body, times in list(zip(bodies, found, strict=True))[:: -1 if number % 2 else 1]:
                self.snapshot.restore(is_quick=not self.variations)
                gpu.start_timed(body.function, self.launch)
                times += [gpu.elapsed()] * (number >= 0)
        return found

    def registers(self, body: Body) -> int:
        return self.stage.gpu.attribute(body.function, REGISTERS)


@contextmanager
def trial_of(
    stage: Stage, launch: Launch, ranges: Sequence[Range], settings: dict[int, int], registers: int
) -> Iterator[Trial]:
    """Afterwards the memory is as it was."""
    with Snapshot(stage.gpu, ranges, launch, stage.stores) as snapshot:
        trial = Trial(stage, launch, snapshot, settings)
        try:
            trial.start(registers)
        except Fatal as error:
            raise NotReplayed(f"nvcc's code {error}") from None
        yield trial

"""The scheduler, with a runner that starts nothing, and the jobserver."""

import os
import random

import pytest

from nvshim.plan.command import Command
from nvshim.plan.graph import Result, run_graph
from nvshim.plan.slots import Slots
from nvshim.plan.step import Kind, Step


class FakeRunner:
    """Ends running steps in a random order, and plays their effect on files."""

    def __init__(self, steps, slots, seed=0, failing=()):
        self.steps, self.slots, self.failing = steps, slots, failing
        self.random = random.Random(seed)
        self.running, self.history, self.files, self.read = [], [], {}, {}

    def try_start(self, index):
        if len(self.running) == self.slots:
            return False
        self.running.append(index)
        self.history.append(list(self.running))
        self.read[index] = [self.files.get(file) for file in self.steps[index].inputs]
        return True

    def wait(self):
        index = self.running.pop(self.random.randrange(len(self.running)))
        self.files.update(dict.fromkeys(self.steps[index].outputs, index))
        return [Result(index, status=int(index in self.failing))]


def step(inputs="", outputs="", kind=Kind.CICC, arch=""):
    return Step(kind, Command.of(), tuple(inputs), tuple(outputs), arch=arch)


def random_steps(generator):
    def files():
        return generator.sample("abcdefgh", generator.randrange(3))

    return [step(files(), files(), generator.choice(list(Kind))) for _ in range(20)]


@pytest.mark.parametrize("seed", range(30))
def test_any_schedule_reads_and_shows_what_the_plan_order_would(seed):
    generator = random.Random(seed)
    steps = random_steps(generator)
    failing = generator.sample(range(20), seed % 3)
    in_order, runner, shown = FakeRunner(steps, 1), FakeRunner(steps, 4, seed, failing), []
    for index in range(20):
        in_order.try_start(index)
        in_order.wait()

    failure = run_graph(steps, runner, lambda result: shown.append(result.index))

    assert (failure and failure.index) == min(failing, default=None)
    assert shown == list(range(min(failing, default=19) + 1))
    assert runner.read.items() <= in_order.read.items()


def test_threads_limit_architectures_but_not_the_host():
    steps = [step(kind=Kind.CUDAFE), *(step(arch=arch) for arch in "xyz")]
    for limit, expected in ((1, 2), (2, 3), (None, 4)):
        runner = FakeRunner(steps, slots=8)
        run_graph(steps, runner, lambda _: None, architectures=limit)
        assert max(map(len, runner.history)) == expected


def test_the_longest_chain_starts_first():
    steps = [step("", "a", Kind.PREPROCESS), step("", "b", Kind.PREPROCESS), step("b", "c")]
    runner = FakeRunner(steps, slots=1)
    run_graph(steps, runner, lambda _: None)
    assert runner.history == [[1], [2], [0]]


@pytest.mark.parametrize("style", ["pipe", "fifo"])
def test_each_further_step_takes_a_token_and_gives_it_back(style, tmp_path):
    if style == "fifo":
        os.mkfifo(tmp_path / "jobs")
        reader = writer = os.open(tmp_path / "jobs", os.O_RDWR)
        address = f"fifo:{tmp_path}/jobs"
    else:
        reader, writer = os.pipe()
        address = f"{reader},{writer}"
        assert Slots.for_make(f"--jobserver-auth={address}", cores=8).limit == 1
        os.set_inheritable(reader, True)
        os.set_inheritable(writer, True)
    os.write(writer, b"ab")
    slots = Slots.for_make(f" -j3 --jobserver-auth={address}", cores=8)
    assert [slots.acquire(running) for running in range(4)] == [True, True, True, False]
    slots.release(running=0)
    assert sorted(os.read(reader, 9)) == sorted(b"ab")
    assert os.get_blocking(reader)


def test_a_jobserver_that_make_kept_closed_allows_one_step(tmp_path):
    with (tmp_path / "other").open("w") as file:
        for address in ("998,999", f"{file.fileno()},{file.fileno()}", "-2,-2"):
            assert Slots.for_make(f"-j8 --jobserver-auth={address}", cores=8).limit == 1
    assert Slots.for_make("k", cores=8).limit == 8


@pytest.mark.parametrize(("runnable", "has_room"), [(17, True), (18, False)])
def test_a_busy_machine_gets_one_step_at_a_time(monkeypatch, tmp_path, runnable, has_room):
    (load := tmp_path / "loadavg").write_text(f"0.50 0.40 0.30 {runnable}/135 19976\n")
    monkeypatch.setattr("nvshim.plan.slots._LOAD", load)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    slots = Slots.for_make("", cores=16)
    assert (slots.acquire(running=0), slots.acquire(running=1)) == (True, has_room)

"""Runs one line of a printed plan."""

from collections.abc import Callable, Sequence
from functools import partial

from nvshim.driver.dist import listing
from nvshim.driver.dist.job import run_job
from nvshim.driver.dist.programs import ON_WORKER
from nvshim.driver.dist.receive import attach, receive
from nvshim.driver.dist.request import NOT_PRINTED, Request
from nvshim.driver.dist.send import send
from nvshim.plan.jobs import Jobs
from nvshim.support import reads
from nvshim.support.errors import NvshimError


def run_step(words: Sequence[str]) -> int:
    """`words` are a role, a request, and the role's own arguments."""
    if len(words) > 1 and words[0] == "--list":
        listing.write(words[1:])
        return 0
    on_worker = ON_WORKER in words[:1]
    words = words[on_worker:]
    roles: dict[str, Callable[[Request, Sequence[str], Jobs], int]] = {
        "--send": send,
        "--job": partial(run_job, on_worker=on_worker),
        "--receive": receive,
        "--attach": attach,
    }
    if len(words) < 3 or words[0] not in roles:
        raise NvshimError(NOT_PRINTED)
    with Jobs() as jobs:
        reads.start(jobs.scratch / "reads")
        return roles[words[0]](Request.decode(words[1]), words[2:], jobs)

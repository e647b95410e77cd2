"""One nvcc invocation: read the settings, find nvcc, and decide who does the work.

A link or a `--version` ends here, so this module and its imports avoid `dataclasses` and `typing`.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from nvshim.config.setting_table import from_environment, overlay
from nvshim.plan.arguments import scan, take_settings
from nvshim.support import process
from nvshim.toolkit.locate import IDENTIFY, IDENTITY, find_nvcc, load_site_packages


def run(words: Sequence[str], short_flags: bool) -> int:
    if IDENTIFY in words:
        print(IDENTITY)
        return 0
    flags, nvcc_words = take_settings(words, short_flags)
    given = overlay(from_environment(os.environ), flags)
    nvcc = find_nvcc(Path(name) if (name := dict(given).get("nvcc")) else None)
    arguments = scan(nvcc_words, os.environ)
    if not arguments.may_compile_device_code:
        process.become([nvcc, *nvcc_words])

    from nvshim.plan.ask import start_dry_run
    from nvshim.plan.jobs import Jobs

    stdin = sys.stdin.buffer.read() if "-" in arguments.inputs else None
    with Jobs() as jobs:
        start_dry_run(nvcc, arguments, jobs)
        load_site_packages()  # this and the rest of nvshim load while nvcc plans
        from nvshim.driver.build import build

        return build(nvcc, arguments, given, jobs, stdin)

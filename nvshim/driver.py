"""One nvcc invocation: read the settings, find nvcc, and decide who does the work."""

import os
from collections.abc import Sequence

from nvshim import process
from nvshim.arguments import scan, take_settings
from nvshim.settings import from_environment, overlay, resolve
from nvshim.toolchain import IDENTIFY, IDENTITY, find_nvcc


def run(words: Sequence[str], short_flags: bool) -> int:
    if IDENTIFY in words:
        print(IDENTITY)
        return 0
    flags, nvcc_words = take_settings(words, short_flags)
    given = overlay(from_environment(os.environ), flags)
    nvcc = find_nvcc(resolve(given).nvcc)
    arguments = scan(nvcc_words, os.environ)
    if not arguments.may_compile_device_code:
        return process.become([nvcc, *nvcc_words])

    from nvshim.build import build  # too slow to import for a link or a question

    return build(nvcc, arguments, given)

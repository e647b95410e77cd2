"""The entry point. It starts before every compile and link, so it imports as little as it can."""

import gc
import os
import signal
import sys
from pathlib import Path

from nvshim.cli import COMMANDS
from nvshim.driver import invocation
from nvshim.support.errors import NvshimError, describe, report
from nvshim.toolkit.locate import load_site_packages

# A compiler makes many objects and keeps most, so frequent collections would only cost time.
OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    _undo_python_start_up()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        status = _dispatch(sys.argv[1:])
        gc.freeze()  # spares the collection at exit
        sys.exit(status)
    except (NvshimError, OSError) as error:
        report("error", describe(error))
        sys.exit(1)
    except Exception as error:
        from nvshim.driver.crash import explain_in_driver

        report("error", explain_in_driver(error))
        sys.exit(1)


def _dispatch(words: list[str]) -> int:
    first = words[0] if words else "--help"
    if first == "nvcc":
        return invocation.run(words[1:], short_flags=False)
    if first == "--printed-step":
        load_site_packages()
        from nvshim.driver.dist.steps import run_step

        return run_step(words[1:])
    if first in (*COMMANDS, "-h", "--help", "--version") or "_NVSHIM_COMPLETE" in os.environ:
        load_site_packages()
        from nvshim.cli.group import nvshim

        return int(nvshim.main(words or [first], prog_name="nvshim"))
    if first.isalpha() and not Path(first).exists():
        from difflib import get_close_matches

        for meant in get_close_matches(first, COMMANDS, 1):
            raise NvshimError(f"there is no command or file '{first}'; did you mean `{meant}`?")
    return invocation.run(words, short_flags=True)


def _undo_python_start_up() -> None:
    """Give tools the locale and the signal handling that nvcc would have given them."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # In the C locale Python sets LC_CTYPE, which would change the quotes in gcc's messages.
    if "LC_CTYPE" in os.environ:
        original = Path("/proc/self/environ").read_bytes().split(b"\0")
        if not any(entry.startswith(b"LC_CTYPE=") for entry in original):
            del os.environ["LC_CTYPE"]

"""What coverage is counted for: the transforms by name, and other rewrites by their functions."""

from nvshim.backend.workarounds import WORKAROUNDS
from nvshim.pipeline.lists import EVERY_STEP
from nvshim.pipeline.manager import LlvmRun

# These prepare every function for LLVM, and make no remark.
_SILENT = ("keep-math-calls", "inline-math", "allow-vectors", "resume-unrolling")
STEPS = [
    name
    for name in dict.fromkeys(each.name for each in EVERY_STEP if not isinstance(each, LlvmRun))
    if name not in _SILENT
]
FUNCTIONS = [
    "frontend.semantics.constant_math.fold",
    "frontend.semantics.zero_terms.keep_zero_terms",
    "backend.reducible.join_entries",
    *(
        f"{function.__module__}.{function.__name__}".removeprefix("nvshim.")
        for each in WORKAROUNDS
        if each.name != "late-load"  # no CUDA source is known to need it
        for function in filter(None, (each.disguise, each.before_selection, each.after_printing))
    ),
]
TRANSFORMS = STEPS + FUNCTIONS

"""Times the reading, pruning, guarding and repairing of a lowered C file.

nvcc --keep -cubin big.cu && python benchmarks/preparation.py big.cudafe1.gpu
"""

import gc
import resource
import sys
import time
from pathlib import Path

from nvshim.cli.main import OBJECTS_BETWEEN_COLLECTIONS
from nvshim.formats import ptx
from nvshim.frontend.lowered_c import read_and_check
from nvshim.frontend.lowered_c.preprocessed import Preprocessed
from nvshim.frontend.lowered_c.repairs import plain_c

gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # as in a compile
for lowered in map(Path, sys.argv[1:]):
    stem = str(lowered).removesuffix(".cudafe1.gpu")
    reference = ptx.parse(Path(f"{stem}.ptx").read_text())
    start = time.process_time()
    _, kept = read_and_check(lowered, reference, Preprocessed(Path(f"{stem}.cpp1.ii"), Path()))
    size = sum(map(len, list(plain_c(kept, {}))))
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{lowered.name}: {lowered.stat().st_size / 1e6:.1f} MB in, {size / 1e6:.1f} MB out,"
        f" {seconds:.2f} s of CPU, peak {peak:.0f} MB"
    )

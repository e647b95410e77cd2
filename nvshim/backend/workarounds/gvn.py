"""GVN looks for another extension of a constant expression among all functions, and aborts.

It does so to follow a load's address through a phi. The constant is a shared address in 32 bits.
"""

import re

_WIDENED_ADDRESS = re.compile(r"\n +%\S+ = [sz]ext (?:nneg )?i32 [a-z]+ \(")
_SHARED_FROM_INTEGER = re.compile(r"\n +%\S+ = inttoptr \S+ %\S+ to ptr addrspace\(3\)")


def spare_widened_addresses(ir: str, optimized: bool) -> str:
    # Before optimisation, any such integer may yet turn out to be a constant.
    cause = _WIDENED_ADDRESS.search(ir) or (not optimized and _SHARED_FROM_INTEGER.search(ir))
    return f"-enable-gvn-memdep={int(not cause)}"

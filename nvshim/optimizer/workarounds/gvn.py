"""GVN looks for another extension of a constant expression among all functions, and aborts."""

import re

_WIDENED_ADDRESS = re.compile(r"\n +%\S+ = [sz]ext (?:nneg )?i32 [a-z]+ \(")


def spare_widened_addresses(ir: str) -> str:
    return f"-enable-gvn-memdep={int(not _WIDENED_ADDRESS.search(ir))}"

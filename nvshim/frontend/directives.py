"""PTX's kernel directives as the function attributes from which LLVM writes them again."""

from nvshim.formats.ptx import Function
from nvshim.support.errors import Unsupported

_ATTRIBUTES = {
    "maxntid": "nvvm.maxntid",
    "reqntid": "nvvm.reqntid",
    "minnctapersm": "nvvm.minctasm",
    "maxnctapersm": "nvvm.minctasm",  # the old name of the same directive
    "maxnreg": "nvvm.maxnreg",
    "reqnctapercluster": "nvvm.cluster_dim",
    "maxclusterrank": "nvvm.maxclusterrank",
    "blocksareclusters": "nvvm.blocksareclusters",
}


def kernel_attributes(function: Function) -> dict[str, str]:
    """An attribute without a value maps to the empty string."""
    attributes = {}
    for directive, values in function.directives.items():
        if directive in _ATTRIBUTES:
            attributes[_ATTRIBUTES[directive]] = ",".join(map(str, values))
        elif directive != "explicitcluster":
            raise Unsupported(f"LLVM cannot write the directive .{directive} of {function.name}")
    if "explicitcluster" in function.directives:
        # LLVM writes .explicitcluster for any cluster_dim, and no dimensions when they are zero.
        attributes.setdefault("nvvm.cluster_dim", "0,0,0")
    return attributes

"""A unit's IR, in whichever form was last asked for."""

from nvshim.ir import llvm
from nvshim.ir.model import Module


class Code:
    """It is printed and parsed only where a transform follows LLVM, or LLVM a transform."""

    def __init__(self, ir: str) -> None:
        self._text = ir
        self._module: Module | None = None
        self._handle: llvm.Handle | None = None
        self._version: object = None  # of the module, when it was read from the handle

    def module(self) -> Module:
        if self._module is None:
            self._module = Module.parse(str(self))
            self._version = self._module.version
        return self._module

    def handle(self, afresh: bool = False) -> llvm.Handle:
        """For LLVM to change. Parsing reorders each value's uses, which some passes depend on.

        With `afresh`, one function's code cannot depend on whether another has been edited.
        """
        is_stale = self._module and (afresh or self._module.version != self._version)
        if self._handle is None or is_stale:
            self._handle = llvm.parse(str(self))
        self._module = None
        return self._handle

    def __str__(self) -> str:
        return str(self._module or self._handle or self._text)

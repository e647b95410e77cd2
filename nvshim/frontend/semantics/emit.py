"""Adds the instructions that another one needs, on its source line."""

from nvshim.ir.model import Instruction


class Emitter:
    def __init__(self, place: Instruction, hint: str) -> None:
        self._place, self._hint = place, hint

    def __call__(self, body: str) -> str:
        """Inserts an instruction, and returns the name of its result."""
        name = self._place.block.function.fresh_name(self._hint)
        self._place.insert_before(f"{name} = {body}").attach("dbg", self._place.debug_location)
        return name

"""Adds instructions at one place, with fresh names and that place's source line."""

from nvshim.ir.model import Block, Instruction, Type, Value, parse_type
from nvshim.ir.types import I1, I32


class Builder:
    def __init__(self, place: Instruction | Block, hint: str) -> None:
        """Before an instruction, or at the end of a block. `hint` starts the names."""
        self.place, self._hint = place, hint

    def add(self, body: str, name: str | None = None) -> Instruction:
        """An instruction with this result, or with none."""
        text = f"{name} = {body}" if name else body
        if isinstance(self.place, Block):
            return self.place.append(text)
        line = self.place.debug_location
        return self.place.insert_before(f"{text}, !dbg {line}" if line else text)

    def __call__(self, body: str) -> str:
        """Adds an instruction, and returns the name of its result."""
        return self.add(body, self.place.function.fresh_name(self._hint)).name

    def calling(self, callee: str, result: Type | str, *arguments: Value) -> str:
        """The body of a call of an intrinsic, which is declared if need be."""
        declared = self.place.function.module.declare(callee, result, [a.type for a in arguments])
        return f"call {result} {declared.reference}({', '.join(map(str, arguments))})"

    def call(self, callee: str, result: Type | str, *arguments: Value) -> Value:
        body, type_ = self.calling(callee, result, *arguments), parse_type(str(result))
        if type_.text != "void":
            return Value(type_, self(body))
        self.add(body)
        return Value(type_, "")

    def vote(self, kind: str, condition: str) -> Value:
        """Whether it holds in "any" or "all" of the lanes that are here together."""
        lanes = self.call("llvm.nvvm.activemask", I32)
        return self.call(f"llvm.nvvm.vote.{kind}.sync", I1, lanes, Value(I1, condition))

"""A stream of records from the device to the host, as passes see it."""

from dataclasses import dataclass

from nvshim.instrument.api.code import Instruction
from nvshim.instrument.api.insertion import Argument
from nvshim.ir.values import Value


@dataclass(frozen=True)
class Stream:
    address: Value  # for hooks, which call `nvshim_push(address, words)`
    words: int

    def push(self, before: Instruction, *words: Argument) -> None:
        """Send one record. A float goes as the bits of a double."""
        if len(words) != self.words:
            raise TypeError(f"a record has {self.words} words, and was given {len(words)}")
        build = before.before()
        record = build.scratch(f"[{self.words} x i64]")
        for at, word in enumerate(words):
            is_real = word.type.kind == "float" if isinstance(word, Value) else type(word) is float
            build.store(
                build.convert(word, "double" if is_real else "i64"), build.offset(record, 8 * at)
            )
        build.call("nvshim_push", self.address, record)

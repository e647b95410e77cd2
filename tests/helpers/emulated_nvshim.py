"""`nvshim`, for the emulator: after each real assembly, a replayed body is its PTX."""

from nvshim.cli.main import main
from nvshim.replay.bodies import Assembler

assemble = Assembler.image


def image(self, kernel, units):
    assemble(self, kernel, units)
    return "\f".join(text for text, _ in units).encode()


Assembler.image = image
main()

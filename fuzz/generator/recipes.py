"""Random entries of a tuning file. Most of their facts hold for the kernel's launch."""

import json
import random
from typing import Any

from fuzz.launch import LARGE_GRID, Launch, Pointer

RECIPE = "// recipe "  # starts a line with a kernel's name and its choice, as in a tuning file


def recipe_line(launch: Launch) -> str:
    rng = random.Random(launch.kernel)
    if launch.blocks * launch.threads == LARGE_GRID and rng.random() < 0.8:
        return f'{RECIPE}{launch.kernel} {{"prefetch": true}}\n'  # which a second body hinders
    facts = {"block.x": launch.threads, "block.y": 1, "grid.x": launch.blocks}
    for index, argument in enumerate(launch.arguments):
        match argument:
            case (Pointer(offset=offset),) if offset % 8 == 0 or rng.random() < 0.1:
                facts[f"alignment{index}"] = 16 if offset % 16 == 0 else 8
            case (int(number),):
                facts[f"argument{index}"] = number + (rng.random() < 0.05)
            case (_, _, int(limit), *_):
                facts[f"argument{index}+16:32"] = limit
    choice: dict[str, Any] = {}
    if rng.random() < 0.6:
        facts["apart"] = 1
    if rng.random() < 0.7:
        of_threads = f"thread.x*{launch.threads // rng.choice((32, launch.threads // 2))}"
        choice["coarsen"] = rng.choice(("x*2", f"x*{min(launch.blocks, 4)}", *[of_threads] * 2))
    else:
        facts = {name: number for name, number in facts.items() if rng.random() < 0.7}
    if launch.blocks * launch.threads == LARGE_GRID or rng.random() < 0.4:
        choice["prefetch"] = True
    if rng.random() < 0.3:
        choice["unroll"] = rng.choice((1, 2, 3, 8, 16))
    return f"{RECIPE}{launch.kernel} {json.dumps(choice | {'facts': facts})}\n"

"""What worth.py measures, and the table that follows from it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean, median

from results import Run

DEFAULT, CONTROL = "default", "default-again"  # the same executable, so their gain is noise
FORMAT_VERSION = 1


def without(transform: str) -> str:
    return f"no-{transform}"


@dataclass(frozen=True)
class Gains:
    title: str
    machine: str
    arguments: dict[str, str]  # what each program was run with
    transforms: list[str]
    rounds: dict[str, list[dict[str, Run]]]  # by program: each has the default and some variants

    def save(self, path: Path) -> None:
        gains = {
            transform: {name: round(gain, 4) for name, gain in self.of(without(transform)).items()}
            for transform in self.transforms
        }
        record = {"version": FORMAT_VERSION, "gains": gains, **asdict(self)}
        path.write_text(json.dumps(record, indent=1) + "\n")

    def of(self, variant: str) -> dict[str, float]:
        """For each program, the variant's best time over the default's in the same rounds, less 1.

        The greatest comes first. A program that failed in any of those runs is left out.
        """
        gains = {}
        for name, rounds in self.rounds.items():
            pairs = [(each[variant], each[DEFAULT]) for each in rounds if variant in each]
            if pairs and not any(run.problem for pair in pairs for run in pair):
                off, on = (min(run.kernel_ms for run in runs) for runs in zip(*pairs, strict=True))
                gains[name] = off / on - 1
        return dict(sorted(gains.items(), key=lambda item: -item[1]))

    def problems(self) -> set[str]:
        return {
            f"{name} ({variant}): {run.problem}"
            for name, rounds in self.rounds.items()
            for runs in rounds
            for variant, run in runs.items()
            if run.problem
        }

    def table(self) -> str:
        lines = ["| Transform | Programs changed | Mean gain | Best | Worst |", "|---" * 5 + "|"]
        lines += [_row(each, self.of(without(each))) for each in self.transforms]
        if noise := [abs(each) for each in self.of(CONTROL).values()]:
            lines.append(
                f"\nTwo timings of one build differ by {median(noise):.1%} in the median program,"
                f" and by at most {max(noise):.1%}."
            )
        return "\n".join(lines)


def _row(transform: str, gains: dict[str, float]) -> str:
    if not gains:
        return f"| `{transform}` | 0 | | | |"
    ranked = [f"{gain:+.1%} `{name}`" for name, gain in gains.items()]
    mean = geometric_mean(1 + each for each in gains.values()) - 1
    return f"| `{transform}` | {len(gains)} | {mean:+.1%} | {ranked[0]} | {ranked[-1]} |"

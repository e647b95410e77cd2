"""What compare.py measures, and how it is saved."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

REFERENCE = "nvcc"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    kernel_ms: float = 0.0
    wall_s: float = 0.0
    problem: str | None = None


@dataclass(frozen=True)
class Results:
    title: str
    machine: str
    arguments: dict[str, str]  # what each program was run with
    programs: dict[str, dict[str, Run]]  # by program, then by variant

    def as_json(self) -> dict[str, object]:
        return {"version": FORMAT_VERSION, **asdict(self)}

    @staticmethod
    def read(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        programs = {
            name: {variant: Run(**run) for variant, run in runs.items()}
            for name, runs in saved["programs"].items()
        }
        return Results(saved["title"], saved["machine"], saved["arguments"], programs)

    @property
    def variants(self) -> list[str]:
        return [name for name in next(iter(self.programs.values())) if name != REFERENCE]

    def ratios(self, variant: str) -> dict[str, float]:
        """Kernel time over nvcc's, for the programs that ran well under both."""
        return {
            name: runs[variant].kernel_ms / runs[REFERENCE].kernel_ms
            for name, runs in self.programs.items()
            if not (runs[variant].problem or runs[REFERENCE].problem)
        }


def table_row(name: str, runs: dict[str, Run]) -> str:
    reference = runs[REFERENCE]
    cells = [f"{name:30}", reference.problem or f"{REFERENCE} {reference.kernel_ms:9.3f} ms"]
    for variant, run in runs.items():
        if variant != REFERENCE and not reference.problem:
            cells.append(f"{variant} {run.problem or f'{run.kernel_ms / reference.kernel_ms:.3f}'}")
    return "  ".join(cells)


def summary(ratios: dict[str, float]) -> str:
    if not ratios:
        return "no program ran"
    best, worst = min(ratios, key=ratios.__getitem__), max(ratios, key=ratios.__getitem__)
    return (
        f"geometric mean {geometric_mean(ratios.values()):.3f} of {len(ratios)} programs,"
        f" best {ratios[best]:.2f} ({best}), worst {ratios[worst]:.2f} ({worst})"
    )

"""The counts of a campaign, as text and as JSON."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from fuzz.comparison import Outcome
from fuzz.verdicts import FAILURES, Verdict

ORDINARY = (Verdict.SAME, Verdict.BUILT)
_MOST_SHOWN = 10


class Summary:
    def __init__(self, transforms: Iterable[str] = ()) -> None:
        self.verdicts = Counter[Verdict]()
        self.findings: list[Outcome] = []
        self.seconds = 0.0
        self._hangs = Counter[str]()
        self._fallbacks = Counter[str]()
        self._transforms = Counter(dict.fromkeys(transforms, 0))
        self._shapes, self._differing_shapes = Counter[str](), Counter[str]()

    def add(self, outcome: Outcome) -> None:
        self.verdicts[outcome.verdict] += 1
        self._fallbacks.update(set(outcome.notes))
        self._transforms.update(outcome.transforms)
        if outcome.verdict == Verdict.NVCC_HANGS:  # which says nothing of this kernel
            self._hangs[outcome.detail] += 1
            return
        self._shapes.update(outcome.kernel.shapes)
        if outcome.verdict not in (*ORDINARY, Verdict.FELL_BACK):
            self._differing_shapes.update(outcome.kernel.shapes)
        if outcome.verdict not in ORDINARY:
            self.findings.append(outcome)

    @property
    def has_failures(self) -> bool:
        """Or tested nothing."""
        is_empty = self.verdicts.keys() <= {Verdict.NVCC_HANGS}
        return is_empty or any(self.verdicts[each] for each in FAILURES)

    def _suspects(self) -> list[tuple[str, int, int]]:
        """Shapes, with the kernels that differ and all that have them. The highest share first."""
        counts = [(name, n, self._shapes[name]) for name, n in self._differing_shapes.items()]
        return sorted(counts, key=lambda each: -each[1] / each[2])

    def write(self, path: Path) -> None:
        findings = [
            {
                "kernel": each.kernel.name,
                "flavour": each.kernel.flavour.name,
                "verdict": each.verdict,
                "shapes": sorted(each.kernel.shapes),
                "detail": each.detail,
            }
            for each in self.findings
        ]
        document = {
            "kernels": self.verdicts.total(),
            "seconds": round(self.seconds, 1),
            "verdicts": self.verdicts,
            "nvcc_hangs": list(self._hangs),
            "fallbacks": self._fallbacks,
            "transforms": self._transforms,
            "shapes": {name: {"differ": n, "of": of} for name, n, of in self._suspects()},
            "findings": findings,
        }
        draft = path.with_suffix(".new")  # the fuzzer may be killed at any time
        draft.write_text(json.dumps(document, indent=1) + "\n")
        draft.replace(path)

    def __str__(self) -> str:
        total = self.verdicts.total()
        sections = {
            "Verdicts": [
                f"{count:6} {verdict} ({count / total:.2%})"
                for verdict, count in self.verdicts.most_common()
            ],
            "Failures": [
                f"  {each.kernel.name}: {each.verdict}: {textwrap.shorten(each.detail, 200)}"
                for each in self.findings
                if each.verdict in FAILURES
            ][:_MOST_SHOWN],
            "Files on which nvcc hangs": [f"  {each}" for each in self._hangs],
            "Shapes in the kernels that differ": [
                f"{n:6} of {of} {name}" for name, n, of in self._suspects()[:_MOST_SHOWN]
            ],
            "Kernels that fell back": [
                f"{count:6} {textwrap.shorten(note, 300)}"
                for note, count in self._fallbacks.most_common()
            ],
            "Kernels in which each transform fired": [
                f"{count:6} {name}" for name, count in self._transforms.items()
            ],
        }
        lines = [line for title, rows in sections.items() if rows for line in (title, *rows)]
        return "\n".join([f"{total} kernels in {self.seconds:.0f} s", *lines])

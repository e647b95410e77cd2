"""Writes the table and the chart of docs/performance.md from saved results of compare.py."""

import math
from html import escape
from pathlib import Path
from statistics import geometric_mean, median

import click
from results import Results

DOCS = Path(__file__).resolve().parent.parent / "docs"
START, END = "<!-- kernel results -->", "<!-- end of kernel results -->"
LOSS = 1.05

_COLUMN, _LABEL, _PLOT, _ROW, _TOP = 330, 135, 150, 14, 50
_LEAST, _MOST = 0.25, 2.0


def _table(suites: dict[str, dict[str, float]]) -> list[str]:
    lines = [
        f"| Programs | Count | Geometric mean | Median | Best | Worst | Above {LOSS:.2f} |",
        "|---" * 7 + "|",
    ]
    for title, ratios in suites.items():
        ranked = [f"{ratios[name]:.2f} `{name}`" for name in sorted(ratios, key=ratios.__getitem__)]
        losses = sum(round(ratio, 2) > LOSS for ratio in ratios.values())
        means = (f"{each(ratios.values()):.3f}" for each in (geometric_mean, median))
        cells = title, len(ratios), *means, ranked[0], ranked[-1], losses
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return lines


def _position(ratio: float) -> float:
    shown = min(max(ratio, _LEAST), _MOST)
    return _LABEL + _PLOT * math.log(shown / _LEAST) / math.log(_MOST / _LEAST)


def _panel(title: str, ratios: dict[str, float]) -> list[str]:
    bottom = _TOP + _ROW * len(ratios)
    parts = [f'<text x="8" y="18" font-size="12" font-weight="bold">{escape(title)}</text>']
    for tick in (0.25, 0.5, 1, 2):
        x, colour = _position(tick), "#555" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x:.0f} {_TOP - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(f'<text x="{x:.0f}" y="{_TOP - 9}" text-anchor="middle">{tick}</text>')
    for row, name in enumerate(sorted(ratios, key=ratios.__getitem__)):
        y, ratio = _TOP + _ROW * row, ratios[name]
        left, right = sorted((_position(1), _position(ratio)))
        colour = "#c8553d" if ratio > 1 else "#2a7fb8"
        parts += [
            f'<text x="{_LABEL - 6}" y="{y + 9}" text-anchor="end">{escape(name[:23])}</text>',
            f'<path d="M{left:.1f} {y}H{right:.1f}v10H{left:.1f}z" fill="{colour}"/>',
            f'<text x="{_LABEL + _PLOT + 8}" y="{y + 9}">{ratio:.2f}</text>',
        ]
    return parts


def _chart(suites: dict[str, dict[str, float]]) -> str:
    width, height = _COLUMN * len(suites), _TOP + _ROW * max(map(len, suites.values())) + 26
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="10">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="8" y="{height - 8}">Kernel time over nvcc\'s (log scale)</text>',
    ]
    for column, (title, ratios) in enumerate(suites.items()):
        parts += [f'<g transform="translate({_COLUMN * column})">', *_panel(title, ratios), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    """Each of FILES, from `compare.py --title TITLE --json FILE`, gives a row and a panel.

    Variants other than `nvshim` get a row only.
    """
    saved = [Results.read(file) for file in files]
    rows = {
        each.title if variant == "nvshim" else f"{each.title}, {variant}": each.ratios(variant)
        for each in saved
        for variant in each.variants
    }
    machines = "; ".join(dict.fromkeys(each.machine for each in saved))
    page = DOCS / "performance.md"
    before, _, rest = page.read_text().partition(START)
    section = "\n".join([START, f"Measured on {machines}.", "", *_table(rows), END])
    page.write_text(before + section + rest.partition(END)[2])
    (DOCS / "performance.svg").write_text(_chart({each.title: rows[each.title] for each in saved}))


if __name__ == "__main__":
    main()

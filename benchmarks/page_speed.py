"""Times the page of some dumps in Chromium: opening it, showing its longest kernel, scrolling."""

import shutil
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from playwright.sync_api import sync_playwright

from nvshim.view import dumps, kernels, sass
from nvshim.view.page import render

OFFLINE = ["--disable-background-networking", "--disable-component-update"]
# Moves every pane by some rows in each frame, and returns the milliseconds between frames.
SCROLL = """async (rows) => {
  const lists = [...document.querySelectorAll("#panes .list")], times = [];
  for (let frame = 0; frame <= 200; frame++) {
    for (const each of lists) each.scrollTop = (18 * rows * frame) % each.scrollHeight;
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, at) => time - times[at]);
}"""


def until_shown(page, selector, action):
    start = time.perf_counter()
    action()
    page.wait_for_selector(selector)
    page.evaluate("new Promise(requestAnimationFrame)")
    return time.perf_counter() - start


def measure(browser, file):
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    address = f"{file.as_uri()}#sort=-instructions"
    opening = until_shown(
        page, ".window > *:visible", lambda: page.goto(address, wait_until="commit")
    )
    kernel = until_shown(page, "#panes .row", lambda: page.keyboard.press("Enter"))
    frames = [statistics.median(page.evaluate(SCROLL, rows)) for rows in (3, 10)]
    page.close()
    return opening, kernel, *frames


@click.command(help=__doc__)
@click.argument("roots", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--copies", default=1, help="Put each unit in the page so many times.")
@click.option("--runs", default=5)
def main(roots, copies, runs):
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        file, start = Path(folder, "page.html"), time.perf_counter()
        found = [dumps.read(each) for root in roots for each in dumps.folders_in(root)]
        units = list(kernels.study(found, sass.find_tools())) * copies
        file.write_text(render(units), "utf-8")
        count = sum(len(each.kernels) for each in units)
        print(
            f"{count} kernels of {len(units)} units, written in {time.perf_counter() - start:.0f} s"
        )
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        results = [measure(browser, file) for _ in range(runs)]
        opening, kernel, slow, fast = map(statistics.median, zip(*results, strict=True))
        print(f"{file.stat().st_size / 1e6:.1f} MB; medians of {runs} runs:")
        print(f"opens in {opening:.2f} s, and its longest kernel in {kernel:.2f} s more")
        print(f"a frame of scrolling takes {slow:.0f} ms for 3 rows, and {fast:.0f} ms for 10")


if __name__ == "__main__":
    main()

"""The page of `nvshim view`, in a real browser."""

import json
import shutil

import pytest

from nvshim.compiler.result import CUBIN, MESSAGES, Result

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
OFFLINE = ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture(scope="module")
def address(story, root, run, cuda_tool):
    cuda_tool("nvdisasm")
    rows = "rows(float const*, float*, int)"
    place = {"file": str(story.source), "flops": 1, "bytes": {"global": 4}}
    counts = {"inlining": 9000, "vectors": 32}
    lines = [{**place, "line": story.line[at], "executions": n} for at, n in counts.items()]
    thread = {"time": 1, "device": 0, "block": [0, 0, 0], "thread": [7, 0, 0]}
    made = {"file": str(story.source), "line": story.line["callee"], "kind": "<b>NaN", "events": 3}
    report = {
        "version": 1,
        "count": [{"kernel": rows, "lines": lines}],
        "fpcheck": [{"kernel": "apart(float)", **made, **thread}],
    }
    (story.folder / "report.json").write_text(json.dumps(report))
    paths = story.dump, root / "fixtures/formats/dump-1", "report.json"
    run(root / "bin/nvshim", "view", *paths, "-o", "page.html", cwd=story.folder)
    return (story.folder / "page.html").as_uri()


@pytest.fixture
def page(browser, address):
    page, faults = browser.new_page(viewport={"width": 1400, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
    page.goto(address)
    expect(page.locator(".window .entry")).to_have_count(3)
    yield page
    page.close()
    assert faults == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def choose(page, mark):
    """Opens the kernel `rows`, and clicks on the source line with this comment."""
    page.locator(".window .entry", has_text="rows").click()
    page.locator(".source .row", has_text=f"// {mark}").locator(".gutter").click()


def test_kernels_are_searched_sorted_and_opened_by_key(page):
    names = page.locator(".window .entry > :first-child")
    page.get_by_role("button", name="shared").click()
    expect(names).to_have_text(["copied", "rows", "row_sums"])
    press(page, "/", "r", "o", "w")
    expect(names).to_have_text(["rows", "row_sums"])
    press(page, "ArrowDown", "j", "Enter")
    expect(page.locator("#title")).to_contain_text("row_sums")
    press(page, ",")
    expect(page.locator("#title")).to_contain_text("rows(")
    press(page, "Escape")
    expect(names).to_have_text(["rows", "row_sums"])
    page.go_back()
    expect(page.locator("#title")).to_contain_text("rows(")


def test_a_source_line_leads_to_its_sass_its_transform_and_nvccs_code(page):
    choose(page, "vectors")
    panes = page.locator(".pane")
    for at, text in enumerate(("load <4 x", "ld.global.v", "LDG.E.128"), 1):
        panes.nth(at).locator(".list").focus()
        press(page, "/")
        page.keyboard.insert_text(text)
        expect(panes.nth(at).locator(".marked", has_text=text).first).to_be_in_viewport()
    sheet = page.locator("#sheet")
    expect(sheet).to_contain_text("vectorize 8 loads become 2")
    expect(sheet.locator("tr", has_text="LDG.E.128").locator("td")).to_have_text(
        ["LDG.E.128", "2", "0"]
    )
    sheet.get_by_role("button", name="IR after vectorize").click()
    expect(page.locator(".added.marked", has_text="load <4 x").first).to_be_visible()
    sheet.get_by_role("button", name="show the diff").click()
    expect(page.locator(".added.marked", has_text="LDG.E.128").first).to_be_visible()
    expect(page.get_by_label("Compared with")).to_have_value("reference.sass")


def test_a_row_of_sass_leads_back_and_the_fragment_restores_it(page, story):
    choose(page, "loop")
    press(page, "l", "l", "l", "/")
    page.keyboard.insert_text("17.5")
    expect(page.locator(".source .marked")).to_contain_text("// callee")
    expect(page.locator(".pane").nth(2).locator(".exact")).to_contain_text("mul.f32")
    expect(page.locator(".pane").nth(1).locator(".marked", has_text="fmul")).to_be_in_viewport()
    press(page, "Escape", "d", "t")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.reload()
    expect(page.locator(".diff .half.marked", has_text="17.5")).to_have_count(2)
    expect(page.get_by_role("tab", selected=True)).to_have_text(f"Line {story.line['callee']}")
    expect(page.locator("body")).to_have_css("background-color", light)
    press(page, "t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert light != "rgb(255, 255, 255)"


def test_the_graph_shows_the_loop(page):
    choose(page, "inlining")
    press(page, "5")
    expect(page.locator(".edge.back")).to_have_count(1)
    expect(page.locator(".block.in-loop.marked")).to_contain_text("lines 15-16")
    page.locator(".block").first.click()
    expect(page.locator(".row.exact").first).to_contain_text("/*0000*/")


def test_results_are_heat_and_tables_and_all_text_stays_text(page):
    choose(page, "inlining")
    expect(page.locator(".amount.hot")).to_have_text(["9K", "32"])
    expect(page.locator("#sheet")).to_contain_text("count executions 9,000")
    page.get_by_role("tab", name="fpcheck").click()
    page.locator("#sheet tr", has_text="<b>NaN").click()
    expect(page.locator(".source .marked .hot")).to_have_text("3")
    press(page, "h")
    page.locator(".source .list").press("Home")
    expect(page.locator(".source .row").first).to_contain_text("</script><img src=x onerror=")
    assert page.title() == "a<i>story.cu, sums.cu - nvshim"
    assert page.locator("img, i, #sheet b").count() == 0
    assert page.locator(".source .t2", has_text="__global__").count() > 0


def test_a_dump_of_the_first_release_shows_what_it_has(page, address):
    page.goto(f"{address}#kernel=sums-fc5c5bef/sm_90/_Z8row_sumsPKfPfi&panes=a~b&line=x:1&tab=y")
    expect(page.locator("#facts")).to_contain_text("no source lines")
    page.locator(".row", has_text="LDG").click()
    expect(page.locator(".pane").nth(2).locator(".exact")).to_contain_text("ld.global")
    press(page, "2")
    expect(page.locator(".diff .removed").first).to_be_visible()


def test_a_result_shows_in_a_notebooks_frame(browser, root):
    (folder,) = (root / "fixtures/formats/dump-1").glob("*/sm_90")
    files = {each.name: each.read_bytes() for each in folder.iterdir()}
    result = Result({**files, CUBIN: b"", MESSAGES: b"", "reference.ptx": b""}, [], folder)
    page = browser.new_page()
    page.set_content(result._repr_html_())
    frame = page.frame_locator("iframe")
    frame.get_by_role("button", name="Control flow").click()
    expect(frame.locator(".block.in-loop")).to_have_count(1)
    page.close()

"""The manual's links lead somewhere, and it names every command."""

import re

from nvshim.cli import COMMANDS


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_page_and_a_heading(root):
    broken = []
    for page in (*root.glob("*.md"), *root.glob("docs/*.md")):
        for link in re.findall(r"\]\((?!http)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []


def test_the_readme_leads_to_every_page(root):
    readme = (root / "README.md").read_text()
    assert [each.name for each in root.glob("docs/*.md") if f"docs/{each.name}" not in readme] == []


def test_every_command_is_listed(root):
    table = (root / "docs/settings.md").read_text().partition("## Commands")[2]
    assert [name for name in COMMANDS if f"`{name} " not in table] == []

import re

import pytest

from tests.docs.tables import DEFAULTS, DOCS, LIMITS, generated

README = DOCS.parent / "README.md"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", [*LIMITS, *DEFAULTS])
def test_the_tables_have_the_codes_figures(page):
    assert (DOCS / page).read_text() == generated(page), "Run `python -m tests.docs.tables`."


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in (README, *DOCS.rglob("*.md"))
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in DOCS.glob("*.md")} - {target for target, _ in links(README)} == set()

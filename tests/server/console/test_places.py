"""An address leads to its page in any tab, and the reader finds a page as they left it."""

import pytest
from playwright.sync_api import expect

from tests.server.console.driving import arrive, button, link, sign_in

pytestmark = pytest.mark.browser


@pytest.fixture
def two(served):
    """An operator of two scopes, and the other scope."""
    first = served.caller("operator")
    other = served.installation.client.scope(f"{first.scope}-other")
    other.remember("Elsewhere", kind="task")
    return served.caller("operator", first.scope, [first.scope, f"{first.scope}-other"]), other


def stored_by_the_browser(page):
    return page.evaluate("JSON.stringify([location.href, document.title, history.state, sessionStorage])")


def test_every_address_opens_its_page_in_a_new_tab_and_holds_no_content(page, two):
    api, _ = two
    said = api.memory.remember("Drinks tea", kind="episodic", session="breakfast", detect=False)
    api.memory.forget(api.memory.remember("Drank coffee", kind="task"))
    api.memory.forget(api.memory.remember("No peanuts", kind="constraint", detect=False))
    api.memory.reject(api.memory.proposals()[0], by="mira")
    held = api.memory.retract(api.memory.remember("Oops", kind="task"), undo_window="1h", ref="T-7")
    pages = {
        f"memory/{said.id}": "Drinks tea",
        f"conversation/{said.id}": "breakfast",
        f"retraction/{held.id}": "T-7",
        f"memories/{api.memory.id}/warm": "No memory is warm.",
        f"conversations/{api.memory.id}": "breakfast",
        f"forgotten/{api.memory.id}": "Drank coffee",
        f"review/{api.memory.id}/rejected": "Rejected by mira",
        f"retractions/{api.memory.id}": "T-7",
    }

    for path, text in pages.items():
        page.goto("/healthz")
        page.evaluate("sessionStorage.clear()")
        sign_in(page, api, path)

        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator(".scope bdi")).to_have_text(api.scope)
        assert page.url.endswith(path)
        assert [
            each for each in (api.scope, "breakfast", "Drinks") if each in stored_by_the_browser(page)
        ] == []


def test_going_back_returns_to_the_scope_that_the_page_was_about(page, two):
    api, _ = two
    api.memory.remember("Drinks tea", kind="task")
    sign_in(page, api)
    button(page, api.scope).click()
    expect(page.get_by_text("Drinks tea")).to_be_visible()
    page.locator("a.scope").click()
    button(page, f"{api.scope}-other").click()
    expect(page.get_by_text("Elsewhere")).to_be_visible()

    page.evaluate("history.go(-2)")

    expect(page.get_by_text("Drinks tea")).to_be_visible()
    expect(page.locator(".scope bdi")).to_have_text(api.scope)


def test_an_address_that_is_cut_short_or_closed_to_the_token_says_so(page, served, api):
    theirs = served.caller("agent").memory.remember("Their secret", kind="task")
    sign_in(page, api, f"memory/{theirs.id}")
    expect(page.get_by_role("alert")).to_contain_text("This token opens no such scope or memory")

    page.goto(f"/#/memory/{theirs.id[:-3]}")
    expect(page.get_by_role("alert")).to_contain_text("cut short")


def test_a_long_list_and_a_search_are_as_they_were_left(page, api):
    notes = api.memory.remember_many({"text": f"note {n}", "kind": "task"} for n in range(160))
    rows = page.locator("a.row")
    sign_in(page, api)
    for count in (100, 150):
        button(page, "Show more").click()
        expect(rows).to_have_count(count)
    rows.nth(120).scroll_into_view_if_needed()
    where = rows.nth(120).bounding_box()

    rows.nth(120).click()
    arrive(page, "Memory")
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(rows).to_have_count(150)
    expect(rows.nth(120)).to_be_focused()
    assert rows.nth(120).bounding_box() == where

    page.get_by_label("Search").fill("note 77")
    page.get_by_label("Whole topic").check()
    expect(page.get_by_text("Candidates for the topic")).to_be_visible()
    page.get_by_text("note 77", exact=True).click()
    api.memory.retract(notes[77])
    arrive(page, "Memory")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("note 77")
    expect(page.get_by_label("Whole topic")).to_be_checked()
    expect(page.get_by_text("note 77", exact=True)).to_have_count(0)
    assert "note" not in stored_by_the_browser(page)

    page.go_forward()
    arrive(page, "Memory")
    button(page, "Sign out").click()
    page.go_back()
    page.get_by_label("Token").fill(api.token)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Search")).to_have_value("")


def test_a_note_outlasts_another_decision_and_a_look_at_the_memory(page, api):
    for text in ("No peanuts", "No calls after six"):
        api.memory.forget(api.memory.remember(text, kind="constraint", detect=False))
    cards = page.locator(".proposal")
    sign_in(page, api, "review")

    cards.last.get_by_label("Note").fill("Asked Mira")
    button(cards.first, "Reject").click()
    expect(cards).to_have_count(1)
    expect(cards.get_by_label("Note")).to_have_value("Asked Mira")
    cards.get_by_text("No calls after six").click()
    arrive(page, "Memory")
    link(page, "Review").click()
    button(cards, "Approve").click()

    expect(page.get_by_text("Nothing waits for a decision.")).to_be_visible()
    notes = [api("proposals", state=state)["items"][0]["note"] for state in ("rejected", "approved")]
    assert notes == [None, "Asked Mira"]

"""A conversation, with the facts drawn from each turn and what replaced them."""

import pytest
from playwright.sync_api import expect

from tests.server.console.driving import arrive, button, link, sign_in

pytestmark = pytest.mark.browser


def turns(memory, texts, session="monday"):
    said = {"kind": "episodic", "session": session, "detect": False}
    return memory.remember_many({"text": text, **said} for text in texts)


def test_an_observed_turn_leads_to_its_fact_and_to_the_turn_that_replaced_it(page, api):
    leeds = [{"role": "user", "content": "I live in Leeds"}, {"role": "assistant", "content": "Lovely."}]
    api.memory.observe(leeds, session="monday")
    api.memory.settle()
    (moved,) = api.memory.observe([{"role": "user", "content": "I moved to Ghent"}], session="friday")
    api.memory.settle()
    rows = page.locator(".turn")
    sign_in(page, api)

    link(page, "Conversations").click()
    expect(page.locator(".rows b")).to_have_text(["friday", "monday"])
    page.get_by_text("monday").click()
    expect(rows.locator(".speech")).to_have_text(["I live in Leeds", "Lovely."])
    expect(rows.first.locator(".said")).to_contain_text("outdated")
    expect(page.locator(".fact .content")).to_have_text(["User's home: Leeds", "User's home: Ghent"])

    page.get_by_role("link", name="Said on").click()
    expect(page.get_by_role("heading", name="friday")).to_be_visible()
    link(page, "User's home: Ghent").click()
    link(page, "Show in the conversation").click()
    expect(page.locator(".turn[aria-current] .speech")).to_have_text(moved.text)

    api.memory.retract(moved, undo_window="1h")
    page.reload()
    expect(rows).to_contain_text("A turn that is hidden by a retraction")
    assert "Ghent" not in page.content() and "friday" not in page.content()


def test_a_long_conversation_opens_at_its_turn_and_keeps_its_place(page, api):
    long = "\n".join(f"line {n}" for n in range(30))
    said = turns(api.memory, [long if n == 61 else f"turn {n}" for n in range(120)])
    speeches = page.locator(".speech")
    sign_in(page, api, f"conversation/{said[60].id}")
    expect(page.get_by_text("turn 60", exact=True)).to_be_in_viewport()

    button(page, "Show earlier").click()
    expect(speeches.first).to_have_text("turn 5")
    button(page, "Show later").click()
    expect(speeches).to_have_count(115)
    expect(page.get_by_text("line 29")).to_have_count(0)
    page.get_by_role("button", name="Show all").click()
    link(page.locator(".turn").last, "Details").click()
    arrive(page, "Memory")
    page.go_back()

    expect(speeches).to_have_text([each.text for each in said[5:]])
    expect(speeches.last).to_be_in_viewport()


def test_a_conversation_is_retracted_and_the_others_stay(page, api):
    (monday, _), (friday,) = turns(api.memory, ["one", "two"]), turns(api.memory, ["three"], "friday")
    sign_in(page, api, f"conversation/{monday.id}")

    button(page, "Retract this conversation…").click()
    expect(page.get_by_label("What will go").locator(".content")).to_have_text(["one", "two"])
    button(page, "Retract").click()

    arrive(page, "Retraction")
    assert [each.id for each in api.memory.list()] == [friday.id]


def test_a_messy_conversation_fits_a_phone(page, api):
    said = api.memory.remember("x" * 500, kind="episodic", session="s" * 200, speaker="n" * 100, detect=False)
    for letter in "yz":
        api.memory.remember(letter * 300, key="k" * 200, sources=said, detect=False)
    page.set_viewport_size({"width": 340, "height": 700})
    sign_in(page, api)

    for path in ("conversations", f"conversation/{said.id}", f"memory/{said.id}"):
        page.goto(f"/#/{path}")
        arrive(page, path.split("/")[0].capitalize())
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, path

"""What each page shows, and what can be done on it."""

import json
import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from ebbtide.core.ops import tokens
from tests.server.console.driving import MARKUP, arrive, button, link, sign_in

pytestmark = pytest.mark.browser


def tab_to(page, target):
    target.wait_for()
    for _ in range(30):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError("Tab never reached it")


def test_a_token_signs_in_survives_a_reload_and_stops_working_when_revoked(page, api, shared):
    api.memory.remember("Drinks tea", kind="episodic")
    page.goto("/")
    page.get_by_label("Token").fill("ebt_wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("That token is unknown, expired or revoked.")

    sign_in(page, api)
    page.reload()
    expect(page.get_by_text("Drinks tea")).to_be_visible()
    assert page.context.cookies() == [] and page.evaluate("localStorage.length") == 0

    tokens.revoke(shared.rt, api.name)
    page.get_by_role("link", name="Forgotten").click()
    expect(button(page, "Sign in")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_markup_stays_text_on_every_page(page, served):
    api = served.caller("operator", scope=f"{MARKUP} scope")
    everywhere = {"key": MARKUP, "session": MARKUP, "metadata": {MARKUP: MARKUP}, "detect": False}
    rule = api.memory.remember(MARKUP, kind="constraint", **everywhere)
    api.memory.update(rule, metadata={MARKUP: 1})
    api.memory.forget(api.memory.remember(f"{MARKUP} too", kind="task", sources=rule))
    turn = api.memory.remember(MARKUP, kind="episodic", session=MARKUP, speaker=MARKUP, detect=False)
    api.memory.remember(f"{MARKUP} fact", sources=turn, detect=False)
    sign_in(page, api)

    lists = ("memories", "scopes", "forgotten", "review", "conversations")
    for path in (*lists, f"conversation/{turn.id}", f"memory/{rule.id}"):
        page.goto(f"/#/{path}")
        arrive(page, path.split("/")[0].capitalize())
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, body script, u").count() == 0
    button(page, "Retract…").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)

    assert page.locator("dialog img").count() == 0 and page.evaluate("window.ran") is None
    assert page.evaluate("() => { try { document.body.innerHTML = '' } catch { return 'refused' } }")


def test_memories_are_paged_by_tier_and_searched(page, api):
    api.memory.set_policy(hot_cap=55)
    api.memory.remember_many({"text": f"note {n}", "kind": "task"} for n in range(60))
    api.memory.forget(api.memory.remember("The cat is called Miso", kind="task"))
    api.memory.maintain()
    counts, rows = api("count"), page.locator(".rows > li")
    sign_in(page, api)

    expect(rows).to_have_count(50)
    button(page, "Show more").click()
    expect(rows).to_have_count(counts["hot"])
    page.get_by_role("link", name=f"Warm {counts['warm']}").click()
    expect(rows).to_have_count(counts["warm"])

    page.keyboard.press("/")
    page.keyboard.type("cat\n")
    expect(rows.first).to_contain_text("The cat is called Miso")
    expect(rows.first).to_contain_text("forgotten")
    page.get_by_label("Whole topic").check()
    expect(rows.first).to_contain_text("Matches the topic")


def test_the_lineage_is_drawn_from_left_to_right_and_can_be_followed(page, api):
    first = api.memory.remember("first", kind="task")
    second = api.memory.remember("second", kind="task", sources=first)
    api.memory.close(api.memory.remember("third", kind="task", sources=[first, second]))
    sign_in(page, api, f"memory/{second.id}")

    expect(page.locator(".node .content")).to_have_text(["first", "second", "third"])
    boxes = [node.bounding_box() for node in page.locator(".node").all()]
    assert all(one["x"] + one["width"] < other["x"] for one, other in pairwise(boxes))

    page.locator(".node").last.click()
    expect(page.get_by_role("heading", name="third")).to_be_visible()
    expect(page.locator(".timeline").first).to_contain_text("Closed: on request")


def test_restoring_and_deciding_need_no_mouse(page, served):
    reviewer = served.caller("reviewer")
    note = reviewer.memory.forget(reviewer.memory.remember("Drinks tea", kind="task"))
    reviewer.memory.forget(reviewer.memory.remember("No peanuts", kind="constraint", detect=False))
    sign_in(page, reviewer)

    for role, name in [
        ("link", "Forgotten"),
        ("button", "Restore"),
        ("link", "Review"),
        ("button", "Reject"),
    ]:
        tab_to(page, page.get_by_role(role, name=name, exact=True))
        page.keyboard.press("Enter")
        if name == "Restore":
            expect(page.get_by_text("Nothing in this scope has been forgotten.")).to_be_visible()

    expect(page.get_by_text("Nothing waits for a decision.")).to_be_visible()
    assert reviewer.memory.get(note).deleted_at is None
    page.get_by_role("link", name="Rejected").click()
    expect(page.locator("main")).to_contain_text(f"Rejected by {reviewer.name}")


def test_a_retraction_is_previewed_undone_and_followed_to_its_receipt(page, api, client):
    said = api.memory.remember("I hate stable work", kind="episodic")
    derived = api.memory.remember("Values autonomy", kind="task", sources=said)
    sign_in(page, api, f"memory/{said.id}")

    button(page, "Retract…").click()
    expect(page.get_by_label("What will go").locator(".content")).to_have_text([said.text, derived.text])
    assert api.memory.get(derived).text == derived.text
    page.get_by_label("Undo window").select_option("1h")
    button(page, "Retract").click()
    expect(page.get_by_text("Erasure begins at")).to_be_visible()
    assert list(api.memory.list()) == []
    button(page, "Undo").click()
    expect(page.get_by_text("It was undone.")).to_be_visible()

    page.goto(f"/#/memory/{said.id}")
    button(page, "Retract…").click()
    page.get_by_label("Undo window").select_option("0s")
    button(page, "Retract").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the receipt").click()

    retraction = client.retraction(page.url.split("/")[-1])
    assert json.loads(download.value.path().read_text()) == retraction.receipt.model_dump(mode="json")
    expect(page.get_by_role("link", name="Open in Temporal")).to_have_attribute("href", retraction.url)
    expect(button(page, "Undo")).to_have_count(0)


def test_retracting_a_whole_scope_asks_for_its_name_and_then_drops_it(page, api):
    api.memory.remember("Drinks tea", kind="episodic")
    sign_in(page, api)
    button(page, "Retract the whole scope…").click()
    page.get_by_label("Undo window").select_option("0s")

    page.get_by_label("Type the scope's name").fill("another")
    button(page, "Retract").click()
    expect(page.get_by_role("alert")).to_have_text("That is not this scope's name.")
    assert len(list(api.memory.list())) == 1

    page.get_by_label("Type the scope's name").fill(api.scope)
    button(page, "Retract").click()
    expect(page.get_by_text("Erased, and verified in every store.")).to_be_visible()
    assert api.scope not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")


def test_an_agent_is_offered_just_what_its_role_allows(page, served):
    agent = served.caller("agent")
    note = agent.memory.remember("Drinks tea", kind="task")
    sign_in(page, agent, f"memory/{note.id}")

    expect(page.locator("main button")).to_have_text(["Confirm", "No longer true", "Forget"])
    expect(page.get_by_label("Pages").get_by_role("link")).to_have_text(
        ["Memories", "Conversations", "Review"]
    )


def test_it_follows_the_colour_scheme_and_fits_a_phone(page, api):
    note = api.memory.remember("x" * 500, kind="task", metadata={"a": "y" * 500})
    page.set_viewport_size({"width": 380, "height": 700})
    sign_in(page, api, f"memory/{note.id}")
    arrive(page, "Memory")

    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        return page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")

    assert brightness("light") > 200 and brightness("dark") < 50
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_all_that_holds_a_string_is_previewed_and_retracted(page, api):
    texts = ["My key is sk_test_4eC39", "Noted: SK_TEST_4EC39", "Drinks tea"]
    *_, other = api.memory.remember_many({"text": text, "kind": "task"} for text in texts)
    sign_in(page, api)
    button(page, "Retract what matches…").click()

    page.get_by_label("Containing").fill("sk_live")
    button(page, "Preview").click()
    expect(page.get_by_role("alert")).to_have_text("Nothing matches.")
    page.get_by_label("Containing").fill("sk_test_4eC39")
    button(page, "Preview").click()
    expect(page.get_by_label("What will go").locator(".content")).to_have_text(texts[:2])
    page.get_by_label("Undo window").select_option("0s")
    button(page, "Retract").click()

    expect(page.get_by_text("Erased, and verified in every store.")).to_be_visible()
    assert [each.id for each in api.memory.list()] == [other.id]
    assert (
        "4ec39" not in (page.url + page.content() + page.evaluate("JSON.stringify(sessionStorage)")).lower()
    )


def test_a_retraction_counts_each_thing_once_from_its_preview_to_its_receipt(page, api):
    said = api.memory.remember("I hate stable work", kind="task")
    api.memory.remember_many({"text": f"conclusion {n}", "kind": "task", "sources": said} for n in range(3))
    api.memory.cache.set("answer", "a reply", sources=[said])
    tally = "1 memory, 3 derived memories and 1 cache entry"
    sign_in(page, api)

    button(page, "Retract the whole scope…").click()
    expect(page.get_by_role("dialog")).to_contain_text("4 memories and 1 cache entry will be hidden")
    expect(page.get_by_label("What will go").get_by_role("listitem")).to_have_count(4)
    page.goto(f"/#/memory/{said.id}")
    button(page, "Retract…").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{tally} will be hidden")
    expect(page.get_by_label("What will go").get_by_role("listitem")).to_have_count(4)
    page.get_by_label("Undo window").select_option("0s")
    button(page, "Retract").click()

    expect(page.locator("dt:text-is('Erased') + dd")).to_have_text("4 memories and 1 cache entry")
    expect(page.locator(".heading")).to_contain_text(tally)
    link(page, "Retractions").click()
    expect(page.locator(".rows > li")).to_contain_text(tally)


def test_a_card_and_a_timeline_name_memories_by_their_texts_as_links(page, api):
    texts = ["Sails on Sundays", "Owns a dinghy", "Gets seasick"]
    *kept, gone = api.memory.remember_many({"text": text, "kind": "task"} for text in texts)
    mixed = api.memory.remember("Likes the sea", kind="task", sources=[*kept, gone])
    api.memory.retract(gone).wait()
    sign_in(page, api, "review")

    sources = page.locator(".proposal .details").get_by_role("link")
    expect(sources).to_have_text(texts[:2])
    expect(page.get_by_label("Note")).to_have_count(0)
    sources.last.click()
    expect(page.get_by_role("heading", name=texts[1])).to_be_visible()

    page.goto(f"/#/memory/{mixed.id}")
    written = page.locator(".timeline > li").first
    expect(written.get_by_role("link")).to_have_text([*texts[:2], "A memory that is erased"])


def test_a_timeline_shows_a_retraction_and_its_undoing_with_their_dates(page, api):
    said = api.memory.remember("I hate stable work", kind="task")
    derived = api.memory.remember("Values autonomy", kind="task", sources=said)
    retraction = api.memory.retract(said, undo_window="1h", reason="secret")
    steps = page.locator(".timeline > li")
    sign_in(page, api, f"memory/{said.id}")
    expect(steps.locator("b")).to_have_text(["Written", "Hidden"])

    steps.last.get_by_role("link").click()
    button(page, "Undo").click()
    expect(page.get_by_text("It was undone.")).to_be_visible()

    for each in (said, derived):
        page.goto(f"/#/memory/{each.id}")
        expect(page.get_by_role("heading", name=each.text)).to_be_visible()
        expect(steps).to_contain_text(["Written", "Hidden: retracted as a secret", "Brought back"])
        expect(steps.locator("time")).to_have_text([re.compile(r"20\d\d, \d+:\d\d")] * 3)
        expect(steps.last.get_by_role("link")).to_have_attribute("href", f"#/retraction/{retraction.id}")

"""The demo's story, with a fault in every service or in a worker as its retraction begins."""

import re
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from ebbtide.cli.demo import story
from tests.production.faults import SERVICES, suffering

pytestmark = pytest.mark.production


@pytest.mark.parametrize("fault", ["cut", "refusing", "slowed", "restart"])
def test_the_demos_story(site, services, fault, monkeypatch, capsys):
    # Postgres is only ever slowed, since the story would stop at an error.
    victims = [name for name in SERVICES if fault == "slowed" or name != "postgres"]
    memory, faults, chapter = site.client.scope(f"story:{fault}"), ExitStack(), story._chapter
    mending = threading.Timer(1, faults.close)

    def begin_chapter(title, lead=""):
        chapter(title, lead)
        if title.startswith("5."):
            if fault == "restart":
                faults.callback(site.restart_a_worker)
                mending.interval = 0
            else:
                faults.enter_context(suffering(services, fault, *victims))
            mending.start()

    monkeypatch.setattr(story, "_chapter", begin_chapter)
    story.tell(SimpleNamespace(scope=lambda _: memory))
    mending.join()

    told = capsys.readouterr().out
    assert re.search(r"closed +detector", told)
    assert all(re.search(rf"{action} +\d", told) for action in ("summarized", "demoted", "deleted"))
    assert "None: a miss" in told and re.search(r"Untouched: (\d+) of \1 ", told)
    assert not re.search("stable work|autonomy|routine|bank", " ".join(each.text for each in memory.list()))

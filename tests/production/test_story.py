"""The demo's story, with a fault in every service or in a worker as its retraction begins."""

import re
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from ebbtide.cli.demo import story
from ebbtide.core.extension_calls import on_a_thread
from tests.production.faults import SERVICES, suffering

pytestmark = pytest.mark.production

_LASTS_S = 1


@pytest.mark.parametrize("fault", ["cut", "refusing", "slowed", "restart"])
def test_the_demos_story(site, services, fault, monkeypatch, capsys):
    # Postgres is only ever slowed, since the story would stop at an error.
    victims = [name for name in SERVICES if fault == "slowed" or name != "postgres"]
    faults, chapter, mending = ExitStack(), story._chapter, []

    def mend():
        time.sleep(_LASTS_S)
        faults.close()

    def begin_chapter(title, lead=""):
        chapter(title, lead)
        if title.startswith("5.") and fault == "restart":
            mending.append(on_a_thread(site.restart_a_worker))
        elif title.startswith("5."):
            faults.enter_context(suffering(services, fault, *victims))
            mending.append(on_a_thread(mend))

    monkeypatch.setattr(story, "_chapter", begin_chapter)
    story.tell(SimpleNamespace(scope=lambda name: site.client.scope(f"{fault}:{name}")))
    mending[0].result()

    told, left = capsys.readouterr().out, site.client.scope(f"{fault}:user:42").list()
    assert re.search(r"instructions\.\n- .*Lisbon", told) and re.search(r"near the canal\n.*outdated", told)
    assert all(re.search(rf"{action} +\d", told) for action in ("summarized", "demoted", "deleted"))
    assert "None: a miss" in told and re.search(r"Untouched: (\d+) of \1 ", told)
    assert not re.search("stable work|autonomy|routine|bank", " ".join(each.text for each in left))

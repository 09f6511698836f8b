import re

from ebbtide.cli.demo import stage, story


def test_the_demo_shows_each_thing_that_it_claims(servers, tmp_path, capsys):
    with stage.staged(tmp_path, servers) as client:
        client.scope("left-over").remember("From the run before", detect=False)
    with stage.staged(tmp_path, servers) as client:
        story.tell(client)
        assert list(client.scopes()) == ["user:42", "user:7"]
        left = [each.text for each in client.scope("user:42").list()]
    told = capsys.readouterr().out

    assert re.search(r"closed +detector", told)
    assert re.search(r"instructions.\n- \[.*user\] .*Lisbon(.*\n){1,2}- \[.*outdated\] .*Leeds", told)
    assert all(re.search(rf"{action} +\d", told) for action in ("summarized", "demoted", "deleted"))
    before, after = re.search(r"before, has savings.*\n.*confidence ([\d.]+) to ([\d.]+)", told).groups()
    assert float(after) < float(before)
    assert "None: a miss" in told and re.search(r"Untouched: (\d+) of \1 ", told)
    assert not re.search("stable work|autonomy|routine|bank", " ".join(left) + told.split("Written again")[1])
    assert servers["temporal_ui_url"] in told

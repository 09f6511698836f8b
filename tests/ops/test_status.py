import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

import ebbtide
from ebbtide.client.status import examine
from ebbtide.core.index import outbox, spaces
from tests.support.installation import WAIT_S, eventually

pytestmark = pytest.mark.slow

MARK = "okapi-mark"


def test_a_write_that_keeps_failing_is_set_aside_alone_and_can_be_requeued(install, monkeypatch):
    site = install()
    memory = site.scope()
    embed = site.rt.embedder(_spaces(site)[0]).embed

    def picky(_, texts):
        if MARK in texts:
            raise ValueError(MARK)
        return embed(texts)

    with monkeypatch.context() as patch:
        patch.setattr(type(embed.__self__), "embed", picky)
        patch.setattr(outbox, "MAX_ATTEMPTS", 1)
        memory.remember_many({"text": text, "kind": "episodic"} for text in ("One", MARK, "Three"))
        site.start_worker()
        memory.settle(WAIT_S)

    found = examine(site.settings)
    assert (found.healthy, found.work.outbox.error_codes) == (False, ["unexpected-ValueError"])
    assert site.rt.vectors.count(_spaces(site)[0].collection) == 2

    with site.rt.db.connect() as sql:
        assert outbox.retry_set_aside(sql) == 1
    memory.settle(WAIT_S)
    assert examine(site.settings).problems == []


def test_status_names_drift_a_failed_retraction_and_a_missing_worker(install):
    class Broken:
        name = "broken"

        def evict(self, scope, ids):
            raise KeyError(MARK)

        def restore(self, scope, memories):
            pass

    site = install()
    assert [problem.partition(":")[0] for problem in examine(site.settings).problems] == ["worker"]
    site.start_worker(ebbtide.Extensions(sinks=[Broken()]))
    memory = site.scope()
    lost, taken = memory.remember_many({"text": text, "kind": "episodic"} for text in ("Lost", "Taken"))
    memory.settle(WAIT_S)
    retraction = memory.retract(taken)
    with suppress(ebbtide.WorkFailed):
        retraction.wait(WAIT_S)
    site.rt.vectors.delete(_spaces(site)[0].collection, [lost.id])

    found = examine(site.settings)

    assert [(each.id, each.error_code) for each in found.work.stuck_retractions] == [
        (retraction.id, "unexpected-KeyError")
    ]
    assert (found.index_drift, len(found.problems)) == (1, 2)


def test_a_worker_process_reports_ready_exports_metrics_logs_json_and_drains(install):
    site = install()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {"EBBTIDE_HEALTH_ADDRESS": address, "EBBTIDE_LOG_FORMAT": "json", "EBBTIDE_LOG_LEVEL": "debug"}

    def ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{address}/readyz", trust_env=False).status_code == 200

    command = [sys.executable, "-m", "ebbtide", "worker"]
    with subprocess.Popen(
        command, env=site.environment() | settings, stderr=subprocess.PIPE, text=True
    ) as worker:
        try:
            eventually(ready)
            memory = site.client.scope(MARK)
            memory.retract(memory.remember(MARK, kind="episodic")).wait(WAIT_S)
            metrics = httpx.get(f"http://{address}/metrics", trust_env=False).text
        finally:
            worker.send_signal(signal.SIGTERM)
            log = worker.communicate(timeout=WAIT_S)[1]
            site.temporal(_delete_schedules(site.settings.task_queue))

    assert worker.returncode == 0
    assert 'ebbtide_activity_attempts_total{activity="erase",code="ok"} 1.0' in metrics
    alerts = (Path(__file__).parents[2] / "infra" / "alerts.yaml").read_text()
    assert [name for name in re.findall(r"ebbtide_\w+", alerts) if name not in metrics] == []
    assert any("-retract-" in json.loads(line).get("workflow_id", "") for line in log.splitlines())
    assert MARK not in metrics + log


def _spaces(site):
    with site.rt.db.connect() as sql:
        return spaces.in_use(sql)


def _delete_schedules(queue):
    async def delete(client):
        for name in ("sweep", "nightly"):
            await client.get_schedule_handle(f"{queue}-{name}").delete()

    return delete

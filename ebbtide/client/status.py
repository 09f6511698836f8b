"""Asking each service whether it answers, on the local stack or on an operator's own servers."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from ebbtide import connection
from ebbtide.client.dispatcher import Dispatcher
from ebbtide.core.ops import health
from ebbtide.core.runtime import Runtime
from ebbtide.errors import EbbtideError
from ebbtide.local.stack import ServiceStatus, Stack
from ebbtide.settings import Settings


@dataclass(frozen=True)
class Status:
    healthy: bool
    problems: list[str]
    services: dict[str, ServiceStatus]
    work: health.Work | None = None
    index_drift: int | None = None
    temporal_ui: str | None = None


def examine(settings: Settings) -> Status:
    if not connection.is_local(settings):
        return _probe(
            settings, {name: ServiceStatus(True, None, at) for name, at in _addresses(settings).items()}
        )
    services = Stack(settings).status()
    if not any(service.running for service in services.values()):
        return Status(False, ["The local stack is not running. `ebbtide up` starts it."], services)
    return _probe(connection.resolve(), services)


def _probe(settings: Settings, services: dict[str, ServiceStatus]) -> Status:
    problems, work, drift = [], None, None
    with closing(Runtime(settings)) as rt, closing(Dispatcher(settings)) as temporal:
        probes: dict[str, Callable[[], object]] = {
            "postgres": rt.db.require_schema,
            "qdrant": lambda: rt.vectors.ping(),
            "cache": lambda: None if rt.cache is None else rt.cache.ping(),
            "temporal": temporal.count_workers,
            # A local worker's process speaks for it while Temporal cannot.
            "worker": lambda: None if services["worker"].pid else temporal.find_worker().result(),
        }
        for name, service in services.items():
            try:
                if service.running:
                    probes[name]()
                else:
                    problems.append(f"{name} is down. `ebbtide up` starts it.")
            except EbbtideError as error:
                services[name] = replace(service, running=False)
                problems.append(f"{name}: {error}")
        if services["postgres"].running:
            work = health.work(rt)
            problems += work.problems()
            drift = health.index_drift(rt) if services["qdrant"].running else None
    if drift:
        problems.append(
            f"The index is off by {drift} points. The sweep mends it; `ebbtide reindex` does so at once."
        )
    return Status(not problems, problems, services, work, drift, settings.temporal_ui_url)


def _addresses(settings: Settings) -> dict[str, str | None]:
    """Hosts and ports, without credentials."""
    assert settings.postgres_url is not None
    try:
        postgres = conninfo_to_dict(settings.postgres_url.get_secret_value())
    except ProgrammingError:
        postgres = {}
    found: dict[str, str | None] = {"postgres": f"{postgres.get('host', '')}:{postgres.get('port', 5432)}"}
    for name, url in (
        ("qdrant", settings.qdrant_url),
        ("cache", settings.cache_url and settings.cache_url.get_secret_value()),
    ):
        if url:
            found[name] = urlsplit(str(url)).netloc.rpartition("@")[2]
    return found | {"temporal": settings.temporal_url, "worker": None}

"""Start, stop and describe the local stack of one home.

Every client imports this module to find the stack, so what only starting and stopping need is imported late.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ebbtide.errors import ConfigurationError, InvalidInput, Timeout
from ebbtide.local.files import make_folder
from ebbtide.local.home import Home
from ebbtide.local.programs import Programs
from ebbtide.settings import Settings

if TYPE_CHECKING:
    from ebbtide.local.service import Service

SERVICES = ("postgres", "qdrant", "cache", "temporal", "worker")
LOCK_TIMEOUT_S = 3600


@dataclass(frozen=True)
class ServiceStatus:
    running: bool
    pid: int | None
    address: str | None


class Stack:
    def __init__(self, settings: Settings) -> None:
        self._path = settings.home.expanduser().resolve()
        self._programs = Programs(settings.downloads.expanduser())

    def up(
        self, services: Sequence[str] = SERVICES, on_progress: Callable[[str], None] | None = None
    ) -> None:
        """Start whichever of `services` is not running, and return when all of them are ready."""
        if not set(services) <= set(SERVICES):
            raise InvalidInput(f"Unknown service. Choose among {', '.join(SERVICES)}.")
        report = on_progress or (lambda _: None)
        if {"postgres", "cache", "temporal"} & set(services):
            self._programs.install(report)
        with self._locked() as home:
            home.create()
            *stores, worker = self._services(home)
            before = home.connection()
            try:
                _start([store for store in stores if store.name in services], report)
            finally:
                # A worker reads the stores' ports only when it starts.
                outdated = home.connection() != before and worker.daemon.find() is not None
                if outdated:
                    worker.stop()
            if outdated or worker.name in services:
                _start([worker], report)

    def down(self) -> None:
        """Stop every service. The data stays."""
        from concurrent.futures import ThreadPoolExecutor

        if not (self._path / "run").exists():
            return
        with self._locked() as home, ThreadPoolExecutor() as pool:
            *stores, worker = self._services(home)
            worker.stop()  # first, because it needs the stores to drain
            list(pool.map(lambda store: store.stop(), stores))

    def status(self) -> dict[str, ServiceStatus]:
        home = Home(self._path)
        statuses = {}
        for service in self._services(home):
            process = service.daemon.find()
            address = home.address(service.name) if home.ports else None
            statuses[service.name] = ServiceStatus(bool(process), process.pid if process else None, address)
        return statuses

    def connection(self) -> dict[str, str] | None:
        """The settings that reach this stack, or None if it was never brought up."""
        home = Home(self._path)
        return home.connection() if home.ports else None

    def program(self, name: str) -> Path:
        """The path of a program such as `pg_dump` or `temporal`, installed first if need be."""
        self._programs.install(lambda _: None)
        path = self._programs.path(name)
        if not path.is_file():
            raise InvalidInput(f"The local stack has no program named {name}. See {path.parent}.")
        return path

    def _services(self, home: Home) -> "list[Service]":
        from ebbtide.local.postgres import Postgres
        from ebbtide.local.services import Cache, Qdrant, Temporal, Worker

        return [kind(home, self._programs) for kind in (Postgres, Qdrant, Cache, Temporal, Worker)]

    @contextmanager
    def _locked(self) -> Iterator[Home]:
        import filelock

        try:
            make_folder(self._path, 0o700)
            make_folder(self._path / "run", 0o700)
            with filelock.FileLock(self._path / "run" / "lock", timeout=LOCK_TIMEOUT_S):
                yield Home(self._path)
        except filelock.Timeout:
            raise Timeout(
                f"Another `ebbtide up` or `ebbtide down` is still at work in {self._path}."
            ) from None
        except OSError as error:
            raise ConfigurationError(
                f"Cannot run the local stack in {self._path}: {error}. "
                "Set EBBTIDE_HOME to a folder of your own, on a disk with room."
            ) from None


def _start(services: "Sequence[Service]", report: Callable[[str], None]) -> None:
    from concurrent.futures import ThreadPoolExecutor, as_completed

    stopped = [service.name for service in services if service.daemon.find() is None]
    if stopped:
        report(f"Starting {', '.join(stopped)}")
    cancelled = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            waits = {pool.submit(service.ensure_running, cancelled): service.name for service in services}
            for wait in as_completed(waits):
                wait.result()
                if waits[wait] in stopped:
                    report(f"{waits[wait]} is ready")
        finally:
            cancelled.set()

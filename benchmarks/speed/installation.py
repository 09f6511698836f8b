"""One local stack in a folder of its own."""

import asyncio
import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from unittest import mock

import psutil
import psycopg

import ebbtide
from benchmarks.speed.systems import Ebbtide
from ebbtide import connection
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from ebbtide.stores import temporal

_IDLE_WINDOW_S = 0.2
_IDLE_SHARE = 0.15
_IDLE_PATIENCE_S = 120


class Installation:
    def __init__(self, path: Path, **environment: str) -> None:
        self.path, self._environment = path, environment
        self.stack = Stack(Settings.load(home=path))

    def up(self) -> None:
        """Servers that were kept are restarted if the code has changed since, which also migrates."""
        source = sorted(Path(ebbtide.__file__).parent.rglob("*.py"))
        code, noted = hashlib.sha256(b"".join(map(Path.read_bytes, source))).hexdigest(), self.path / "code"
        if noted.exists() and noted.read_text() != code:
            self.stack.down()
        with mock.patch("os.environ", os.environ | self._environment):
            self.stack.up()
        asyncio.run(_pause_schedules(connection.resolve(home=self.path)))
        noted.write_text(code)

    def remove(self) -> None:
        self.stack.down()
        shutil.rmtree(self.path, ignore_errors=True)

    def client(self, **settings: object) -> ebbtide.Client:
        return ebbtide.Client(home=self.path, **settings)

    def sql(self) -> psycopg.Connection:
        return psycopg.connect(
            self.stack.connection()["postgres_url"], autocommit=True, options="-c search_path=ebbtide"
        )

    def sizes(self, scopes: list[str]) -> dict[str, int]:
        with self.sql() as sql:
            query = """SELECT sum(last_seq)::bigint, max(last_seq) FILTER (WHERE name = ANY(%s))
                       FROM scope JOIN scope_name ON scope_id = id"""
            return dict(
                zip(("memories", "largest_scope"), sql.execute(query, [scopes]).fetchone(), strict=True)
            )

    def services(self) -> dict[str, psutil.Process]:
        return {name: psutil.Process(each.pid) for name, each in self.stack.status().items() if each.pid}

    def wait_until_idle(self) -> None:
        """Until the worker and all the servers together use next to no CPU."""
        services, deadline = self.services().values(), time.monotonic() + _IDLE_PATIENCE_S
        processes = [each for service in services for each in (service, *service.children(recursive=True))]
        while time.monotonic() < deadline:
            before = _cpu_s(processes)
            time.sleep(_IDLE_WINDOW_S)
            if 0 <= _cpu_s(processes) - before <= _IDLE_SHARE * _IDLE_WINDOW_S:
                return
        raise SystemExit(f"The servers in {self.path} did not fall idle in {_IDLE_PATIENCE_S} s.")


class Served(Ebbtide):
    """Ebbtide, which after a write counts as settled only when its servers are idle too."""

    def __init__(self, installation: Installation, client: ebbtide.Client, name: str, **options) -> None:
        super().__init__(client, name, **options)
        self._installation, self._wrote = installation, False

    def write(self, scope: str, text: str) -> None:
        self._wrote = True
        super().write(scope, text)

    def observe(self, scope: str, messages: list[dict[str, str]]) -> None:
        self._wrote = True
        super().observe(scope, messages)

    def settle(self, scopes: Iterable[str]) -> None:
        super().settle(scopes)
        if self._wrote:
            self._installation.wait_until_idle()
        self._wrote = False


async def _pause_schedules(settings: Settings) -> None:
    client = await temporal.connect(settings)
    for name in ("sweep", "nightly"):
        await client.get_schedule_handle(f"{settings.task_queue}-{name}").pause()


def _cpu_s(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total

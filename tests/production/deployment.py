"""One installation on the rig, run as an operator would: by its commands, with workers as processes."""

import os
import signal
import sys

import ebbtide
from ebbtide.local.service import http_get
from tests.support.command import Command


class Deployment:
    def __init__(self, host, postgres, **settings):
        self.database = postgres.new_database()
        self.options = settings | {
            "postgres_url": postgres.url(self.database),
            "task_queue": self.database,
            "home": host.folder / self.database,
            "allow_local": False,
        }
        self.options["home"].mkdir()
        self._host, self._workers = host, []
        self.client, self.command = ebbtide.Client(**self.options), Command(self)

    def environment(self):
        return os.environ | {f"EBBTIDE_{name.upper()}": str(value) for name, value in self.options.items()}

    def start_workers(self, count):
        self._workers = [f"{self.database}-worker-{place}" for place in range(count)]
        for name in self._workers:
            self._start(name)
        self.await_workers()

    def await_workers(self):
        for name in self._workers:
            self._host.wait_for(
                name, lambda name=name: http_get(self._host.port(name), "/readyz") is not None
            )

    def restart_a_worker(self):
        self._host.stop(self._workers[0], signal.SIGTERM)
        self._start(self._workers[0])
        self.await_workers()

    def stop_workers(self, how=signal.SIGTERM):
        while self._workers:
            self._host.stop(self._workers.pop(), how)

    def logs(self):
        return [self._host.log(name) for name in self._workers]

    def _start(self, name):
        own = {
            "EBBTIDE_HEALTH_ADDRESS": str(self._host.port(name)),
            "EBBTIDE_EXTENSIONS": "ebbtide.cli.demo.application:extensions",
            "EBBTIDE_LOG_FORMAT": "json",
            "EBBTIDE_LOG_LEVEL": "debug",
        }
        self._host.start(name, sys.executable, "-m", "ebbtide", "worker", env=self.environment() | own)

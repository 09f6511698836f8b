"""A local stack of the run's own, with two workers, and the means to kill any part of it."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

from ebbtide import connection
from ebbtide.core.index import spaces
from ebbtide.core.runtime import Runtime
from ebbtide.local.processes import end
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from tests.support.installation import eventually

STORES = ("postgres", "temporal", "qdrant", "cache")
# Small caps give the night something to demote. The detector would close and group memories by a
# judgement that no checker can model.
POLICY = "hot_cap = 20\nwarm_cap = 20\ndetect_changes = false\n"
_WORKER_START_S = 300
_SUPERVISE_EVERY_S = 0.3


class Cluster:
    def __init__(self, home):
        self.home = home
        self.stack = Stack(Settings.load(home=home))
        self.workers = [_Worker(home, number) for number in range(2)]
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise)

    def __enter__(self):
        try:
            self.stack.up(STORES)
            (self.home / "policy.toml").write_text(POLICY)
            rt = Runtime(connection.resolve(home=self.home))
            spaces.install(rt)
            rt.close()
            self._supervisor.start()
        except BaseException:
            self.stack.down()
            raise
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._supervisor.join()
        for worker in self.workers:
            worker.kill()
        self.stack.down()

    def ready_workers(self):
        return eventually(lambda: [each for each in self.workers if each.is_ready()], _WORKER_START_S)

    def kill(self, victim, rng):
        if victim == "worker":
            rng.choice(self.ready_workers()).kill()
            return
        process = psutil.Process(self.stack.status()[victim].pid)
        end([process, *process.children(recursive=True)], signal.SIGKILL, 0)

    def revive(self):
        self.stack.up(STORES)

    def _supervise(self):
        """As an init system would. A worker also ends if a store is away when it starts."""
        while not self._closing.is_set():
            for worker in self.workers:
                if worker.process is None or worker.process.poll() is not None:
                    worker.start()
            time.sleep(_SUPERVISE_EVERY_S)


class _Worker:
    def __init__(self, home, number):
        self._home, self._log = home, home / "logs" / f"worker-{number}.log"
        self.process, self._log_from = None, 0

    def start(self):
        settings = {
            "HOME": self._home,
            "EXTENSIONS": "tests.chaos.extension:extensions",
            "LOG_FORMAT": "json",
        }
        with self._log.open("ab") as log:
            self._log_from = log.tell()
            self.process = subprocess.Popen(
                [sys.executable, "-m", "ebbtide", "worker"],
                env=os.environ | {f"EBBTIDE_{name}": str(value) for name, value in settings.items()},
                cwd=Path(__file__).parents[2],
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_ready(self):
        if self.process is None or self.process.poll() is not None:
            return False
        with self._log.open("rb") as log:
            log.seek(self._log_from)
            return b"worker ready" in log.read()

    def kill(self):
        if process := self.process:
            process.kill()
            process.wait()

"""Background processes that outlive their starter, and are found again by a record on disk."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from ebbtide.local.files import write_private

POLL_S = 0.02
KILL_TIMEOUT_S = 10
MAX_LOG_BYTES = 20_000_000
# The program runs only once its record is written, so a starter that dies leaves nothing untracked.
# A core dump would put users' content in a file.
_GATE = ("/bin/sh", "-c", 'ulimit -c 0; read -r _ && exec "$@" </dev/null', "ebbtide")


def is_alive(process: psutil.Process) -> bool:
    try:
        # A killed process shows as a zombie while its other threads still hold its ports and files.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def end(processes: Sequence[psutil.Process], first: signal.Signals, grace_s: float) -> None:
    """Ask with `first`, kill what is left after `grace_s`, and wait for it to be gone."""
    for number, wait_s in ((first, grace_s), (signal.SIGKILL, KILL_TIMEOUT_S)):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        deadline = time.monotonic() + wait_s
        while any(map(is_alive, processes)) and time.monotonic() < deadline:
            time.sleep(POLL_S)


class Daemon:
    def __init__(self, record: Path, log: Path) -> None:
        self._record = record
        self._log = log

    def find(self) -> psutil.Process | None:
        try:
            pid, identity = self._record.read_text().splitlines()
            process = psutil.Process(int(pid))
            return process if self._identify(process) == identity and is_alive(process) else None
        except (FileNotFoundError, ProcessLookupError, ValueError, psutil.NoSuchProcess):
            return None

    def start(self, command: Sequence[str | Path], **options: Any) -> None:
        if self._log.exists() and self._log.stat().st_size > MAX_LOG_BYTES:
            self._log.replace(self._log.with_suffix(".log.1"))
        with self._log.open("ab") as log:
            child = subprocess.Popen(
                [*_GATE, *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        assert child.stdin is not None
        with child.stdin as gate:
            write_private(self._record, f"{child.pid}\n{self._identify(psutil.Process(child.pid))}\n")
            gate.write(b"\n")
        threading.Thread(target=child.wait, name="ebbtide-reaper", daemon=True).start()

    def stop(self, first: signal.Signals, grace_s: float) -> None:
        if process := self.find():
            children = []
            with contextlib.suppress(psutil.NoSuchProcess):
                children = process.children(recursive=True)
            end([process], first, grace_s)
            end(children, signal.SIGKILL, 0)
        self._record.unlink(missing_ok=True)

    def _identify(self, process: psutil.Process) -> str:
        """What tells this process from a later one with its pid, and this home from a copy of it."""
        folder = os.stat(self._record.parent).st_ino
        if sys.platform == "linux":
            # Linux derives create_time() from the wall clock, so it moves when the clock is set.
            ticks = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2].split()[19]
            return f"{folder} {Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {int(ticks)}"
        return f"{folder} {process.create_time()}"

"""The local Postgres server."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil

from ebbtide.errors import ConfigurationError
from ebbtide.local.files import sync
from ebbtide.local.home import LOOPBACK
from ebbtide.local.processes import end
from ebbtide.local.service import PROBE_TIMEOUT_S, Service, plain_environment

SETUP_TIMEOUT_S = 300
LOCALE = ("--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8")
SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "max_connections": "200",
    "fsync": "on",
    # A recycled segment keeps its old bytes, erased text among them.
    "wal_recycle": "off",
    # An ERROR's own text can quote a value. In this setting, LOG ranks above ERROR.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_statement": "none",
    "log_parameter_max_length": "0",
    "log_checkpoints": "off",
}


class Postgres(Service):
    name = "postgres"
    title = "Postgres"
    ready_timeout_s = 600  # recovery after a crash
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave
    stop_timeout_s = 60

    def start(self) -> None:
        check_reachable(self.programs.path("postgres"))
        if not self.folder.exists():
            self._create_cluster()
        settings = SETTINGS | {"port": str(self.port), "cluster_name": self._cluster_name()}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.daemon.start([self.programs.path("postgres"), *flags], **_options(self.folder))

    def is_ready(self) -> bool:
        import psycopg

        try:
            psycopg.connect(
                self.home.connection()["postgres_url"], connect_timeout=PROBE_TIMEOUT_S, sslmode="disable"
            ).close()
        except psycopg.OperationalError as error:
            if "authentication failed" in str(error):
                raise self.failure("It refuses the password in stack.json: restore that file.") from None
            return False
        return True

    def clear_remains(self) -> None:
        if not self.folder.exists():
            return
        # A busy backend outlives a killed postmaster, and its shared memory bars the next one.
        title = f"postgres: {self._cluster_name()}: "
        orphans = [
            process
            for process in psutil.process_iter(["cmdline"])
            if " ".join(process.info["cmdline"] or ()).startswith(title)
        ]
        end(orphans, signal.SIGQUIT, 1)
        # Postgres would take a zombie, or a stranger with the same pid, for a running server.
        (self.folder / "postmaster.pid").unlink(missing_ok=True)

    def _cluster_name(self) -> str:
        folder = self.folder.stat()
        return f"ebbtide-{folder.st_dev}-{folder.st_ino}"

    def _create_cluster(self) -> None:
        for interrupted in self.home.path.glob("postgres.draft-*"):
            shutil.rmtree(interrupted, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(prefix="postgres.draft-", dir=self.home.path))
        if account := server_account():
            os.chown(draft, account["user"], account["group"])
        self._run(draft, "initdb", "--username=ebbtide", "--auth=reject", "--no-instructions", *LOCALE)
        (draft / "pg_hba.conf").write_text(f"host all all {LOOPBACK}/32 scram-sha-256\n")
        script = f"ALTER ROLE ebbtide PASSWORD '{self.home.secrets['postgres']}'\nCREATE DATABASE ebbtide\n"
        flags = ["--exit_on_error=on", "--log_min_error_statement=panic"]
        self._run(draft, "postgres", "--single", *flags, "postgres", script=script)
        draft.rename(self.folder)
        sync(self.home.path)

    def _run(self, folder: Path, program: str, *arguments: str, script: str = "") -> None:
        with self.log.open("ab") as log:
            try:
                subprocess.run(
                    [self.programs.path(program), *arguments],
                    input=script.encode(),
                    stdout=log,
                    stderr=log,
                    timeout=SETUP_TIMEOUT_S,
                    check=True,
                    **_options(folder),
                )
            except subprocess.SubprocessError:
                raise self.failure("Its data folder could not be set up.") from None


def check_reachable(program: Path) -> None:
    if (account := server_account()) and subprocess.call(
        ["/bin/sh", "-c", 'test -x "$0"', program], **account
    ):
        raise ConfigurationError(
            f"Postgres will not run as root, and the user `nobody` cannot reach {program}. Set "
            "EBBTIDE_DOWNLOADS to a folder that every user can enter, or run as an ordinary user."
        )


def server_account() -> dict[str, Any]:
    """`Popen`'s arguments for the user that Postgres runs as."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _options(folder: Path) -> dict[str, Any]:
    # A child enters its working directory before it gives up root. Naming the data folder through that
    # directory lets Postgres use it while the folders above stay closed to its user.
    data = "/proc/self/cwd" if server_account() and sys.platform == "linux" else str(folder)
    return {"cwd": folder, "env": plain_environment() | {"PGDATA": data}, "umask": 0o077, **server_account()}

"""A Postgres server that lasts as long as this process, however the process ends."""

import hashlib
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

import ebbtide
from ebbtide.errors import Unavailable
from ebbtide.local import postgres as local
from ebbtide.local.files import make_folder, sync
from ebbtide.local.programs import Programs
from ebbtide.local.service import plain_environment
from ebbtide.stores.postgres import Database
from ebbtide.stores.postgres_errors import translated
from ebbtide.stores.postgres_session import Session
from ebbtide.testing import schema

_START_TIMEOUT_S = 120
_POLL_S = 0.01
_READY = "ready to accept connections"
_POOL_SIZE = 20
# One connection serves both client and worker, which between them outgrow psycopg's hundred.
_PLANS_KEPT = 1_000
_SETTINGS = {
    "listen_addresses": "",
    "unix_socket_directories": "..",
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "shared_buffers": "32MB",
    # A killed server would leave a POSIX segment behind.
    "dynamic_shared_memory_type": "mmap",
    "wal_recycle": "off",
    # With so few rows, planning a query takes longer than running it.
    "plan_cache_mode": "force_generic_plan",
}
# Its standard input is a pipe that only this process writes to, so the kernel closes it when the process ends.
# A server that is just starting ignores the signal, which is why it is repeated.
_SUPERVISOR = """
exec 3<&0 </dev/null
trap 'rm -rf "$PWD"' EXIT
trap exit TERM HUP
fill=$1; shift
eval "$fill" || exit
"$@" -D data & server=$!
{ read -r _ <&3; while kill -QUIT $server; do sleep 0.05; done; } & watcher=$!
trap 'kill -QUIT $server; wait $server' TERM HUP
wait $server
kill $watcher
"""
_UNPACK = 'mkdir data && tar -xf "$IMAGE" -C data'
_CREATE = '"$INITDB" -D data --username=ebbtide --auth=trust --no-sync --wal-segsize=1 ' + " ".join(
    local.LOCALE
)


class _Database(Database):
    """Its connections outlast the clients that close it: a new one would plan every query again."""

    def close(self) -> None:
        return

    def _open(self) -> Session:
        session = super()._open()
        session.prepared_max = _PLANS_KEPT
        return session


class Server:
    """It listens only on a socket in a private folder, and its one database is migrated.

    The first start keeps an image of the data folder beside the downloads, which later ones unpack.
    """

    def __init__(self, downloads: Path) -> None:
        self._programs = Programs(downloads)
        self._programs.install(print)
        local.check_reachable(self._programs.path("postgres"))
        image = self._programs.downloads / "testing" / f"postgres-{self._fingerprint()}.tar"
        cached = image.is_file()
        self._start(image if cached else None)
        # Each is named, or libpq would take it from the developer's PG* variables.
        self.url = make_conninfo(
            host=str(self.folder),
            hostaddr="",
            port=5432,
            dbname="postgres",
            user="ebbtide",
            options="",
            require_auth="none",
            channel_binding="disable",
            target_session_attrs="any",
        )
        self.db = _Database(self.url, _POOL_SIZE)
        try:
            self._admin = self._connect(image)
            if not cached:
                self._prepare()
                self._keep(image)
            self._admin.execute("SET session_replication_role = replica; SET lock_timeout = '10s'")
        except BaseException:
            self._end()
            raise

    def reset(self) -> None:
        """Empty the database, and set its clock to the real time."""
        with translated():
            self._admin.execute("SELECT testing.reset()")

    def shift_clock(self, shift: timedelta) -> None:
        with translated():
            self._admin.execute(
                "UPDATE testing.clock SET shift = make_interval(secs => %s)", [shift.total_seconds()]
            )

    def stop(self) -> None:
        Database.close(self.db)
        self._admin.close()
        self._end()

    def _fingerprint(self) -> str:
        migrations = sorted(Path(ebbtide.__file__).parent.glob("models/migrations/versions/*.py"))
        sources = [*migrations, Path(schema.__file__), Path(__file__)]
        program = bytes(self._programs.path("postgres"))
        return hashlib.sha256(b"".join([program, *map(Path.read_bytes, sources)])).hexdigest()[:16]

    def _start(self, image: Path | None) -> None:
        # Not TMPDIR: a socket's path has room for a hundred bytes, and Postgres's user must be able to enter it.
        self.folder = Path(tempfile.mkdtemp(prefix="ebbtide-test-", dir="/tmp"))
        if account := local.server_account():
            os.chown(self.folder, account["user"], account["group"])
        flags = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        server = [str(self._programs.path("postgres")), *flags]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._supervisor = subprocess.Popen(
            ["/bin/sh", "-c", _SUPERVISOR, "ebbtide-test", _UNPACK if image else _CREATE, *server],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            cwd=self.folder,
            env=plain_environment() | {"IMAGE": str(image), "INITDB": str(self._programs.path("initdb"))},
            umask=0o077,
            start_new_session=True,  # So that it outlives a kill of pytest's whole group, and clears up.
            **account,
        )

    def _connect(self, image: Path) -> psycopg.Connection:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while _READY not in self._logged():
            if self._supervisor.poll() is not None or time.monotonic() > deadline:
                advice = f"It did not start. If {image} is damaged, delete it.\n{self._logged()[-2000:]}"
                raise Unavailable("The tests' Postgres", advice)
            time.sleep(_POLL_S)
        try:
            return psycopg.connect(self.url, autocommit=True)
        except psycopg.OperationalError as error:
            raise Unavailable("The tests' Postgres", f"Check the PG* variables: {error}") from None

    def _logged(self) -> str:
        return os.pread(self._log.fileno(), 1_000_000, 0).decode(errors="replace")

    def _prepare(self) -> None:
        self._admin.execute(schema.CLOCK)
        self.db.migrate()
        schema.add_reset(self._admin)
        for template in ("template0", "template1"):  # Most of the files, and never used.
            self._admin.execute(f"ALTER DATABASE {template} IS_TEMPLATE false")
            self._admin.execute(f"DROP DATABASE {template}")

    def _keep(self, image: Path) -> None:
        """Where the downloads are read-only, every session migrates for itself."""
        backup = [str(self._programs.path("pg_basebackup")), "--dbname", self.url, "--checkpoint=fast"]
        backup += ["--pgdata=-", "--format=tar", "--wal-method=fetch", "--no-manifest"]
        packed = subprocess.run(backup, stdout=subprocess.PIPE, env=plain_environment(), check=True).stdout
        draft = image.with_suffix(f".{self.folder.name}")
        with suppress(OSError):
            make_folder(image.parent, 0o755)
            try:
                draft.write_bytes(packed)
                draft.chmod(0o644)
                sync(draft)
                draft.rename(image)
            finally:
                draft.unlink(missing_ok=True)

    def _end(self) -> None:
        assert self._supervisor.stdin is not None
        self._supervisor.stdin.close()
        # A forked child may still hold the pipe.
        self._supervisor.terminate()
        self._supervisor.wait()
        self._log.close()

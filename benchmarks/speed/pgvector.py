"""A Postgres 18 with pgvector from conda-forge, for the peers. Like Ebbtide's, it has the default settings."""

import asyncio
import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import psycopg
import rattler

from ebbtide.local.files import write_private


async def _install(prefix: Path) -> None:
    specs = ["postgresql 18.*", "pgvector"]
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)


class Server:
    def __init__(self, folder: Path, downloads: Path) -> None:
        self._folder, self._prefix = folder, downloads / "pgvector"

    def up(self) -> None:
        if not (self._prefix / "bin" / "pg_ctl").exists():
            asyncio.run(_install(self._prefix))
        if not (self._folder / "data").exists():
            self._folder.mkdir(0o700, exist_ok=True)
            password = self._folder / "password"
            write_private(password, secrets.token_hex(16))
            if os.geteuid() == 0:
                shutil.chown(self._folder, "nobody")
                shutil.chown(password, "nobody")
            self._run(
                "initdb",
                "-U",
                "bench",
                "-E",
                "UTF8",
                "--locale=C",
                "-A",
                "scram-sha-256",
                "--pwfile",
                password,
            )
        if not self._is_running():
            with socket.create_server(("127.0.0.1", 0)) as probe:
                port = probe.getsockname()[1]
            (self._folder / "port").write_text(str(port))
            self._run("pg_ctl", "start", "-l", self._folder / "log", "-o", f"-p {port} -h 127.0.0.1 -k ''")

    def down(self) -> None:
        if self._is_running():
            self._run("pg_ctl", "stop", "-m", "fast")

    def url(self, database: str) -> str:
        password, port = ((self._folder / name).read_text() for name in ("password", "port"))
        return f"postgresql://bench:{password}@127.0.0.1:{port}/{database}"

    def sql(self, database: str = "postgres") -> psycopg.Connection:
        return psycopg.connect(self.url(database), autocommit=True)

    def create(self, database: str, template: str = "template1") -> None:
        with self.sql() as sql:
            sql.execute(f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")
            sql.execute(f"CREATE DATABASE {database} TEMPLATE {template} STRATEGY file_copy")

    def _is_running(self) -> bool:
        return (self._folder / "data").exists() and self._run("pg_ctl", "status", check=False) == 0

    def _run(self, program: str, *arguments: object, check: bool = True) -> int:
        user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        command = [self._prefix / "bin" / program, "-D", self._folder / "data", *map(str, arguments)]
        return subprocess.run(command, check=check, stdout=subprocess.DEVNULL, cwd="/", **user).returncode

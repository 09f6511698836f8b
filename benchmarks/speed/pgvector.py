"""A Postgres 18 with pgvector from conda-forge, for LangGraph."""

import asyncio
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rattler


async def _install(prefix: Path) -> None:
    specs = ["postgresql 18.*", "pgvector"]
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)


@contextmanager
def server(downloads: Path) -> Iterator[str]:
    prefix = downloads / "pgvector"
    if not (prefix / "bin" / "pg_ctl").exists():
        asyncio.run(_install(prefix))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    password = secrets.token_hex(16)
    user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}

    def run(program: str, *arguments: object) -> None:
        command = [prefix / "bin" / program, "-D", f"{folder}/data", *map(str, arguments)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd="/", **user)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, "nobody")
        run("initdb", "-U", "bench", "-E", "UTF8", "-A", "scram-sha-256", f"--pwfile={folder}/password")
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-p {port} -h 127.0.0.1 -k ''")
        try:
            yield f"postgresql://bench:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "fast")

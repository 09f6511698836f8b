"""The rig's programs, and the folder in which it runs them."""

import asyncio
import os
import pwd
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import rattler
from filelock import FileLock

from ebbtide.local.home import Home
from ebbtide.local.processes import Daemon
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from tests.support.installation import WAIT_S, eventually

# The oldest that Ebbtide supports. All other tests run on the newest.
POSTGRES = "15"


def from_debian(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert path, f"The rig needs {name}: apt-get install pgbouncer haproxy"
    return path


def from_the_local_stack(name):
    return Stack(Settings.load()).program(name)


def of_postgres(name):
    downloads = Settings.load().downloads.resolve()
    prefix = downloads / f"test-postgres-{POSTGRES}"

    async def install():
        packages = downloads / "packages"
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {POSTGRES}.*"],
            gateway=rattler.Gateway(cache_dir=packages / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=packages, show_progress=False)

    with FileLock(downloads / "test-postgres.lock"):
        if not (prefix / "complete").exists():
            asyncio.run(install())
            (prefix / "complete").touch()
    return prefix / "bin" / name


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=WAIT_S, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Host:
    """Runs servers in one folder, as an ordinary user: Postgres and PgBouncer refuse to be root."""

    def __init__(self, folder):
        self.folder, self.account = Path(folder), {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        self._ports, self._daemons = Home(self.folder), {}

    def port(self, name):
        if name not in self._ports.ports:
            self._ports.claim_ports([name])
        return self._ports.ports[name]

    def write(self, name, text):
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o644)
        return self.folder / name

    def run(self, *command):
        return run(*command, cwd=self.folder, **self.account)

    def start(self, name, *command, **options):
        self._daemons[name] = Daemon(self.folder / f"{name}.record", self.folder / f"{name}.log")
        self._daemons[name].start(
            list(map(str, command)), **(options or {"cwd": self.folder, **self.account})
        )

    def wait_for(self, name, ready):
        def is_ready():
            assert self.process(name), f"{name} stopped:\n{self.log(name)}"
            return ready()

        eventually(is_ready)

    def process(self, name):
        return self._daemons[name].find()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def stop(self, name, how=signal.SIGQUIT):
        self._daemons.pop(name).stop(how, WAIT_S if how == signal.SIGTERM else 2)

    def close(self):
        for name in reversed(list(self._daemons)):
            self.stop(name)

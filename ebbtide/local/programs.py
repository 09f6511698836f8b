"""Postgres, Temporal and Valkey, installed from conda-forge on first use."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from ebbtide.errors import ConfigurationError
from ebbtide.local.files import make_folder

# A Postgres data folder opens only with the major version that made it.
SPECS = ("postgresql 18.*", "temporalio-cli 1.*", "valkey-server 9.*")
INSTALL_TIMEOUT_S = 3600


class Programs:
    def __init__(self, downloads: Path) -> None:
        self.downloads = downloads.resolve()
        self._prefix = self.downloads / f"programs-{hashlib.sha256(repr(SPECS).encode()).hexdigest()[:8]}"
        # The programs have their own path compiled in, so a finished install cannot be renamed into place.
        self._complete = self._prefix / "complete"

    def path(self, name: str) -> Path:
        return self._prefix / "bin" / name

    def install(self, report: Callable[[str], None]) -> None:
        if self._complete.exists():
            return
        report("Installing Postgres, Temporal and Valkey from conda-forge (about 100 MB, once)")
        # A process of its own has its own event loop, and a umask that lets Postgres's user read the files.
        command = [sys.executable, "-P", "-m", __name__, str(self.downloads)]
        try:
            done = subprocess.run(command, stdout=subprocess.PIPE, umask=0o022, timeout=INSTALL_TIMEOUT_S)
            cause = done.stdout.decode(errors="replace").strip() or "the installer was interrupted"
        except subprocess.TimeoutExpired:
            cause = f"it took over {INSTALL_TIMEOUT_S} s"
        if not self._complete.exists():
            raise ConfigurationError(
                f"Could not install the local stack's programs into {self.downloads} ({cause}). "
                "Check the network and EBBTIDE_DOWNLOADS, then run `ebbtide up` again."
            )

    async def _fetch(self) -> None:
        import rattler
        from filelock import FileLock

        make_folder(self.downloads, 0o755)
        with FileLock(self.downloads / "programs.lock"):
            if self._complete.exists():
                return
            shutil.rmtree(self._prefix, ignore_errors=True)
            packages = self.downloads / "packages"
            records = await rattler.solve(
                ["conda-forge"],
                SPECS,
                gateway=rattler.Gateway(cache_dir=packages / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(
                records, self._prefix, cache_dir=packages, show_progress=sys.stderr.isatty()
            )
            self._complete.touch()


if __name__ == "__main__":
    import asyncio

    try:
        asyncio.run(Programs(Path(sys.argv[1]))._fetch())
    except (Exception, KeyboardInterrupt) as error:  # rattler's errors share no base class
        print(error)
        sys.exit(1)

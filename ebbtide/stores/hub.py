"""Files from the model hub, which is asked only for what the cache lacks."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from ebbtide.errors import BadCredentials, ConfigurationError, Unavailable


@dataclass(frozen=True)
class HubModel:
    """A built-in model has both a revision and checksums, so that no change upstream reaches an install."""

    name: str
    revision: str | None = None
    sha256: dict[str, str] = field(default_factory=dict)

    def cached(self, file: str, downloads: Path) -> Path | None:
        if self.revision:
            # The cache's documented layout. Importing the hub's client takes as long as loading the model.
            folder = downloads / "models" / f"models--{self.name.replace('/', '--')}"
            if os.path.isfile(path := folder / "snapshots" / self.revision / file):
                return path
        from huggingface_hub import errors, try_to_load_from_cache

        try:
            found = try_to_load_from_cache(self.name, file, downloads / "models", self.revision)
        except errors.HFValidationError:
            return None
        return Path(found) if isinstance(found, str) else None

    def fetch(self, file: str, downloads: Path) -> Path | None:
        """None if the hub has no such model, revision or file."""
        if path := self.cached(file, downloads):
            return path
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(
                hf_hub_download(self.name, file, revision=self.revision, cache_dir=downloads / "models")
            )
        except errors.GatedRepoError:
            raise BadCredentials("The model hub", f"Set HF_TOKEN to one that may read {self.name}.") from None
        except (errors.HFValidationError, errors.RepositoryNotFoundError):
            return None
        except Exception as error:  # The hub's client lets its transport's errors through.
            if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 404:
                return None
            advice = "On a host with no network, copy there what `ebbtide download` fetches."
            problem = f"{self.name} could not be downloaded to {downloads} (EBBTIDE_DOWNLOADS)."
            raise Unavailable("The model hub", f"{problem} {advice}") from error

    def pinned(self, file: str, downloads: Path, folder: Path | None = None) -> Path:
        """A file that has its checksum, from `folder` or else the hub."""
        advice = f"It must be {file} of {self.name}, revision {self.revision}."
        path = folder / file if folder else self.fetch(file, downloads)
        if path is None:
            raise ConfigurationError(f"The model hub lacks a file. {advice} Check HF_ENDPOINT.")
        try:
            stat = path.stat()
            checksum = _checksum(path, (stat.st_ino, stat.st_size, stat.st_ctime_ns))
        except OSError as error:
            raise ConfigurationError(f"Ebbtide cannot read {path}: {error.strerror}. {advice}") from None
        if checksum != self.sha256[file]:
            raise ConfigurationError(
                f"{path.resolve()} has the wrong checksum. {advice} Delete or replace it."
            )
        return path


@lru_cache(maxsize=16)
def _checksum(path: Path, version: object) -> str:
    """The detector and the tagger share a file that takes a second or two to hash."""
    with path.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()

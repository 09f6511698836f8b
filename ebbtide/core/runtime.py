"""The stores of one process, opened when they are needed."""

import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from ebbtide.core.extension_calls import ExtensionCalls
from ebbtide.domain.extensions import Extensions
from ebbtide.domain.policy import Policies
from ebbtide.errors import ConfigurationError, InvalidInput
from ebbtide.settings import Settings
from ebbtide.stores.expiring import ExpiringCache
from ebbtide.stores.ledger import open_ledger
from ebbtide.stores.postgres import Database

if TYPE_CHECKING:
    from ebbtide.stores.cache import ValueCache
    from ebbtide.stores.embedder import Embedder
    from ebbtide.stores.language_model import LanguageModel
    from ebbtide.stores.tuned.detector import Detector
    from ebbtide.stores.tuned.tagger import Tagger
    from ebbtide.stores.vectors import VectorIndex

T = TypeVar("T")
Clock = Callable[[], datetime]

# An erased memory's vector stays in a snapshot until its scope's next recall, or for this long.
SNAPSHOT_LIFETIME_S = 270


@dataclass(frozen=True)
class Space:
    """One embedder and the Qdrant collection of its vectors."""

    id: int
    model: str
    url: str | None
    collection: str
    query_prefix: str = ""
    passage_prefix: str = ""


class Runtime:
    """The heavy libraries are imported on use, so that a command that needs none starts quickly."""

    def __init__(self, settings: Settings, clock: Clock | None = None) -> None:
        self.settings = settings
        self.clock: Clock = clock or (lambda: datetime.now(UTC))
        self.extensions = Extensions()
        self.policies = _read_policies(settings)
        self._open()

    def _open(self) -> None:
        settings = self.settings
        assert settings.postgres_url is not None
        self.db = Database(settings.postgres_url.get_secret_value(), settings.postgres_pool_size)
        self.extension_calls = ExtensionCalls(settings.extension_timeout_s)
        self.ledger = open_ledger(settings)
        self._embedders: dict[tuple[str, str | None], Embedder] = {}
        self.snapshots = ExpiringCache(settings.recall_cache_mb * 10**6, SNAPSHOT_LIFETIME_S)
        # That of the latest query that was embedded: its model is loaded, and it is the best guess for the next.
        self.last_space: Space | None = None
        self._threads = ThreadPoolExecutor(settings.postgres_pool_size, "ebbtide-beside")

    def beside(self, work: Callable[[], T]) -> Callable[[], T]:
        """Start work on another thread. Calling the result waits for it, or does it if it has not begun."""
        future = self._threads.submit(work)
        return lambda: work() if future.cancel() else future.result()

    @cached_property
    def vectors(self) -> "VectorIndex":
        from ebbtide.stores.vectors import VectorIndex

        assert self.settings.qdrant_url is not None
        key = self.settings.qdrant_api_key
        return VectorIndex.connect(
            self.settings.qdrant_url, key.get_secret_value() if key else None, self.settings.qdrant_ca_file
        )

    @cached_property
    def cache(self) -> "ValueCache | None":
        from ebbtide.stores.cache import ValueCache

        url = self.settings.cache_url
        return None if url is None else ValueCache(url.get_secret_value())

    @cached_property
    def detector(self) -> "Detector":
        from ebbtide.stores.tuned.detector import Detector

        return Detector(self.settings)

    @cached_property
    def tagger(self) -> "Tagger":
        from ebbtide.stores.tuned.tagger import Tagger

        return Tagger(self.settings)

    @cached_property
    def language_model(self) -> "LanguageModel | None":
        from ebbtide.stores.language_model import open_language_model

        return open_language_model(self.settings)

    def embedder(self, space: Space) -> "Embedder":
        from ebbtide.stores.embedder import open_embedder

        key = (space.model, space.url)
        if key not in self._embedders:
            self._embedders.setdefault(key, open_embedder(space.model, space.url, self.settings))
        return self._embedders[key]

    def after_fork(self) -> object:
        """Open every store and model anew, and give those that belong to the parent."""
        inherited = {name: value for name, value in vars(self).items() if name != "snapshots"}
        for name, member in vars(Runtime).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)
        self._open()
        return inherited

    def close(self) -> None:
        self.snapshots.close()
        self._threads.shutdown(wait=False)
        self.db.close()
        for store in (vars(self).get("vectors"), vars(self).get("cache")):
            if store is not None:
                store.close()


def _read_policies(settings: Settings) -> Policies:
    path = settings.policy_file or settings.home / "policy.toml"
    if settings.policy_file is None and not path.is_file():
        return Policies({})
    try:
        return Policies(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, InvalidInput) as error:
        raise ConfigurationError(f"The policy file {path} cannot be used: {error}") from None

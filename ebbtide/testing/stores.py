"""The settings and the stores of a throwaway installation."""

import os
from pathlib import Path
from typing import Any, cast

from pydantic_settings import PydanticBaseSettingsSource

from ebbtide.core.runtime import Clock, Runtime
from ebbtide.settings import Settings
from ebbtide.stores.postgres import Database
from ebbtide.testing.index import MemoryIndex

# All that is taken from the environment: where programs and models are kept.
_FROM_THE_ENVIRONMENT = ("downloads", "detector_base")
_OF_A_STORE = ("home", "allow_local", "postgres_", "qdrant_", "cache_", "temporal_", "ledger_")

# Loading them takes seconds, so tests share them.
_models: dict[object, dict[str, Any]] = {}


class _Given(Settings):
    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, settings_cls: object, init_settings: PydanticBaseSettingsSource, **others: object
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)


def names_a_store(setting: str) -> bool:
    return setting.lower().startswith(_OF_A_STORE)


def load_settings(given: dict[str, Any]) -> Settings:
    found = {name: os.environ.get(f"EBBTIDE_{name.upper()}") for name in _FROM_THE_ENVIRONMENT}
    return _Given.load(**{name: Path(value).expanduser() for name, value in found.items() if value} | given)


def runtime_on(settings: Settings, clock: Clock, db: Database, index: MemoryIndex) -> Runtime:
    rt = Runtime(settings, clock)
    rt.db, rt.vectors, rt.cache = db, cast(Any, index), None
    key = settings.downloads, settings.detector_base, settings.model_threads, settings.embedder_api_key
    if key not in _models:
        _models[key] = {"_embedders": {}, "detector": rt.detector, "tagger": rt.tagger}
    vars(rt).update(_models[key])
    return rt

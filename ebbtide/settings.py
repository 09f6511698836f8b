"""The EBBTIDE_* settings. Entry points read them once and pass them down."""

import os
from pathlib import Path
from typing import Any, Literal, Self

import platformdirs
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ebbtide.errors import ConfigurationError

# Each library reads its switch as it is imported, which may be much later. By then Temporal's threads are
# reading the environment, and adding a variable under them can crash the process.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def _folder(as_root: str, as_user: Path) -> Path:
    # Postgres will not run as root, and no other user can enter root's home.
    return Path(as_root) if os.geteuid() == 0 else as_user


class Settings(BaseSettings):
    """Each field is also the environment variable EBBTIDE_<FIELD>. docs/settings.md describes them."""

    model_config = SettingsConfigDict(
        env_prefix="EBBTIDE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Path = _folder("/var/lib/ebbtide", platformdirs.user_data_path("ebbtide"))
    downloads: Path = _folder("/var/cache/ebbtide", platformdirs.user_cache_path("ebbtide"))
    allow_local: bool = True

    postgres_url: SecretStr | None = None
    postgres_pool_size: int = Field(default=10, ge=2, le=500)
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None
    qdrant_ca_file: Path | None = None
    cache_url: SecretStr | None = None
    temporal_url: str | None = None
    temporal_namespace: str = "default"
    temporal_api_key: SecretStr | None = None
    temporal_tls: bool = False
    temporal_server_name: str | None = None
    temporal_ca_file: Path | None = None
    temporal_cert_file: Path | None = None
    temporal_key_file: Path | None = None
    temporal_ui_url: str | None = None
    task_queue: str = Field(default="ebbtide", pattern=r"^[\w.-]{1,64}$")

    policy_file: Path | None = None
    ledger_file: Path | None = None
    ledger_url: str | None = None
    ledger_endpoint: str | None = None
    ledger_region: str | None = None
    ledger_access_key_id: str | None = None
    ledger_secret_access_key: SecretStr | None = None
    signing_key_file: Path | None = None
    audit_retention_days: int = Field(default=90, ge=1, le=36_500)
    nightly_cron: str = "0 3 * * *"
    nightly_concurrency: int = Field(default=3, ge=1, le=64)
    prune_cron: str | None = None
    timezone: str = "UTC"
    write_lanes: int = Field(default=4, ge=1, le=256)
    extensions: str | None = None
    extension_timeout_s: float = Field(default=60, gt=0, le=600)

    embedder: str = "Xenova/all-MiniLM-L6-v2"
    embedder_query_prefix: str = Field(default="", max_length=100)
    embedder_passage_prefix: str = Field(default="", max_length=100)
    embedder_url: str | None = None
    embedder_api_key: SecretStr | None = None
    recall_cache_mb: int = Field(default=100, ge=0, le=1_000_000)
    model_threads: int = Field(default=1, ge=1, le=64)
    detector_base: Path | None = None
    llm_url: str | None = None
    llm_model: str | None = None
    llm_api_key: SecretStr | None = None
    llm_max_tokens: int = Field(default=16_000, ge=256, le=200_000)
    llm_timeout_s: float = Field(default=60, gt=0, le=100)

    health_address: str | None = None
    log_format: Literal["console", "json"] = "console"
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Read the environment, with `overrides` on top."""
        try:
            return cls(**overrides)
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0]).upper()
            raise ConfigurationError(f"EBBTIDE_{name}: {problem['msg']}.") from None

"""Which servers to use: the ones that the settings name, or else the local stack."""

from typing import Any

from ebbtide.errors import ConfigurationError, Unavailable
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings

_REQUIRED = ("postgres_url", "qdrant_url", "temporal_url")


def is_local(settings: Settings) -> bool:
    """Whether no setting names a store. Half a configuration is refused, since it would split the data."""
    if any(getattr(settings, name) for name in (*_REQUIRED, "cache_url")) or not settings.allow_local:
        if missing := [f"EBBTIDE_{name.upper()}" for name in _REQUIRED if not getattr(settings, name)]:
            otherwise = "Unset the other EBBTIDE_*_URL settings to use the local stack."
            if not settings.allow_local:
                otherwise = "EBBTIDE_ALLOW_LOCAL forbids the local stack."
            raise ConfigurationError(f"Set {' and '.join(missing)}. {otherwise}")
        return False
    return True


def resolve(**overrides: Any) -> Settings:
    """The environment's settings, with every store's address filled in."""
    settings = Settings.load(**overrides)
    if not is_local(settings):
        return settings
    addresses = Stack(settings).connection()
    if addresses is None:
        raise Unavailable("The local stack", f"Run `ebbtide up` to start one in {settings.home}.")
    return Settings.load(**(overrides | addresses))

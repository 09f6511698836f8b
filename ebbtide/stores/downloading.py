"""Fetching every model ahead of its use, for an image or a host with no network."""

from collections.abc import Callable, Sequence

from ebbtide.settings import Settings
from ebbtide.stores.embedder import open_embedder
from ebbtide.stores.tuned import base, probe


def download_models(settings: Settings, embedders: Sequence[str], report: Callable[[str], None]) -> list[str]:
    """The configured models and these further embedders. It needs no server, and gives their names."""
    local = list(
        dict.fromkeys([*([] if settings.embedder_url else [settings.embedder]), probe.EMBEDDER, *embedders])
    )
    for model in local:
        report(f"Fetching {model}")
        open_embedder(model, None, settings).embed(["ready"])
    report(f"Fetching {base.MODEL}")
    for name in base.SHA256:
        base.base_file(settings, name)
    return [*local, base.MODEL]

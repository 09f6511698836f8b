"""Fetching all that a host with no network needs."""

from typing import Annotated

import typer

from ebbtide.cli.options import Json
from ebbtide.cli.output import note, show, show_json


def download(
    embedder: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="A further embedder, such as one to reindex to.")
    ] = None,
    json: Json = False,
) -> None:
    """Fetch the models, and the local stack's programs if the settings use it, into EBBTIDE_DOWNLOADS."""
    from ebbtide import connection
    from ebbtide.local.programs import Programs
    from ebbtide.settings import Settings
    from ebbtide.stores.downloading import download_models

    settings = Settings.load()
    models = download_models(settings, embedder or [], note)
    if programs := settings.allow_local and connection.is_local(settings):
        Programs(settings.downloads).install(note)
    if json:
        show_json({"folder": str(settings.downloads), "models": models, "programs": programs})
    else:
        show(f"All is in {settings.downloads}. Copy it, with its links, to the same path on the other host.")

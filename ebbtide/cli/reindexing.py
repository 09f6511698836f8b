"""Changing the embedder, or rebuilding the index."""

from typing import TYPE_CHECKING, Annotated

import typer

from ebbtide.cli.options import Json, Timeout, open_client, parsed
from ebbtide.cli.output import note, show_one
from ebbtide.cli.views.words import facts

if TYPE_CHECKING:
    from rich.console import RenderableType

    from ebbtide.domain.records import ReindexReport


def reindex(
    embedder: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A hub model, a folder, or the endpoint's model.")
    ] = None,
    embedder_url: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible endpoint.")
    ] = None,
    abandon: Annotated[bool, typer.Option("--abandon", help="Give up the change that is under way.")] = False,
    timeout: Timeout = None,
    json: Json = False,
) -> None:
    """Change the embedder without downtime, or rebuild the index from Postgres.

    With no options it finishes a change that is under way, or else rebuilds the index.
    """
    with open_client() as client:
        if not json:
            note("A worker does this, and goes on if you stop waiting. Recall keeps working meanwhile.")
        report = client.reindex(
            embedder=embedder,
            embedder_url=embedder_url,
            abandon=abandon,
            timeout=parsed("--timeout", "Duration", timeout),
        )
    show_one(report, _shown, json)
    if report.outcome == "abandoned" and not abandon:
        raise typer.Exit(1)


def _shown(report: "ReindexReport") -> "RenderableType":
    return facts(
        {
            "reindex": report.outcome,
            "embedder in use": report.embedder,
            "endpoint": report.embedder_url,
            "memories indexed": f"{report.indexed:,}",
            "old vectors dropped": f"{report.dropped:,}",
        }
    )

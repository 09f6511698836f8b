"""Every command, under the heading that `ebbtide --help` gives it."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ebbtide.cli.summaries import SUMMARIES

# "name": "module:attribute", a function or a Typer of subcommands in this package.
COMMANDS = {
    "Write": {
        "observe": "observing:observe",
        "remember": "writing:remember",
        "update": "writing:update",
        "close": "writing:close",
        "reopen": "writing:reopen",
        "feedback": "writing:feedback",
        "settle": "writing:settle",
        "cache": "cache:app",
    },
    "Read": {
        "recall": "reading:recall",
        "find": "reading:find",
        "get": "reading:get",
        "list": "reading:list_memories",
        "scopes": "reading:scopes",
    },
    "Explain": {
        "why": "reading:why",
        "history": "reading:history",
        "lineage": "reading:lineage",
        "forgotten": "reading:forgotten",
        "audit": "auditing:audit",
        "audit-context": "context:audit_context",
    },
    "Forget and take back": {
        "forget": "writing:forget",
        "restore": "writing:restore",
        "retract": "retracting:retract",
        "retract-all": "retracting:retract_all",
        "retractions": "retracting:retractions",
        "retraction": "retracting:app",
        "retract-everywhere": "everywhere:retract_everywhere",
        "retraction-everywhere": "everywhere:app",
    },
    "Scrub and prove": {
        "scrub": "scrub:scrub",
        "receipt": "receipt:app",
        "ledger": "ledger:app",
    },
    "Maintain and decide": {
        "maintain": "maintaining:maintain",
        "review": "maintaining:review",
        "proposals": "approvals:proposals",
        "approve": "approvals:approve",
        "reject": "approvals:reject",
        "policy": "approvals:policy",
        "set-policy": "approvals:set_policy",
    },
    "Move in and out": {
        "import": "transferring:import_file",
        "export": "transferring:export",
    },
    "Run": {
        "demo": "demo:demo",
        "up": "stack:up",
        "down": "stack:down",
        "status": "status:status",
        "doctor": "doctor:doctor",
        "requeue": "status:requeue",
        "worker": "stack:worker",
        "migrate": "stack:migrate",
        "reindex": "reindexing:reindex",
        "download": "download:download",
        "mcp": "mcp:mcp",
        "serve": "serving:serve",
        "token": "tokens:app",
    },
}


class _Overview(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        """Without Rich, which would double the time. Typer leaves the printing to this method."""
        page = ctx.make_formatter()
        self.format_usage(ctx, page)
        self.format_help_text(ctx, page)
        sections = {"Options": [(each.opts[0], getattr(each, "help", "")) for each in self.get_params(ctx)]}
        for heading, commands in COMMANDS.items():
            sections[heading] = [(name, SUMMARIES.get(name, "")) for name in commands]
        width = max(len(name) for rows in sections.values() for name, _ in rows)
        for heading, rows in sections.items():
            with page.section(typer.style(heading, bold=True)):
                page.write_dl([(typer.style(name.ljust(width), "cyan"), summary) for name, summary in rows])
        typer.echo(page.getvalue(), nl=False)


def build(asked: str | None = None) -> typer.Typer:
    """Only the command that was asked for, if it is known, since Typer is slow to build them all."""
    known = asked in ("--help", "--version") or any(asked in commands for commands in COMMANDS.values())
    app = typer.Typer(
        cls=_Overview, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="rich"
    )
    app.callback()(_root)
    for heading, commands in COMMANDS.items():
        for name, place in commands.items():
            if known and name != asked:
                continue
            module, attribute = place.split(":")
            command = getattr(import_module(f"ebbtide.cli.{module}"), attribute)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=heading)
            else:
                app.command(name, rich_help_panel=heading)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ebbtide {version('ebbtide')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Memory for LLM agents that stays current and can take things back."""

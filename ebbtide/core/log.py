"""Warnings, through structlog. It brings Rich with it, so it is imported when there is something to say."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Log:
    name: str

    def warning(self, event: str, /, **fields: object) -> None:
        import structlog

        structlog.get_logger(self.name).warning(event, **fields)

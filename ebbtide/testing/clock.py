"""The time in a test."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from ebbtide.domain.checks import Duration, Instant, checked
from ebbtide.errors import InvalidInput


class Clock:
    """It runs like the real one, from wherever it was last moved to. Python and Postgres both read it.

    What falls due by a move, such as the end of an undo window, is done before the move returns.
    """

    def __init__(self, move: Callable[[timedelta], None], shift: Callable[[], timedelta]) -> None:
        self._move, self._shift = move, shift

    def now(self) -> datetime:
        return datetime.now(UTC) + self._shift()

    def advance(self, by: timedelta | None = None, /, **units: float) -> None:
        """Move on by a `timedelta`, or by its arguments, as in `advance(days=7)`."""
        if (by is None) == (not units):
            raise InvalidInput("Give either a timedelta or its arguments, as in `advance(days=7)`.")
        try:
            by = timedelta(**units) if units else by
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidInput(f"`advance` takes what a timedelta takes: {error}.") from None
        self._move(checked("by", Duration, by))

    def move_to(self, moment: datetime) -> None:
        """Set the time. It can go back only until something is written."""
        self._move(checked("moment", Instant, moment) - self.now())

"""Keeping the users of one file out of each other's scope."""

from typing import Any

from ebbtide.errors import InvalidInput
from ebbtide.transfer.rows import Options


class OneUser:
    def __init__(self, options: Options) -> None:
        self._wanted = self._seen = options.user_id

    def is_wanted(self, user: Any) -> bool:
        return self._wanted is None or str(user) == self._wanted

    def require_same(self, user: Any) -> None:
        if user is None:
            return
        if self._seen not in (None, str(user)):
            raise InvalidInput(
                "it belongs to another user than the rows before it. "
                "Give each user a scope of their own, with --user-id."
            )
        self._seen = str(user)

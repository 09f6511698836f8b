"""The service's one error."""


class Refusal(Exception):
    """An answer other than 200. Its message never quotes the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

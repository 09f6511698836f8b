"""Every error that Ebbtide raises on purpose. No message may quote a user's content."""


class EbbtideError(Exception):
    """The base of Ebbtide's errors. `code` is stable, and is what Temporal and the audit trail show."""

    code = "error"


class InvalidInput(EbbtideError, ValueError):
    """An argument cannot be used as given. Nothing was written."""

    code = "invalid-input"


class NotFound(EbbtideError, LookupError):
    """Nothing readable in this scope has that id or key."""

    code = "not-found"


class Refused(EbbtideError):
    """The request is well formed, but the present state forbids it. Nothing was written."""

    code = "refused"


class TooLate(Refused):
    """The undo or recovery window has closed."""

    code = "too-late"


class ConfigurationError(EbbtideError):
    """The settings, the policy or the database's schema need an operator's attention."""

    code = "configuration"


class Unavailable(EbbtideError):
    """A service did not answer. Trying again later can succeed."""

    code = "unavailable"

    def __init__(self, service: str, advice: str = "") -> None:
        super().__init__(service, advice)
        self.service = service
        self.advice = advice or "Run `ebbtide status`, and `ebbtide up` if you use the local stack."
        self.code = f"{service.lower().replace(' ', '-')}-unavailable"

    def __str__(self) -> str:
        return f"{self.service} is not answering. {self.advice}"


class Timeout(EbbtideError, TimeoutError):
    """The wait ended before the work did. The work goes on."""

    code = "timeout"


class WorkFailed(EbbtideError):
    """Background work ended without its result: a retraction, a nightly run or a write set aside."""

    code = "work-failed"

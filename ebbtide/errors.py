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


# Each store sorts its library's errors, in one function, into the four below.


class Unavailable(EbbtideError):
    """An outage: a service did not answer. Trying again later can succeed, so background work waits."""

    code = "unavailable"
    _kind = "unavailable"
    _problem = "is not answering"

    def __init__(self, service: str, advice: str = "") -> None:
        super().__init__(service, advice)
        self.service = service
        self.advice = advice or "Run `ebbtide status`, and `ebbtide up` if you use the local stack."
        self.code = _code(service, self._kind)

    def __str__(self) -> str:
        return f"{self.service} {self._problem}. {self.advice}"


class BadCredentials(Unavailable, ConfigurationError):
    """A service refused a key, password or certificate. No item is at fault, so work waits as in an outage.

    The advice names the setting to fix.
    """

    _kind = "bad-credentials"
    _problem = "refused the credentials"


class Absent(Unavailable, ConfigurationError):
    """A service has no such database, namespace or model as a setting names. Work waits as in an outage.

    What Ebbtide itself makes on demand, such as a collection, is `NotFound` instead.
    """

    _kind = "absent"
    _problem = "lacks what the settings name"


class RefusedItem(InvalidInput):
    """A working service refused this one request, and would again. The item is set aside, and others go on."""

    code = "refused-item"

    def __init__(self, service: str, advice: str) -> None:
        super().__init__(service, advice)
        self.service = service
        self.advice = advice
        self.code = _code(service, "refused-item")

    def __str__(self) -> str:
        return f"{self.service} refused the request. {self.advice}"


def _code(service: str, kind: str) -> str:
    return f"{service.lower().replace(' ', '-')}-{kind}"


class Timeout(EbbtideError, TimeoutError):
    """The wait ended before the work did. The work goes on."""

    code = "timeout"


class WorkFailed(EbbtideError):
    """Background work ended without its result: a retraction, a nightly run or a write set aside."""

    code = "work-failed"

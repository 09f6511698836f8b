"""What a check finds, and running one so that its failure is a finding too."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ebbtide.core import failures

Level = Literal["ok", "warning", "failure", "skipped"]


class Verdict(NamedTuple):
    level: Level
    found: str
    change: str | None = None


def ok(found: str) -> Verdict:
    return Verdict("ok", found)


def warning(found: str, change: str) -> Verdict:
    """Ebbtide works, and gives less than it could."""
    return Verdict("warning", found, change)


def failure(found: str, change: str) -> Verdict:
    """Some of Ebbtide's work would fail."""
    return Verdict("failure", found, change)


def skipped(why: str) -> Verdict:
    return Verdict("skipped", why)


@dataclass(frozen=True)
class Finding:
    service: str
    check: str
    level: Level
    found: str
    change: str | None


@dataclass
class Examination:
    findings: list[Finding] = field(default_factory=list)

    def run(self, service: str, name: str, check: Callable[[], Verdict], *, needs: str | None = None) -> None:
        """`needs` names an earlier check, as in "postgres schema", without which this one could only fail."""
        try:
            verdict = check() if needs is None or self.passed(needs) else skipped(f"It needs: {needs}.")
        except Exception as error:
            verdict = _from_error(error)
        self.findings.append(Finding(service, name, *verdict))

    def passed(self, name: str) -> bool:
        return any(
            f"{each.service} {each.check}" == name and each.level in ("ok", "warning")
            for each in self.findings
        )


def _from_error(error: Exception) -> Verdict:
    if not failures.raised_by_us(error):  # A library's message may quote a URL with its password.
        place = failures.origin_of(error)
        return failure(
            f"Unexpected {type(error).__name__} at {place}.", "Check its settings, or report this."
        )
    advice: str = getattr(error, "advice", "")
    return Verdict("failure", str(error).removesuffix(advice).strip(), advice or None)

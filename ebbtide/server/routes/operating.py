"""Policy and maintenance."""

from typing import Any

from pydantic import BaseModel, Field

from ebbtide.domain.policy import Policy
from ebbtide.domain.report import Report, Review
from ebbtide.errors import InvalidInput
from ebbtide.server.access import Caller, Verbs
from ebbtide.server.fields import Body, InScope
from ebbtide.server.problems import Rejected

verb = Verbs("Operate")


class SetPolicy(InScope):
    overrides: dict[str, Any] = Field(
        description="Figures of the policy. Null takes an override back.",
        json_schema_extra={"propertyNames": {"enum": [*Policy.model_fields]}},
    )


class PolicyInForce(BaseModel):
    version: str
    figures: Policy


class Night(Body):
    dry_run: bool = False
    allow_large_prune: bool = False


class Maintain(Night, InScope):
    pass


class MaintainAll(Night):
    failed: bool = Field(default=False, description="Only the scopes that an earlier run failed for.")


@verb("policy", "operator")
def policy(body: InScope, caller: Caller) -> PolicyInForce:
    """The policy in force for the scope."""
    figures = caller.scope(body.scope).policy()
    return PolicyInForce(version=figures.version, figures=figures)


@verb("set_policy", "operator")
def set_policy(body: SetPolicy, caller: Caller) -> PolicyInForce:
    """Override figures for the scope."""
    scope = caller.scope(body.scope)
    if not body.overrides.keys() <= Policy.model_fields.keys():
        known = ", ".join(Policy.model_fields)
        raise InvalidInput(f"`overrides` has a figure that is not known. Choose from: {known}.")
    figures = scope.set_policy(**body.overrides)
    return PolicyInForce(version=figures.version, figures=figures)


@verb("review", "reviewer")
def review(body: InScope, caller: Caller) -> Review:
    """What is recalled on no independent evidence, is dormant or is due for review, and how the scope grows."""
    return caller.scope(body.scope).review()


@verb("maintain", "operator")
def maintain(body: Maintain, caller: Caller) -> Report:
    """Run the night for one scope now, and answer when it is done."""
    scope = caller.scope(body.scope)
    with caller.backend.waiting():
        return scope.maintain(**body.arguments())


@verb("maintain_all", "operator")
def maintain_all(body: MaintainAll, caller: Caller) -> Report:
    """Run the night for every scope that has work due. It needs a token for `*`. Check `failures`."""
    if not caller.grant.all_scopes:
        raise Rejected(
            403, "scope-forbidden", "This needs a token for all scopes. `maintain` takes one scope."
        )
    with caller.backend.waiting():
        return caller.backend.client.maintain(**body.arguments())

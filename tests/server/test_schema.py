"""Schemathesis against a running server. EBBTIDE_TEST_EXAMPLES makes the run longer."""

import os

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.specs.openapi.checks import positive_data_acceptance

from ebbtide.server.app import build
from tests.server.serving import Served
from tests.support.installation import Installation

pytestmark = pytest.mark.fuzz

EXAMPLES = int(os.environ.get("EBBTIDE_TEST_EXAMPLES", 4))
SCHEMA = schemathesis.openapi.from_dict(build(None).openapi())
OPERATIONS = [each.ok() for each in SCHEMA.get_all_operations()]


@pytest.fixture(scope="module")
def target(servers, tmp_path_factory):
    """An installation of its own, since the calls include `maintain_all`."""
    installation = Installation(servers, tmp_path_factory.mktemp("home"))
    installation.start_worker()
    with Served(installation) as server:
        yield server
    installation.close()


def things_to_name(caller, path):
    memory = caller.memory
    memory.set_policy(detect_changes=False)
    id = memory.remember("Drinks tea", key="drink").id
    if path.endswith(("approve", "reject")):
        memory.forget(memory.remember("No peanuts", kind="constraint"))
        id = memory.proposals()[0].id
    elif "conversation" in path:
        id = memory.remember("Had tea", kind="episodic", session="monday").id
    elif "retraction" in path:
        id = memory.retract(id, undo_window="1h").id
    return {"scope": caller.scope, "id": id, "ids": [id], "sources": [id], "wait": 0.01}


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda each: each.path)
def test_generated_requests_get_the_documented_answers(target, operation):
    caller = target.caller("operator", patterns=["*"])
    real = things_to_name(caller, operation.path)
    modes = list(GenerationMode) if operation.body else [GenerationMode.POSITIVE]

    @settings(max_examples=EXAMPLES)
    @given(data=st.data())
    def answers_as_documented(mode, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        if mode.is_positive and isinstance(case.body, dict):
            # Random ids would all stop at 404.
            case.body = case.body | {name: value for name, value in real.items() if case.body.get(name)}
        case.call_and_validate(
            base_url=target.url,
            timeout=120,
            headers={"Authorization": f"Bearer {caller.token}"},
            # A schema cannot say all that is refused, such as a text of spaces or a `get` with no id or key.
            excluded_checks=[positive_data_acceptance],
        )

    for mode in modes:
        answers_as_documented(mode)

"""Today's workflows must be able to carry on every run that was recorded. `record.py` records more."""

import asyncio
import base64
import json
import re
from pathlib import Path

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from ebbtide.workers import wiring

RECORDED = sorted(Path(__file__).parent.glob("histories/*/*.json"))


def failures(documents):
    """The replay's error for each history that has one."""

    async def replay():
        # The sandbox is for catching mistakes in a live run, and every other test has it on.
        replayer = Replayer(workflows=wiring.WORKFLOWS, workflow_runner=UnsandboxedWorkflowRunner())

        async def histories():
            for each in documents.values():
                yield WorkflowHistory.from_json(each["workflowId"], {"events": each["events"]})

        async with replayer.workflow_replay_iterator(histories()) as results:
            return [each.replay_failure async for each in results]

    return {name: error for name, error in zip(documents, asyncio.run(replay()), strict=True) if error}


@pytest.fixture(scope="module")
def documents():
    return {f"{path.parent.name}/{path.stem}": json.loads(path.read_text()) for path in RECORDED}


def test_every_recorded_history_replays(documents):
    assert failures(documents) == {}


def test_a_history_with_other_steps_does_not_replay():
    recorded = next(path for path in RECORDED if path.stem == "retract-completed").read_text()

    [error] = failures(
        {"altered": json.loads(recorded.replace('"name":"verify"', '"name":"other"'))}
    ).values()

    assert isinstance(error, workflow.NondeterminismError)


def test_every_registered_workflow_has_a_history(documents):
    starts = [each["events"][0]["workflowExecutionStartedEventAttributes"] for each in documents.values()]
    registered = {workflow._Definition.must_from_class(each).name for each in wiring.WORKFLOWS}

    missing = registered - {each["workflowType"]["name"] for each in starts}

    assert missing == set(), "Add a scenario, and run `python -m tests.replay.record`."


def test_no_history_names_the_machine_that_recorded_it():
    for path in RECORDED:
        text = path.read_text()
        payloads = [base64.b64decode(each).decode() for each in re.findall(r'"data":"([^"]*)"', text)]
        plain = re.sub(r'"data":"[^"]*"', "", text) + "\n".join(payloads)

        assert re.findall(r'\d+@[\w.-]+|"identity"|[" ]/\w+/\w+|127\.0\.0\.1', plain) == [], path.name

"""Record workflow histories for the replay test: `python -m tests.replay.record [--replace] [SCENARIO...]`.

They go to a folder named after the version. A released version's histories stand for runs that may still be
in flight at an upgrade, so they are never recorded again: change the workflow under `workflow.patched`.
"""

import argparse
import json
import os
import tempfile
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from ebbtide import logs
from ebbtide.local.stack import Stack
from ebbtide.settings import Settings
from tests.replay.scenarios import EXTENSIONS, SCENARIOS, Breakable
from tests.support.installation import Installation, create_template, eventually

FOLDER = Path(__file__).parent / "histories" / version("ebbtide")
# These name the recording machine, and a replay reads none of them.
_LOCAL = {"identity", "stackTrace", "workerInstanceKey", "workerVersion"}


def _without_the_machine(fields):
    if fields.get("kind") == "TASK_QUEUE_KIND_STICKY":
        fields["name"] = "sticky"
    return {name: value for name, value in fields.items() if name not in _LOCAL}


def _save(site, name, workflow_id, run_id=None):
    """Write the history once the run has ended, and then those of its children."""

    def ask(method):
        return site.temporal(
            lambda client: getattr(client.get_workflow_handle(workflow_id, run_id=run_id), method)()
        )

    eventually(lambda: ask("describe").close_time)
    events = json.loads(ask("fetch_history").to_json(), object_hook=_without_the_machine)["events"]
    lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
    (FOLDER / f"{name}.json").write_text(f'{{"workflowId":"{workflow_id}","events":[\n{lines}\n]}}\n')
    print(f"{name}: {len(events)} events")
    children = filter(None, (event.get("childWorkflowExecutionStartedEventAttributes") for event in events))
    # Of each kind of child, one is enough.
    for kind, child in {each["workflowType"]["name"]: each["workflowExecution"] for each in children}.items():
        _save(site, f"{name}.{kind}", child["workflowId"], child["runId"])


def record(names):
    FOLDER.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        kept_home = os.environ.get("EBBTIDE_TEST_HOME")
        stack = Stack(Settings.load(home=kept_home or home / "stack"))
        if not kept_home:
            cleanup.callback(stack.down)
        stack.up(["postgres", "qdrant", "cache", "temporal"])
        create_template(stack.connection())
        site = Installation(stack.connection(), home)
        cleanup.callback(site.close)
        site.start_worker(EXTENSIONS, [Breakable()])
        for name in names:
            _save(site, name, SCENARIOS[name](site))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help="all that have no history yet, by default")
    parser.add_argument("--replace", action="store_true", help="record this version's histories again")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario is called {unknown.pop()}. Choose from: {', '.join(SCENARIOS)}")
    logs.configure(Settings.load(log_level="error"))
    wanted = arguments.scenarios or SCENARIOS
    record([name for name in wanted if arguments.replace or not (FOLDER / f"{name}.json").exists()])

"""What the deployment files' own tools cannot know. `make check-infra` runs those."""

import re
from pathlib import Path

import yaml

from ebbtide.cli.app import COMMANDS
from ebbtide.settings import Settings

INFRA = Path(__file__).parents[2] / "infra"
SERVICES = yaml.safe_load((INFRA / "compose.yaml").read_text())["services"]


def test_one_service_builds_the_image_and_the_others_wait_for_it():
    ours = {name: service for name, service in SERVICES.items() if service["image"] == "ebbtide"}
    [builder] = [name for name, service in ours.items() if "build" in service]
    assert all(builder in service["depends_on"] for name, service in ours.items() if name != builder)


def test_every_setting_and_command_that_they_name_exists():
    text = "\n".join(path.read_text() for path in INFRA.rglob("[!.]*") if path.is_file())
    assert {name.lower() for name in re.findall(r"EBBTIDE_(\w+)", text)} <= set(Settings.model_fields)
    named = {service["command"][0] for service in SERVICES.values() if service["image"] == "ebbtide"}
    named |= set(re.findall(r'(?:args: \[|CMD \["|RUN \["ebbtide", ")([a-z]+)', text))
    assert named <= {name for commands in COMMANDS.values() for name in commands}

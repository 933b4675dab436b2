"""What can be known of the Dockerfile and the compose file without a container engine."""

import json
import re
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from gencner.cli import app
from gencner.server.limits import DEFAULT_GRACE_SECONDS
from gencner.server.process import EXIT_SECONDS
from gencner.system.bundled import STARTER

REPOSITORY = Path(__file__).parents[2]
SERVICES = yaml.safe_load((REPOSITORY / "compose.yaml").read_text())["services"]
IMAGE_COMMAND = json.loads(re.findall(r"(?m)^CMD (.*)", (REPOSITORY / "Dockerfile").read_text())[0])


@pytest.mark.parametrize("command", [IMAGE_COMMAND, SERVICES["gencner"]["command"]])
def test_the_commands_parse_and_keep_the_key_required(command):
    name, *arguments = command
    options = get_command(app).commands[name].make_context(name, arguments).params
    assert (options["host"], options["allow_no_key"]) == ("0.0.0.0", False)


def test_vllm_runs_the_starters_base_model_out_of_reach():
    defaults = dict(re.findall(r"\$\{(\w+):-(.*?)}", " ".join(SERVICES["vllm"]["command"])))
    manifest = (STARTER / "manifest.json").read_text()
    assert f'"{defaults["BASE_MODEL"]}"' in manifest and f'"{defaults["REVISION"]}"' in manifest
    assert "ports" not in SERVICES["vllm"]


def test_the_container_outlasts_the_grace_period():
    assert int(SERVICES["gencner"]["stop_grace_period"].rstrip("s")) > DEFAULT_GRACE_SECONDS + EXIT_SECONDS

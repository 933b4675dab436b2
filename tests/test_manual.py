"""The commands of the README and the tutorial, run as a reader would run them."""

import json
import re
import shlex
import shutil
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gencner.cli import app
from gencner.store.store import Store
from support.serving import serving

REPOSITORY = Path(__file__).parents[1]
pytestmark = pytest.mark.starter


def run_page(page, folder):
    """Each command's output. A server stays up for the rest of the page, on a free port."""
    blocks = re.findall(r"```sh\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)
    for inputs in ("docs/dishes", "examples"):
        shutil.copytree(REPOSITORY / inputs, folder / inputs)
    lines, outputs, running, store = "".join(blocks).splitlines(), [], None, None
    with chdir(folder), ExitStack() as servers:
        for program, *words in filter(None, (shlex.split(line, comments=True) for line in lines)):
            if program == "curl":
                running.wait_for(version=Store.open(store).manifest.version)
                route, body = words[0].removeprefix("http://127.0.0.1:8000"), json.loads(words[-1])
                outputs.append(running.http.post(route, json=body).raise_for_status().text)
            elif words[:2] == ["serve", "--adapters"]:
                store = folder / words[2]
                running = servers.enter_context(serving(store, mode="fast"))
            elif program == "gencner":
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert result.exit_code == 0, result.output
                outputs.append(result.stdout)
    return outputs


def found_in(answer):
    return [(entity["text"], entity["label"]) for entity in json.loads(answer)["results"][0]["entities"]]


def test_the_readme_learns_a_type_into_a_running_server(tmp_path):
    answer = run_page("README.md", tmp_path)[-1]
    assert found_in(answer) == [("Lena Fischer", "person"), ("lamb tagine", "dish"), ("Cork", "location")]


def test_the_tutorials_labels_beat_the_name_and_are_served(tmp_path):
    *outputs, answer = run_page("docs/tutorial.md", tmp_path)
    by_name, learned = (float(f1) for f1 in re.findall(r"micro\s+\S+\s+\S+\s+(\S+)", "".join(outputs)))
    assert learned > max(by_name, 80)
    assert ("lamb tagine", "dish") in found_in(answer)

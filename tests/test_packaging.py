import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gencner.store.store import Store
from gencner.system.bundled import STARTER

REPOSITORY = Path(__file__).parents[1]
WHOLE_STORE = """
from gencner.store.store import Store
store = Store.open()
print(len([store.verified(folder) for folder in store.manifest.folders]))
"""
STRAYS = ("work/stopped.checkpoint", "history/000001.json", "customers.csv")
pytestmark = pytest.mark.starter


def pip(command, *arguments):
    subprocess.run([sys.executable, "-m", "pip", command, "--quiet", "--no-deps", *arguments], check=True)


def wheel_of_a_used_checkout(folder):
    checkout = folder / "checkout"
    shutil.copytree(REPOSITORY, checkout, ignore=shutil.ignore_patterns(".*", "eval", "tests"))
    shutil.copy(REPOSITORY / ".gitignore", checkout)
    for stray in STRAYS:
        (checkout / "adapters" / stray).parent.mkdir(exist_ok=True)
        (checkout / "adapters" / stray).touch()
    pip("wheel", "--wheel-dir", folder, checkout)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(("source", "mode"), [("wheel", "cascade"), ("git", "fast")])
def test_an_installed_copy_extracts_from_another_folder(source, mode, tmp_path):
    requirement = wheel_of_a_used_checkout(tmp_path) if source == "wheel" else f"git+{REPOSITORY.as_uri()}"
    site = tmp_path / "site"
    pip("install", "--target", site, requirement)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *command], cwd=tmp_path, env=environment, text=True)

    assert run("-c", "from gencner.system import bundled; print(bundled.STARTER)").startswith(str(site))
    assert (site / "gencner/_bundled/prompts/compact.toml").is_file()
    assert not any((site / "gencner/_bundled/adapters" / stray).exists() for stray in STRAYS)
    for kept in ("gencner/learning/texts/everyday.txt", "gencner-*/licenses/LICENSE"):
        assert list(site.glob(kept))
    assert json.loads(run("-c", WHOLE_STORE)) == len(Store.open().manifest.folders)
    text = "Lena Fischer was born in Cork."
    record = json.loads(run(site / "bin/gencner", "extract", "--mode", mode, "--text", text))
    assert [(e["text"], e["label"]) for e in record["entities"]] == [
        ("Lena Fischer", "person"),
        ("Cork", "location"),
    ]


def test_the_starter_is_small_and_pruned():
    sizes = [path.stat().st_size for path in STARTER.rglob("*") if path.is_file()]
    assert sum(sizes) < 50e6
    assert max(sizes) < 25e6
    assert not list(STARTER.glob("history/*"))

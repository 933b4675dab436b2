"""How long `learn` takes, as a whole command."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from eval.speed.report import Section, Target
from eval.speed.setting import Setting
from gencner.store.store import Store

SENTENCES = 200
MOST_GIGABYTES = 2

_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def learning(setting: Setting) -> Section:
    runs = {name: _run(setting, options) for name, options in (("`--quick`", ["--quick"]), ("default", []))}
    return Section(
        "Learning",
        f"`gencner learn` adds the organizations of {SENTENCES} CoNLL-2003 sentences, as `group`, to "
        "the starter. Each command runs once, with the trunk's int8 form already in the cache.",
        ["options", "seconds", "peak memory, GB"],
        [[name, f"{seconds:.0f}", f"{gigabytes:.2f}"] for name, (seconds, gigabytes) in runs.items()],
        [Target("GB with `--quick`", runs["`--quick`"][1], MOST_GIGABYTES, at_most=True)],
    )


def _run(setting: Setting, options: list[str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        store, train = Store.open().copy_to(Path(folder, "store")).root, Path(folder, "train.jsonl")
        documents = setting.sample("conll2003", "train", SENTENCES)
        records = ({"text": d.text, "entities": [m._asdict() for m in d.mentions]} for d in documents)
        train.write_text("".join(json.dumps(record) + "\n" for record in records))
        command = [sys.executable, "-m", "gencner"]
        subprocess.run([*command, "extract", "--text", "Ada left."], check=True, capture_output=True)
        command += ["learn", "groups", "--train", str(train), "--adapters", str(store), *options]
        started = time.perf_counter()
        peak = peak_bytes([*command, "--map", "organization=group", "--labels", "group"])
        return time.perf_counter() - started, peak / 1e9


def peak_bytes(command: list[str]) -> int:
    """A child's peak starts from its parent's, so a small process stands between this one and the command."""
    launched = subprocess.run([sys.executable, "-c", _LAUNCHER, *command], check=True, stdout=subprocess.PIPE)
    return 1024 * int(launched.stdout)  # Linux counts kibibytes

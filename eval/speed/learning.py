"""How long `learn` takes, as a whole command."""

import json
import os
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
        process = subprocess.Popen([*command, "--map", "organization=group", "--labels", "group"])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(status, command)
        return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9  # Linux counts kibibytes

"""How long `learn` takes, as a whole command."""

import json
import tempfile
from pathlib import Path

from eval.speed.report import Section, Target
from eval.speed.setting import Setting
from eval.speed.watching import GENCNER, Usage, watched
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
        [[name, f"{run.seconds:.0f}", f"{run.peak / 1e9:.2f}"] for name, run in runs.items()],
        [Target("GB with `--quick`", runs["`--quick`"].peak / 1e9, MOST_GIGABYTES, at_most=True)],
    )


def _run(setting: Setting, options: list[str]) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        store, train = Store.open().copy_to(Path(folder, "store")).root, Path(folder, "train.jsonl")
        documents = setting.sample("conll2003", "train", SENTENCES)
        records = ({"text": d.text, "entities": [m._asdict() for m in d.mentions]} for d in documents)
        train.write_text("".join(json.dumps(record) + "\n" for record in records))
        watched(*GENCNER, "extract", "--text", "Ada left.")
        options = [*options, "--map", "organization=group", "--labels", "group"]
        return watched(*GENCNER, "learn", "groups", "--train", train, "--adapters", store, *options)

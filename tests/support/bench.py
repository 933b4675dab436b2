"""A toy spec with its data, run through `gencner eval` on the tiny models."""

import json
from unittest import mock

from typer.testing import CliRunner

from gencner.cli import app
from gencner.learning.presets import PRESETS
from support import tiny, toy

SPEC = """
title = "Toy"
[protocol]
kind = "spankl"
train = "train.jsonl"
dev = "dev.jsonl"
test = "test.jsonl"
tasks = {{ people = ["person"], places = ["location", "org*"] }}
orders = {{ perm0 = [0, 1] }}
[defaults]
encoder = "{encoder}"
base_model = "{base_model}"
epochs = 6
batch_size = 8
rate = 3e-3
[methods]
{methods}
"""


def tokenised(count, seed):
    """Toy records with their full stops set apart, as in a benchmark's files."""
    return [record | {"text": record["text"][:-1] + " ."} for record in toy.records(count, seed)]


class Bench:
    def __init__(self, folder, models, methods):
        self.folder, self.models, self.output = folder, models, folder / "out"
        for seed, (name, count) in enumerate({"train": 300, "dev": 40, "test": 40}.items()):
            toy.write_jsonl(folder / f"{name}.jsonl", tokenised(count, seed))
        self.write_spec(methods)

    def write_spec(self, methods, edit=lambda spec: spec):
        (self.folder / "spec.toml").write_text(edit(SPEC.format(methods=methods, **self.models)))

    def run(self, *options, generator_steps=20):
        arguments = [
            "eval",
            self.folder / "spec.toml",
            "--data",
            self.folder,
            "--output",
            self.output,
            *options,
        ]
        with (
            mock.patch.dict(PRESETS, cpu=tiny.preset(80, generator_steps)),
            mock.patch("gencner.learning.background._shipped", return_value=toy.BACKGROUND),
            mock.patch("gencner.evaluation.methods.baseline.HEAD_RATE", 1e-2),
            mock.patch("gencner.evaluation.runner.LATENCY_DOCUMENTS", 2),
        ):
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        self.log, report = result.stderr, self.output / "report.json"
        return (
            {row["name"]: row for row in json.loads(report.read_text())["rows"]} if report.exists() else None
        )

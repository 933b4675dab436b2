"""The `extract` command with the starter: its start, its memory, and ten times the input."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from statistics import median_low
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import psutil

from eval.speed.report import Section, Target
from eval.speed.setting import Setting
from gencner.entities import MODES, Mode

FLAT_MEMORY = 1.1


class _Run(NamedTuple):
    seconds: float
    megabytes: float


def scaling(setting: Setting) -> Section:
    texts = [document.text for document in setting.sample("conll2003", "test", setting.sentences)]
    tenfold = list(islice(cycle(texts), 10 * len(texts)))
    _extract(setting, "fast", texts[:1])  # which converts the filter
    runs = {
        **{f"`{mode}`, one sentence": _extract(setting, mode, texts[:1]) for mode in MODES},
        **{
            f"`{m}`, {setting.generated} sentences": _extract(setting, m, texts[: setting.generated])
            for m in MODES
        },
    }
    start, targets = runs["`fast`, one sentence"].seconds, []
    for shape, arrange in (("documents", list), ("one document", lambda each: ["\n\n".join(each)])):
        small, large = (_median_run(setting, arrange(each)) for each in (texts, tenfold))
        runs |= {f"`fast`, {len(texts):,} as {shape}": small, f"`fast`, {len(tenfold):,} as {shape}": large}
        slower = (large.seconds - start) / (small.seconds - start)
        targets.append(Target(f"time after the start, ten times as {shape}", slower, 11, at_most=True))
        if shape == "documents":
            targets.append(
                Target(
                    "memory, ten times as documents",
                    large.megabytes / small.megabytes,
                    FLAT_MEMORY,
                    at_most=True,
                )
            )
    return Section(
        "Start-up, memory and larger inputs",
        "`gencner extract` with the starter, in a new process each time. The larger inputs are repeated.",
        ["run", "seconds", "peak MB"],
        [[name, f"{run.seconds:.1f}", f"{run.megabytes:.0f}"] for name, run in runs.items()],
        targets,
    )


def _median_run(setting: Setting, texts: Sequence[str]) -> _Run:
    return median_low(_extract(setting, "fast", texts) for _ in range(setting.repeats))


def _extract(setting: Setting, mode: Mode, texts: Sequence[str]) -> _Run:
    with NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in texts)
        file.flush()
        options = [
            "--mode",
            mode,
            "--engine",
            setting.engine,
            "--output",
            os.devnull,
            "--output-format",
            "jsonl",
        ]
        command = [sys.executable, "-m", "gencner", "extract", file.name, *options]
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stderr=subprocess.DEVNULL)
        # A child's own record of its peak starts from this process's, so it is watched from outside.
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return _Run(time.perf_counter() - started, peak / 1e6)

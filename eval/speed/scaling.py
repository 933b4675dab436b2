"""The `extract` command with the starter: its start, its memory, and ten times the input."""

import json
import os
import sys
import time
import timeit
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from statistics import fmean
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import NamedTuple

import psutil

from eval.speed.peers import FILTERED_MODES
from eval.speed.report import Section, Target
from eval.speed.setting import Setting
from eval.speed.timing import WARM_UP_SENTENCES, tagger_of
from gencner import GencnerError
from gencner.entities import MODES, Mode
from gencner.pipeline import Options

FLAT_MEMORY = 1.1


class _Run(NamedTuple):
    seconds: float
    megabytes: float


def scaling(setting: Setting) -> Section:
    _extract(setting, "fast", ["A first run converts the filter."])
    runs = {f"`{mode}`, one sentence": _extract(setting, mode, ["Lena visited Cork."]) for mode in MODES}
    targets = []
    for mode, size in zip(FILTERED_MODES, (setting.sentences, setting.generated), strict=True):
        # Not copies of the smaller input, since the engine computes equal texts once.
        texts = [document.text for document in setting.sample("conll2003", "train", 10 * size)]
        by_size = {len(each): _extract(setting, mode, each) for each in (texts[::10], texts)}
        runs |= {f"`{mode}`, {count:,} sentences": run for count, run in by_size.items()}
        small, large = by_size.values()
        grown = large.megabytes / small.megabytes
        targets.append(Target(f"`{mode}` memory, ten times the documents", grown, FLAT_MEMORY, at_most=True))
        targets += _tenfold_times(setting, mode, texts)
    return Section(
        "Start-up, memory and larger inputs",
        "The starter on CoNLL-2003 training sentences. Each run is `gencner extract` in a new process. The "
        "targets for time are measured after the start: the larger input against the mean of its tenths.",
        ["run", "seconds", "peak MB"],
        [[name, f"{run.seconds:.1f}", f"{run.megabytes:.0f}"] for name, run in runs.items()],
        targets,
    )


def _tenfold_times(setting: Setting, mode: Mode, texts: list[str]) -> Iterator[Target]:
    tagger = tagger_of(setting.pipeline(setting.store("starter")), Options(mode))
    tagger(texts[:WARM_UP_SENTENCES])
    for shape, arrange in (("documents", list), ("one document", lambda each: ["\n\n".join(each)])):
        inputs = (texts, *(texts[first::10] for first in range(10)))
        whole, *tenths = (timeit.timeit(partial(tagger, arrange(each)), number=1) for each in inputs)
        yield Target(f"`{mode}` time, ten times as {shape}", whole / fmean(tenths), 11, at_most=True)


def _extract(setting: Setting, mode: Mode, texts: Sequence[str]) -> _Run:
    with NamedTemporaryFile("w", suffix=".jsonl") as file, TemporaryFile("w+") as messages:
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
        process = psutil.Popen(command, stderr=messages)
        # A child's own record of its peak starts from this process's, so it is watched from outside.
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            messages.seek(0)
            raise GencnerError(f"`gencner extract` failed, and said:\n{messages.read()}")
        return _Run(time.perf_counter() - started, peak / 1e6)

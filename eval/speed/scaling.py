"""The `extract` command itself: its start, its memory, and ten times the input."""

import json
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from eval.speed.peers import FILTERED_MODES
from eval.speed.report import Section, Target
from eval.speed.setting import Setting
from eval.speed.timing import WARM_UP_SENTENCES, tagger_of
from gencner import GencnerError
from gencner.entities import MODES, Mode
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.store.store import Store

FLAT_MEMORY = 1.1


class _Run(NamedTuple):
    """Loading a model takes more memory than running it, and would hide growth: `working` leaves it out."""

    seconds: float
    peak: int
    working: int

    def cells(self) -> list[str]:
        return [f"{self.seconds:.1f}", f"{self.peak / 1e6:.0f}", f"{self.working / 1e6:.0f}"]


def scaling(setting: Setting) -> Section:
    store = setting.store(setting.any_store)
    extract = partial(_extract, store, setting.engine)
    extract("fast", ["A first run converts the filter."])
    runs = {f"`{mode}`, one sentence": extract(mode, ["Lena visited Cork."]) for mode in MODES}
    # Not copies of the smaller input, since the engine computes equal texts once.
    texts = [document.text for document in setting.sample("conll2003", "train", 10 * setting.sentences)]
    targets = []
    for mode in FILTERED_MODES:
        by_size = {len(each): extract(mode, each) for each in (texts[::10], texts)}
        runs |= {f"`{mode}`, {count:,} sentences": run for count, run in by_size.items()}
        small, large = by_size.values()
        grown = large.working / small.working
        targets.append(Target(f"`{mode}` memory, ten times the documents", grown, FLAT_MEMORY, at_most=True))
    pipeline = setting.pipeline(store)
    targets += _tenfold_times(pipeline, "fast", texts, setting.repeats)
    targets += _tenfold_times(pipeline, "cascade", texts[: 10 * setting.generated], setting.repeats)
    return Section(
        "Start-up, memory and larger inputs",
        f"The {setting.any_store} store on CoNLL-2003 training sentences. Each row is one run of `gencner "
        "extract` in a new process. The targets are measured after the start: memory from the first result "
        f"on, and the time of the larger input ({10 * setting.generated:,} sentences in `cascade`) against "
        "the mean of its tenths, as the median of the repeats.",
        ["run", "seconds", "peak MB", "from the first result on"],
        [[name, *run.cells()] for name, run in runs.items()],
        targets,
    )


def _tenfold_times(pipeline: Pipeline, mode: Mode, texts: list[str], repeats: int) -> Iterator[Target]:
    tagger = tagger_of(pipeline, Options(mode))
    tagger(texts[:WARM_UP_SENTENCES])

    def ratio(arrange: Callable[[list[str]], list[str]]) -> float:
        inputs = (texts, *(texts[first::10] for first in range(10)))
        whole, *tenths = (timeit.timeit(partial(tagger, arrange(each)), number=1) for each in inputs)
        return whole / fmean(tenths)

    for shape, arrange in (("documents", list), ("one document", lambda each: ["\n\n".join(each)])):
        ratios = [ratio(arrange) for _ in range(repeats)]
        yield Target(f"`{mode}` time, ten times as {shape}", median(ratios), 11, at_most=True)


def _extract(store: Store, engine: str, mode: Mode, texts: Sequence[str]) -> _Run:
    with TemporaryDirectory() as folder:
        source, results, messages = (Path(folder, name) for name in ("texts.jsonl", "results", "messages"))
        source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        options = [f"--adapters={store.root}", f"--mode={mode}", f"--engine={engine}"]
        command = [sys.executable, "-u", "-m", "gencner", "extract", str(source), *options]
        started, peak, working = time.perf_counter(), 0, 0
        with results.open("w") as stdout, messages.open("w") as stderr:
            process = psutil.Popen(command, stdout=stdout, stderr=stderr)
        # A child's own record of its peak starts from this process's, so it is watched from outside.
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                held = process.memory_info().rss
                peak = max(peak, held)
                working = max(working, held) if results.stat().st_size else held
            time.sleep(0.02)
        if process.returncode:
            raise GencnerError(f"`gencner extract` failed, and said:\n{messages.read_text()}")
        return _Run(time.perf_counter() - started, peak, working)

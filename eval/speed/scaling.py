"""The `extract` command itself: its start, its memory, and ten times the input."""

import json
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

from eval.speed.peers import FILTERED_MODES
from eval.speed.report import Section, Target
from eval.speed.setting import Setting
from eval.speed.timing import WARM_UP_SENTENCES, tagger_of
from eval.speed.watching import GENCNER, Usage, watched
from gencner.entities import MODES, Mode
from gencner.extraction.options import Options
from gencner.extraction.pipeline import Pipeline
from gencner.store.store import Store

FLAT_MEMORY = 1.1
SURE_SENTENCE, MOST_OVER_FAST = "Angela Merkel flew to Paris.", 1.5


def scaling(setting: Setting) -> Section:
    store = setting.store(setting.any_store)
    extract = partial(_extract, store, setting.engine)
    extract("fast", ["A first run converts the filter."])
    alone = {mode: extract(mode, [SURE_SENTENCE]) for mode in MODES}
    runs = {f"`{mode}`, one sentence": run for mode, run in alone.items()}
    targets = [
        Target(f"one sentence's {name}, `cascade` over `fast`", ratio, MOST_OVER_FAST, at_most=True)
        for name, ratio in (
            ("time", alone["cascade"].seconds / alone["fast"].seconds),
            ("memory", alone["cascade"].peak / alone["fast"].peak),
        )
    ]
    # Not copies of the smaller input, since the engine computes equal texts once.
    texts = [document.text for document in setting.sample("conll2003", "train", 10 * setting.sentences)]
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
        f'extract` in a new process. The one sentence is "{SURE_SENTENCE}" Growth is measured after the '
        "start: memory from the first result on, and the time of the larger input "
        f"({10 * setting.generated:,} sentences in `cascade`) against the mean of its tenths, as the median "
        "of the repeats.",
        ["run", "seconds", "peak MB", "from the first result on"],
        [[name, *_cells(run)] for name, run in runs.items()],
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


def _extract(store: Store, engine: str, mode: Mode, texts: Sequence[str]) -> Usage:
    with TemporaryDirectory() as folder:
        source = Path(folder, "texts.jsonl")
        source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        options = [f"--adapters={store.root}", f"--mode={mode}", f"--engine={engine}"]
        return watched(*GENCNER, "extract", source, *options)


def _cells(run: Usage) -> list[str]:
    return [f"{run.seconds:.1f}", f"{run.peak / 1e6:.0f}", f"{run.working / 1e6:.0f}"]

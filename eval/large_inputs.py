"""What a million terms cost, and what `suggest` costs beside `fast`: python -m eval.large_inputs DATA

DATA holds conll2003. Times are CPU time, so hold it to one core, as with `taskset -c 0`.
"""

import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import psutil
import typer

import gencner
from eval.scripts import run_script
from eval.speed.report import Section, Target
from gencner.corpus.reading import read_labelled
from gencner.store.store import Store
from gencner.system import hardware

FLAT_MEMORY = 1.1
HEADINGS = ("run", "CPU seconds")


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def megabytes() -> float:
    return float(psutil.Process().memory_info().rss) / 1e6


def rows(seconds: Mapping[str, float]) -> list[list[str]]:
    return [[name, f"{each:.1f}"] for name, each in seconds.items()]


def extracting(extractor: gencner.Extractor, texts: Sequence[str], labels: list[str] | None = None) -> float:
    extractor.extract(texts[0])
    return cpu_seconds(lambda: sum(len(result.entities) for result in extractor.pipe(texts, labels=labels)))


def suggesting(texts: Sequence[str], timed: int) -> Section:
    held: list[float] = []

    def watched() -> Iterator[str]:
        for at, text in enumerate(texts):
            if at % 100 == 0:
                held.append(megabytes())
            yield text

    fast = extracting(gencner.Extractor.load(mode="fast"), texts[:timed], ["organization"])
    scan = cpu_seconds(lambda: gencner.suggest(watched(), task="organization", count=100))
    early, late = max(held[: len(held) // 4]), max(held)
    return Section(
        "`suggest`",
        "It chooses 100 CoNLL-2003 sentences for the starter's organizations, and its time includes loading. "
        f"The process holds {early:.0f} MB after a quarter of them, and {late:.0f} MB at the end.",
        HEADINGS,
        rows({f"`fast`, {timed:,} sentences": fast, f"`suggest`, {len(texts):,} sentences": scan}),
        [
            Target("speed, over `fast`'s", (len(texts) / scan) / (timed / fast), 0.8),
            Target("memory, four times the sentences", late / early, FLAT_MEMORY, at_most=True),
        ],
    )


def invented_terms(texts: Sequence[str], count: int) -> list[str]:
    """Two or three of the texts' own words, so that matches keep starting. Some have marks, as names do."""
    words = sorted({word for text in texts for word in text.split() if word.isalpha()})
    generator, terms = random.Random(0), set[str]()
    while len(terms) < count:
        name = " ".join(generator.choices(words, k=generator.randint(2, 3)))
        terms.add(name + generator.choice(["", "", "", " Ltd", ", Inc.", " & Söhne"]))
    return sorted(terms)


def with_terms(texts: Sequence[str], timed: int, count: int) -> Section:
    with TemporaryDirectory() as folder:
        store, listed = Path(folder, "store"), Path(folder, "terms.txt")
        Store.open().copy_to(store)
        listed.write_text("\n".join(invented_terms(texts, count)), encoding="utf-8")
        learning = cpu_seconds(lambda: gencner.learn("customer", terms=listed, adapters=store))
        without = extracting(gencner.Extractor.load(mode="fast"), texts[:timed])
        start = time.process_time()
        extractor = gencner.Extractor.load(store, mode="fast")
        extractor.extract(texts[0])  # the terms are loaded when they are first needed
        loading = time.process_time() - start
        beside = extracting(extractor, texts[:timed])
    runs = {"`learn --terms`": learning, "loading the store, and a first answer": loading}
    return Section(
        f"{count:,} terms",
        f"They join the starter, which reads {timed:,} CoNLL-2003 sentences in `fast`. "
        f"The process then holds {megabytes():.0f} MB.",
        HEADINGS,
        rows(runs | {"`fast` without them": without, "`fast` with them": beside}),
        [
            Target("seconds to load", loading, 15, at_most=True),
            Target("speed with them, over that without", without / beside, 0.5),
        ],
    )


def main(
    data: Annotated[Path, typer.Argument(help="The folder with conll2003.")],
    sentences: Annotated[int, typer.Option(min=400, help="For `suggest` to scan.")] = 100_000,
    timed: Annotated[int, typer.Option(min=1, help="Sentences on which `fast` is timed.")] = 2000,
    terms: Annotated[int, typer.Option(min=1)] = 1_000_000,
) -> None:
    texts = sorted({document.text for document in read_labelled(data / "conll2003" / "train.txt").documents})
    random.Random(0).shuffle(texts)
    # The file has fewer, and an exact repeat would be skipped.
    texts = [f"{texts[n % len(texts)]} ({n // len(texts) + 1})" for n in range(sentences)]
    print(suggesting(texts, min(timed, len(texts))).markdown(), end="\n\n", flush=True)
    print(with_terms(texts, min(timed, len(texts)), terms).markdown(), end="\n\n")
    print(f"{hardware.description()}.")


if __name__ == "__main__":
    run_script(main)

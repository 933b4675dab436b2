"""A store and a chat model on the same labelled texts."""

import math
import random
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import TypeVar

from gencner.corpus.documents import Document, Mention
from gencner.corpus.metrics import Counts, mentions_of, paired_bootstrap, score
from gencner.corpus.reading import read_labelled
from gencner.entities import Mode
from gencner.errors import InputError
from gencner.extraction.extractor import Extractor
from gencner.llm.cache import ReplyCache
from gencner.llm.chat import PARALLEL_REQUESTS, SHOTS
from gencner.llm.comparison import Comparison, Difference, Disputed, LabelRow
from gencner.llm.endpoint import Endpoint
from gencner.llm.labelling import Labelled, OnProgress, Usage, label_texts, unless_hopeless
from gencner.llm.prompt import choose_shots, examples_in, opening_turns
from gencner.store.store import Store
from gencner.text.copies import KnownTexts

RESAMPLES = 2000
TIMED_TEXTS = 50

Found = Sequence[Collection[Mention]]
Item = TypeVar("Item")


def compare(
    gold: str | Path,
    *,
    url: str,
    model: str,
    adapters: str | Path | None = None,
    labels: Sequence[str] | None = None,
    label_map: str | None = None,
    sample: int | None = None,
    mode: Mode = "cascade",
    engine: str = "auto",
    nested: bool = False,
    instructions: str = "",
    examples: str | Path | None = None,
    shots: int = SHOTS,
    price: tuple[float, float] | None = None,
    max_tokens: int | None = None,
    parallel: int = PARALLEL_REQUESTS,
    fresh: bool = False,
    encoding: str = "utf-8",
    format: str | None = None,
    scheme: str | None = None,
    on_progress: OnProgress | None = None,
) -> Comparison:
    """Score the store in `adapters`, and `model` at the OpenAI-compatible `url`, on the file `gold`.

    `price` is for a million input tokens and a million output tokens. `sample` draws that many texts.
    The model's answers are cached unless `fresh`. The other arguments are as for `annotate` and `score`.
    """
    if price is not None and not (len(price) == 2 and all(0 <= part < math.inf for part in price)):
        raise InputError("A price is two amounts, for a million tokens in and out, as in --price 0.15/0.60.")
    if sample is not None and sample < 1:
        raise InputError("--sample must be 1 or more.")
    cache = ReplyCache(reuse=lambda reply: not fresh)
    chat = Endpoint(url, model, max_tokens=max_tokens, parallel=parallel, cache=cache)
    read = partial(read_labelled, label_map=label_map, encoding=encoding, format=format, scheme=scheme)
    corpus = read(gold)
    corpus.raise_errors()
    running = Store.open(adapters).manifest.select(labels)
    if not (scored := sorted(set(running) & set(corpus.labels))):
        raise InputError(
            f"{gold} has none of the store's labels ({', '.join(running) or 'none'}). "
            f"Its labels: {', '.join(corpus.labels) or 'none'}. Rename them, as in --map 'PER=person'."
        )
    documents = _drawn(corpus.documents, sample)
    texts = [document.text for document in documents]
    shown = []
    if examples:
        pool = _unscored(examples_in(read(examples), scored), corpus.documents, examples)
        shown = choose_shots(pool, scored, shots)
    extractor = Extractor.load(adapters, mode=mode, engine=engine)

    opening = opening_turns(scored, shown, instructions)
    asking = label_texts(chat, opening, scored, texts, nested=nested, on_progress=on_progress)
    answers = unless_hopeless(asking, len(texts), model)

    # This also warms the models up, so it comes before the timing.
    results = extractor.pipe(texts, labels=running, nested=nested)
    found = [mentions_of(result) for result in results]
    by_store = [[mention for mention in own if mention.label in scored] for own in found]
    hits = Counter(mention.label for own in found for mention in own)
    timed = _drawn(range(len(texts)), TIMED_TEXTS)
    seconds = []
    for at in timed:
        began = perf_counter()
        extractor.extract(texts[at], labels=running, nested=nested)
        seconds.append(perf_counter() - began)

    by_llm, usage = [answer.mentions for answer in answers], Usage.of(answers)
    return Comparison(
        model=model,
        mode=mode,
        shots=len(shown),
        texts=len(texts),
        labels={label: _row(documents, by_store, by_llm, [label]) for label in scored},
        micro=_row(documents, by_store, by_llm, scored),
        not_compared=[label for label in corpus.labels if labels is None and label not in scored],
        unscored={label: hits[label] for label in sorted(running) if label not in scored},
        warnings=corpus.describe(corpus.problems),
        store_ms=1000 * median(seconds),
        llm_ms=1000 * median(sum(reply.seconds for reply in answers[at].replies) for at in timed),
        usage=usage,
        cost=_cost(usage, price),
        failures=[answer.faults[0] for answer in answers if answer.faults],
        unaligned=sum(len(answer.unaligned) for answer in answers),
        differences=[
            difference
            for parts in zip(documents, by_store, answers, strict=True)
            if (difference := _difference(*parts)).mentions
        ],
    )


def _drawn(items: Sequence[Item], count: int | None) -> list[Item]:
    """A smaller sample is part of a larger one, so its cached answers serve again."""
    shuffled = random.Random(0).sample(range(len(items)), len(items))
    return [items[at] for at in sorted(shuffled[:count])]


def _unscored(examples: Sequence[Document], gold: Sequence[Document], source: str | Path) -> list[Document]:
    """An example that is also scored would give the model its answer."""
    scored = KnownTexts(document.text for document in gold)
    if not (others := [example for example in examples if example.text not in scored]):
        raise InputError(f"Every text of {source} is also scored. Give --examples the training file.")
    return others


def _row(documents: Sequence[Document], by_store: Found, by_llm: Found, labels: Sequence[str]) -> LabelRow:
    store, llm = (
        [score([d.mentions], [own], labels).micro for d, own in zip(documents, found, strict=True)]
        for found in (by_store, by_llm)
    )
    interval = paired_bootstrap(store, llm, resamples=RESAMPLES)
    differing = sum(ours != theirs for ours, theirs in zip(store, llm, strict=True))
    return LabelRow(sum(store, Counts()), sum(llm, Counts()), interval, differing)


def _cost(usage: Usage, price: tuple[float, float] | None) -> float | None:
    if price is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    return (usage.input_tokens * price[0] + usage.output_tokens * price[1]) / 1e6


def _difference(document: Document, by_store: Collection[Mention], answer: Labelled) -> Difference:
    disputed = [
        Disputed(*mention, "store" if mention in by_store else "llm", mention in document.mentions)
        for mention in sorted(set(by_store) ^ set(answer.mentions))
    ]
    source = document.origin.source if document.origin else None
    return Difference(source, document.line, document.text, disputed, next(iter(answer.faults), None))

"""The figures of docs/results.md, for any store.

python eval/measure_starter.py accuracy TEST --map ...           F1, speed and memory, and cascade's gain
python eval/measure_starter.py agreement TEST --engine vllm      an engine against the local one
python eval/measure_starter.py unchanged TEST --adapters DIR     a grown store against the starter
python eval/measure_starter.py cases                             awkward inputs, in each mode
"""

import re
import resource
import sys
import time
from collections.abc import Sequence

import typer

from gencner import Extractor, Result
from gencner.cli import options
from gencner.corpus.metrics import mentions_of, paired_bootstrap, score
from gencner.corpus.reading import read_labelled
from gencner.entities import MODES, Mode

WARM_UP_SENTENCES = 32
SENTENCES_PER_NOTE = 10

_FIRST_NAMES = ["Anna", "Peter", "Maria", "David", "Laura"]
_PEOPLE = [
    f"{first} {last}" for first in _FIRST_NAMES for last in ("Berg", "Novak", "Silva", "Walsh", "Moreau")
]
# Each entity is marked as [text](p), (l) or (o).
CASES = {
    "a short sentence": "Snow closed [Bergen](l).",
    "two labels": "[Ines](p) joined [Calder Labs](o).",
    "a rare first name": "[Ravi](p) flew to [Oslo](l).",
    "emoji": "☀️☀️ Thanks, [Noor Haddad](p)!",
    "a dotted capital I": "[İzmir](l) welcomed [Deniz](p).",
    "Japanese": "[森田](p)さんは[札幌](l)に住んでいる。",
    "odd spacing": "We hired [Finch ,  Rowe & Co .](o) today",
    "a name twice": "[Tavi](p) rang. Later [Tavi](p) wrote.",
    "one word, two labels": "[Sydney Marsh](p) moved to [Sydney](l).",
    "commas in names": "[Ash, Birch and Co.](o) hired [Pine Ltd.](o)",
    "no entity": "The meeting was postponed.",
    "25 people": ", ".join(f"[{name}](p)" for name in _PEOPLE) + " attended.",
    "after 600 sentences": "Nothing happened. " * 600 + "Then [Odile Brandt](p) arrived.",
}

Scores = dict[tuple[int, int, int, str], float]
"""By sentence, start, end and label."""

app = typer.Typer(add_completion=False)


@app.command()
def accuracy(test: str, adapters: options.ReadStore = None, label_map: options.LabelMap = None) -> None:
    documents = read_labelled(test, label_map=label_map).documents
    texts, gold = [d.text for d in documents], [d.mentions for d in documents]
    by_sentence = {}
    modes: tuple[Mode, ...] = ("fast", "cascade")  # the smaller first, since peak memory only grows
    for mode in modes:
        extractor = Extractor.load(adapters, mode=mode)
        list(extractor.pipe(texts[:WARM_UP_SENTENCES]))
        started = time.perf_counter()
        predicted = [mentions_of(result) for result in extractor.pipe(texts)]
        rate = len(texts) / (time.perf_counter() - started)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts kibibytes
        print(
            f"{mode}: {rate:.1f} sentences/s, {peak:.2f} GB",
            score(gold, predicted, extractor.labels).to_dict(),
        )
        by_sentence[mode] = [
            score([g], [p], extractor.labels).micro for g, p in zip(gold, predicted, strict=True)
        ]
    low, high = paired_bootstrap(by_sentence["cascade"], by_sentence["fast"])
    print(f"cascade - fast: 95% interval {low:+.2f} to {high:+.2f}")


@app.command()
def agreement(
    test: str, engine: options.EngineOption, adapters: options.ReadStore = None, sentences: int = 100
) -> None:
    """In `generate`, where every entity is the engine's work."""
    texts = _first_texts(test, sentences)
    engines = (engine, "local")
    _compare(*(_generated(Extractor.load(adapters, engine=e, precision="float32"), texts) for e in engines))


@app.command()
def unchanged(test: str, adapters: options.ReadStore = None, sentences: int = 50) -> None:
    """The starter's labels in `generate --nested`, before and after other tasks were learned."""
    texts, starter = _first_texts(test, sentences), Extractor.load()
    before, after = (_generated(each, texts, nested=True) for each in (starter, Extractor.load(adapters)))
    _compare(before, {key: score for key, score in after.items() if key[-1] in starter.labels})


@app.command()
def cases(adapters: options.ReadStore = None) -> None:
    """Right, out of expected, and then any false entities."""
    extractor = Extractor.load(adapters)
    for name, marked in CASES.items():
        text, expected = "", set()
        for plain, mention, label in re.findall(r"([^[]*)(?:\[(.*?)\]\((.)\))?", marked):
            text += plain + mention
            if mention:
                expected.add((len(text) - len(mention), len(text), label))
        cells = []
        for mode in MODES:
            found = {(e.start, e.end, e.label[0]) for e in extractor.extract(text, mode=mode).entities}
            false = f", {len(found - expected)} false" if found - expected else ""
            cells.append(f"{len(found & expected)} of {len(expected)}{false}")
        print(f"| {name} | {' | '.join(cells)} |")


def _first_texts(file: str, count: int) -> list[str]:
    return [document.text for document in read_labelled(file).documents[:count]]


def _generated(extractor: Extractor, texts: Sequence[str], *, nested: bool = False) -> Scores:
    results: list[Result] = []
    for at in range(0, len(texts), SENTENCES_PER_NOTE):
        results += extractor.pipe(texts[at : at + SENTENCES_PER_NOTE], mode="generate", nested=nested)
        print(f"{len(results)} of {len(texts)} sentences", file=sys.stderr)
    return {
        (n, e.start, e.end, e.label): e.score for n, result in enumerate(results) for e in result.entities
    }


def _compare(ours: Scores, theirs: Scores) -> None:
    shared = ours.keys() & theirs.keys()
    widest = max(abs(ours[key] - theirs[key]) for key in shared)
    print(f"{len(shared)} of {len(ours | theirs)} entities agree; scores differ by at most {widest:.6f}")


if __name__ == "__main__":
    app()

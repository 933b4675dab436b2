"""The figures of docs/results.md, for any store.

python scripts/measure_starter.py accuracy TEST --map ...           F1, speed and memory, and cascade's gain
python scripts/measure_starter.py agreement TEST --engine vllm      an engine against the local one
python scripts/measure_starter.py cases                             awkward inputs, in each mode
"""

import re
import resource
import sys
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import typer

from gencner import Extractor, Result
from gencner.cli import options
from gencner.corpus.reading import read_labelled
from gencner.entities import MODES, Mode
from gencner.metrics import mentions_of, paired_bootstrap, score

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
    texts = [document.text for document in islice(read_labelled(test).documents, sentences)]
    theirs, ours = (_generate(texts, adapters, name) for name in (engine, "local"))
    shared = theirs.keys() & ours.keys()
    widest = max(abs(theirs[key] - ours[key]) for key in shared)
    print(f"{len(shared)} of {len(theirs | ours)} entities agree; scores differ by at most {widest:.6f}")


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


def _generate(
    texts: Sequence[str], adapters: Path | None, engine: str
) -> dict[tuple[int, int, int, str], float]:
    extractor = Extractor.load(adapters, mode="generate", engine=engine, precision="float32")
    results: list[Result] = []
    for at in range(0, len(texts), SENTENCES_PER_NOTE):
        results += extractor.pipe(texts[at : at + SENTENCES_PER_NOTE])
        print(f"{engine}: {len(results)} of {len(texts)} sentences", file=sys.stderr)
    return {
        (n, e.start, e.end, e.label): e.score for n, result in enumerate(results) for e in result.entities
    }


if __name__ == "__main__":
    app()

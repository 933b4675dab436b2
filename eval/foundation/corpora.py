"""The public corpora as the foundation learns them: which labels, which records, and how often."""

import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from gencner.corpus.documents import Document, Mention
from gencner.corpus.reading import read_labelled

Part = Literal["train", "dev", "test"]

STARTER_LABELS = ("person", "location", "organization")
_FEW_NERD = {
    "person": "other person, artist or author, athlete, politician, actor, scholar, soldier, film director",
    "location": "country or city, other location, road or railway, body of water, island, mountain, park",
    "organization": "other organization, company, sports team, school or university, government agency, "
    "media company or newspaper, political party, sports league, band or orchestra, religion",
    "building": "other building, library building, stadium, theater, hotel, hospital, airport, restaurant",
    "event": "sports event, war or battle, other event, disaster, protest, election",
    "product": "other product, software, car, aircraft, weapon, ship, food, game, train",
    "work of art": "song or album, book or written work, film, tv or radio program, painting, "
    "other work of art",
}
_MULTICONER = {
    "person": "artist, athlete, other person, politician, sports manager, scientist, cleric",
    "location": "country or city, other location, facility, station",
    "organization": "other organization, band, sports team, public company, private company, "
    "car manufacturer, aerospace manufacturer",
}


@dataclass(frozen=True, slots=True)
class Corpus:
    """`general` adds a label to the mentions of each label listed for it. `renamed` drops with None."""

    name: str
    passes: float
    general: Mapping[str, str] = field(default_factory=dict)
    renamed: Mapping[str, str | None] = field(default_factory=dict)
    has_dev: bool = False
    has_test: bool = False

    def read(self, data: Path, part: Part = "train") -> list[Document]:
        kept_out = _few_nerd_kept_out(data) if self.name.startswith("fewnerd") else set()
        with gzip.open(data / "open" / f"{self.name}.jsonl.gz", "rt", encoding="utf-8") as lines:
            records = [json.loads(line) for number, line in enumerate(lines) if self._part(number) == part]
        return [
            Document(record["text"], tuple(sorted(set(self._mentions(record["entities"])))))
            for record in records
            if _letters(record["text"]) not in kept_out
        ]

    def _part(self, number: int) -> Part:
        if self.has_test and number % 5 == 0:
            return "test"
        return "dev" if self.has_dev and number % 10 == 1 else "train"

    def _mentions(self, entities: Sequence[Mapping[str, str]]) -> Iterator[Mention]:
        for entity in entities:
            start, end = int(entity["start"]), int(entity["end"])
            if label := self.renamed.get(entity["label"], entity["label"]):
                yield Mention(start, end, label)
            for general, specific in self.general.items():
                if label in specific.split(", "):
                    yield Mention(start, end, general)


CORPORA = {
    corpus.name: corpus
    for corpus in (
        Corpus("fewnerd-66", 2, _FEW_NERD),
        Corpus("fewnerd-36", 0.45),
        Corpus("multiconer2", 1.2, _MULTICONER),
        Corpus("multiconer1", 0.6),
        Corpus("hands", 2),
        # A label is renamed where its corpus means more by it than the others do.
        Corpus("redocred", 1, renamed={"location": "location or nationality"}),
        Corpus("wikigold", 2, has_dev=True),
        Corpus("medmentions", 0.6),
        Corpus("anem", 0.5),
        Corpus("stackoverflow", 0.6),
        Corpus("snips", 0.7),
        Corpus("hwu64", 0.8),
        Corpus("presidio-synth", 2),
        Corpus("multileg", 0.4, renamed={"organization": "institution", "title": None}),
        Corpus("re3d", 1.5, renamed={"organization": "group or force"}),
        Corpus("sec-filings", 0.5, renamed={"person": None}),
        Corpus("tweets", 2, has_dev=True, has_test=True),
        Corpus("uner-pud", 3, has_dev=True),
        Corpus("uner-web", 4, has_dev=True, has_test=True),
    )
}


def few_nerd(data: Path, part: Part) -> list[Document]:
    """A part of fewnerd-16k, with the starter's labels."""
    path = data / "fewnerd-16k" / f"{part}.txt"
    return read_labelled(
        path, label_map="person-*=person,location-*=location,organization-*=organization"
    ).documents


@cache
def _few_nerd_kept_out(data: Path) -> set[str]:
    """The dev and test sentences of fewnerd-16k, some of which the larger corpus holds too."""
    return {_letters(document.text) for document in (*few_nerd(data, "dev"), *few_nerd(data, "test"))}


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))

import csv
import json
import sys
import weakref
from itertools import islice, product

import pytest
from openpyxl import load_workbook

import gencner
from gencner.cli import main
from gencner.corpus.reading import read_labelled
from gencner.entities import Entity
from gencner.errors import InputError
from gencner.learning.choosing import Candidate, Chooser
from gencner.learning.suggestions import Suggestion, write
from support import toy

AWKWARD = [
    "=SUM(A1) was sent by @ada, not by Calder Labs.",
    '😀 Café "Lund" rang\n+47 2201 twice; Calder Labs did not.',
    "Nothing happened, nothing at all.",
]


@pytest.fixture
def store(tmp_path):
    patterns = {"contact": [r"@\w+", r"\+\d+ \d+"]}
    gencner.learn("own", adapters=tmp_path / "store", terms={"client": ["Calder Labs"]}, patterns=patterns)
    return tmp_path / "store"


def sentences(count):
    """No two share a word."""
    words = ("".join(letters) for letters in product("abcdefghijklmnop", repeat=5))
    return (" ".join(islice(words, 6)) for _ in range(count))


def guessed(text, score=None, label="drug", mention=None):
    mention = mention or text.split()[0]
    return Candidate(text, text, [Entity(0, len(mention), mention, label, score)] if score else [])


def choose(candidates, count, known=()):
    chooser = Chooser(count, known)
    for candidate in candidates:
        chooser.offer(candidate)
    return chooser.chosen()


def mentions_in(path):
    corpus = read_labelled(path)
    corpus.raise_errors()
    return [[(d.text[m.start : m.end], m.label) for m in d.mentions] for d in corpus.documents]


def test_doubt_comes_first_and_a_near_miss_before_a_sure_find():
    offered = [
        guessed(text, score) for text, score in zip(sentences(5), [None, 0.02, 0.99, 0.3, 0.55], strict=True)
    ]
    assert choose(offered, 5) == offered[::-1]


def test_a_rare_label_is_found_in_a_long_stream_of_which_little_is_kept():
    class Id:
        pass

    alive, most, chooser = weakref.WeakSet(), 0, Chooser(20)
    for number, text in enumerate(sentences(6000)):
        alive.add(id := Id())
        score, label = (0.97, "rare") if number % 1000 == 0 else (0.6 * (number % 2), "common")
        chooser.offer(Candidate(id, text, guessed(text, score, label).guesses))
        most = max(most, len(alive))
    labels = [each.guesses[0].label if each.guesses else None for each in chooser.chosen()]
    assert (len(labels), labels.count("rare"), labels[9], labels[19]) == (20, 6, None, None)
    assert most < 1200


def test_a_flood_of_one_template_or_one_mention_does_not_crowd_out_the_rest():
    varied, others = [guessed(text, 0.95) for text in sentences(4)], list(sentences(1004))[4:]
    template = [guessed(f"{text[:5]} has been sent to you with order 7 as agreed", 0.5) for text in others]
    one_mention = [guessed(text, 0.5, mention="aspirin") for text in others]
    for flood in (template, one_mention):
        chosen = choose([*varied, *flood], 6)
        assert all(candidate in chosen for candidate in varied)


def test_a_mention_that_has_been_labelled_yields_to_a_new_one():
    old, new = guessed("aspirin helps", 0.6), guessed("codeine harms", 0.9)
    assert (choose([old, new], 1), choose([old, new], 1, known=["Aspirin"])) == ([old], [new])


def test_duplicates_and_labelled_texts_are_left_out_and_a_long_text_is_cut(store):
    long = "Calder Labs wrote again.\n\n" + "Nothing else happened. " * 40
    texts = ["Ask Calder Labs.", "ask  CALDER labs", {"id": "memo", "text": long}, "Call @ada!", " ", "--"]
    chosen = gencner.suggest(texts, task="own", count=9, adapters=store, skip=[toy.record("Call @ada")])
    expected = {
        1: "Ask Calder Labs.",
        "memo#1": "Calder Labs wrote again.",
        "memo#2": "Nothing else happened.",
    }
    assert {each.id: each.text for each in chosen} == expected
    with pytest.raises(InputError, match="labelled already"):
        gencner.suggest([long], task="own", count=9, adapters=store, skip=[toy.record(long)])


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.jsonl", None), ("a.jsonl", "doccano"), ("a.json", None), ("a.csv", None), ("a.xlsx", None)],
)
def test_every_format_is_read_back(store, tmp_path, name, format):
    path, options = tmp_path / name, {"task": "own", "count": 5, "adapters": store}
    chosen = gencner.suggest(AWKWARD, output=path, output_format=format, **options)
    if name == "a.json":
        with pytest.raises(InputError, match="predictions are not gold"):
            mentions_in(path)
        tasks = json.loads(path.read_bytes())
        assert [task["predictions"][0]["score"] for task in tasks] == [1, 1, 0.5]
        path.write_text(json.dumps([task | {"annotations": task["predictions"]} for task in tasks]))
    expected = [[(entity.text, entity.label) for entity in each.entities] for each in chosen]
    assert mentions_in(path) == expected and list(map(len, expected)) == [2, 2, 0]
    assert [each.id for each in gencner.suggest([*AWKWARD, "New."], skip=path, **options)] == [4]


def test_a_string_with_two_guesses_is_read_back_from_a_spreadsheet_with_the_likelier(tmp_path):
    guesses = [
        Entity(0, 6, "Jordan", "person", 0.9, "filter"),
        Entity(11, 17, "Jordan", "place", 0.6, "filter"),
    ]
    write([Suggestion(1, "Jordan saw Jordan.", guesses, 0.2)], tmp_path / "next.csv", "csv")
    (document,) = read_labelled(tmp_path / "next.csv").documents
    assert document.mentions == ((0, 6, "person"), (11, 17, "person"))


def test_no_cell_is_a_formula(store, tmp_path):
    for name in ("a.csv", "a.xlsx"):
        texts = [*AWKWARD, "\x00=1 \ud83d", {"id": "=2", "text": "\t-3"}]
        gencner.suggest(texts, task="own", count=5, adapters=store, output=tmp_path / name)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert len(cells) == 32 and not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    rows = load_workbook(tmp_path / "a.xlsx").active.iter_rows()
    assert {cell.data_type for row in rows for cell in row if cell.value} == {"s"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "other"}, "Its tasks: own"),
        ({"count": 0}, "from 1 to"),
        ({"output": "a.txt"}, r"Name a \.jsonl file"),
        ({"output": "a.csv", "output_format": "doccano"}, "as doccano"),
        ({"output": "kept.jsonl"}, "--overwrite"),
        ({"skip": "missing.jsonl"}, "does not exist"),
    ],
)
def test_bad_options_are_refused_before_a_text_is_read(store, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.jsonl").write_text("corrections")
    texts = iter(["One."])
    with pytest.raises(InputError, match=message):
        gencner.suggest(texts, **{"task": "own", "count": 1, "adapters": store} | options)
    assert list(texts) == ["One."] and (tmp_path / "kept.jsonl").read_text() == "corrections"


def test_the_command_pre_labels_as_fast_does_and_goes_past_a_bad_record(
    tiny_store, tmp_path, monkeypatch, capsys
):
    texts, output = (
        toy.write_jsonl(tmp_path / "texts.jsonl", toy.records(80, seed=1)),
        tmp_path / "next.jsonl",
    )
    texts.write_text(texts.read_text() + "{broken\n")
    options = ["--task", "people", "--count", "10", "--output", output, "--adapters", tiny_store]
    monkeypatch.setattr(sys, "argv", ["gencner", "suggest", *map(str, [texts, *options])])
    with pytest.raises(SystemExit) as stop:
        main()
    printed = capsys.readouterr()
    assert stop.value.code == 3 and "texts.jsonl:81" in printed.err and "wrote 10 suggestions" in printed.out
    chosen = [document.text for document in read_labelled(output).documents]
    results = gencner.Extractor.load(tiny_store, mode="fast").pipe(chosen, labels=["person"])
    assert mentions_in(output) == [[(e.text, e.label) for e in result.entities] for result in results]
    assert any(mentions_in(output))


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_an_entity_inside_a_word_is_read_back_from_a_spreadsheet(tmp_path, format):
    guessed = {
        "She moved to Bergen12 last year.": ["Bergen"],
        "At 2025-05-03T10:00:00Z.": ["2025-05-03", "10:00:00Z"],
        "See INC123456.": ["123456"],
        "Up +47kg.": ["+47"],
        "See INC1234567.": ["123456"],
    }
    suggestions = [
        Suggestion(1, text, [Entity(text.index(m), text.index(m) + len(m), m, "x", 1) for m in mentions], 1)
        for text, mentions in guessed.items()
    ]
    write(suggestions, tmp_path / f"a.{format}", format)
    read_back = [[mention for mention, _ in found] for found in mentions_in(tmp_path / f"a.{format}")]
    assert read_back == [*list(guessed.values())[:-1], ["INC1234567"]]


def test_an_entity_one_short_of_its_word_is_read_back_from_doccanos_format(tmp_path):
    entities = [Entity(3, 9, "Bergen", "x", 1), Entity(14, 18, "Oslo", "x", 1)]
    write([Suggestion(1, "In Bergen1 or Oslo12.", entities, 1)], tmp_path / "a.jsonl", "doccano")
    assert mentions_in(tmp_path / "a.jsonl") == [[("Bergen1", "x"), ("Oslo", "x")]]


@pytest.mark.parametrize(
    "record",
    [
        {"id": 1, "text": "It rained.", "label": [], "Comments": []},
        {"id": 1, "text": "It rained.", "label": [], "is_confirmed": False},
        {"text": "It rained.", "spans": [], "answer": "ignore"},
        {"data": {"body": "It rained."}, "annotations": [{"was_cancelled": True, "result": []}]},
    ],
    ids=["doccano", "doccano unconfirmed", "prodigy", "label studio"],
)
def test_every_text_of_an_export_is_skipped(store, record):
    skip = [record, toy.record("Call [Ada](client).")]
    chosen = gencner.suggest(["It rained.", "New."], task="own", count=5, adapters=store, skip=skip)
    assert [each.text for each in chosen] == ["New."]

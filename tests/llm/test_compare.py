import json
import re
from html import escape
from unittest import mock

import pytest
from typer.testing import CliRunner

import gencner
from gencner.cli import app
from gencner.entities import Entity, Result
from gencner.errors import EngineError, InputError
from support import toy
from support.chat_server import completion, naming

ROWS = [
    toy.record(f"On day {day}, [Ada](person) took [codeine](drug) in [Oslo](location).") for day in range(10)
]


class FindsAda:
    """Stands in for the store: it finds every person and no location."""

    def pipe(self, texts, **options):
        return [self.extract(text) for text in texts]

    def extract(self, text, **options):
        return Result(
            text, [Entity(*found.span(), "Ada", "person", 1.0) for found in re.finditer("Ada", text)]
        )


@pytest.fixture
def gold(tmp_path):
    return toy.write_jsonl(tmp_path / "gold.jsonl", ROWS)


@pytest.fixture
def scripted_store():
    with mock.patch("gencner.llm.compare.Extractor.load", return_value=FindsAda()):
        yield


@pytest.fixture
def compare(server, gold, scripted_store):
    return lambda **options: gencner.compare(gold, url=server.url, model="big", parallel=1, **options)


def test_both_are_scored_on_the_labels_that_the_store_and_the_file_share(compare, server):
    server.replies += [naming(("Oslo", "location"), ("day", "person"), ("Noor", "person")), completion("Hm.")]
    found = compare(price=(2, 10))
    person, location = found.labels["person"], found.labels["location"]
    assert (list(found.labels), found.not_compared) == (["location", "person"], ["drug"])
    assert (person.store.f1, person.llm.f1) == (100, pytest.approx(200 * 8 / 19))
    assert (location.store.f1, location.llm.f1) == (0, pytest.approx(200 * 9 / 19))
    assert (person.cells()[-1], location.cells()[-1]) == ("unclear", "LLM")
    assert location.interval[0] <= -location.llm.f1 <= location.interval[1]
    assert (found.unaligned, len(found.failures)) == (1, 1)
    assert found.cost == pytest.approx((500 * 2 + 70 * 10) / 1e6)
    assert [(m.label, m.found_by, m.correct) for m in found.differences[0].mentions] == [
        ("person", "llm", False),
        ("person", "store", True),
        ("location", "llm", True),
    ]
    assert server.questions == [row["text"] for row in ROWS]


def test_the_stores_hits_of_labels_that_the_file_lacks_are_shown(compare):
    found = compare(label_map="person=O")
    assert (found.unscored, found.not_compared) == ({"organization": 0, "person": 10}, ["drug"])
    assert "not scored: organization 0, person 10." in found.to_html()


def test_a_model_labelled_file_is_named_in_every_output(command, scripted_store, tmp_path):
    gold = toy.write_jsonl(tmp_path / "gold.jsonl", [row | {"model_labelled": "big"} for row in ROWS])
    printed = command("compare", gold, "--output", tmp_path / "page.html").out
    (warning,) = json.loads(command("compare", gold, "--json").out)["warnings"]
    for shown in (printed, warning, (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "it is model-labelled (10 of its records" in shown


def test_a_difference_names_its_file_where_there_are_several(command, server, scripted_store, tmp_path):
    for name, text, mentions in [("a", "Noor left.", "T1\tperson 0 4\tNoor\n"), ("b&c", "Ada left.", "")]:
        (tmp_path / f"{name}.txt").write_text(text)
        (tmp_path / f"{name}.ann").write_text(mentions)
    server.answer = lambda request: naming()
    assert "no mention are left out (1 of 2" in command("compare", tmp_path).out
    printed = command("compare", tmp_path, "--format", "brat-reviewed", "--output", tmp_path / "page.html")
    assert "b&c.ann:1: only the store, wrong: [Ada" in printed.out
    assert "b&amp;c.ann</h3>" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_rerun_asks_nothing_and_gives_the_same_figures(compare, server):
    server.replies.append(completion("Hm."))
    compare(sample=4)
    first, second = compare(), compare()
    assert (len(server.requests), first.usage.cached, second.usage.cached) == (10, 4, 10)
    assert (second.micro, second.llm_ms, second.failures) == (first.micro, first.llm_ms, first.failures)


@pytest.mark.parametrize(("texts", "better"), [(1, "unclear"), (5, "unclear"), (6, "LLM")])
def test_a_few_texts_make_no_side_better(compare, texts, better):
    location = compare(sample=texts).labels["location"]
    assert location.interval == (-100, -100)
    assert location.cells()[-1] == location.to_dict()["better"] == better


def test_a_label_that_the_sample_misses_has_no_f1(compare, gold):
    toy.write_jsonl(gold, [toy.record("[Ada](person) left."), toy.record("Snow closed [Oslo](location).")])
    rows = [cells for cells in compare(sample=1).table() if cells[1] == "0"]
    assert [cells[2:] for cells in rows] == [["-", "-", "-", "-", "unclear"]]


@pytest.mark.parametrize(("price", "shown"), [(0.02, "0.000011 for these texts"), (0, "0.0000 for these")])
def test_a_small_cost_is_not_shown_as_none(compare, price, shown):
    assert shown in compare(price=(price, price)).to_html()


def test_a_model_that_never_answers_usably_is_not_paid_for_the_whole_file(server, scripted_store, tmp_path):
    rows = [toy.record(f"On day {day}, [Ada](person) left.") for day in range(300)]
    server.replies.append((429, {}, {"Retry-After": "0.5"}))  # no other request may run on meanwhile
    server.answer = lambda request: completion("Hello!")
    with pytest.raises(EngineError, match=r"first 20 texts.*Hello"):
        gencner.compare(toy.write_jsonl(tmp_path / "gold.jsonl", rows), url=server.url, model="big")
    assert len(set(server.questions)) == 20


def test_uncounted_tokens_give_no_cost(compare, server):
    server.replies.append(completion("[]", usage=None))
    found = compare(price=(1, 1))
    assert (found.cost, found.usage.input_tokens) == (None, None)


def test_a_scored_text_is_never_shown_as_an_example(compare, server, gold, tmp_path):
    with pytest.raises(InputError, match="is also scored"):
        compare(examples=gold)
    other = toy.record("[Ines](person) left [Lund](location).")
    tokenised = toy.record("On day 3 , [Ada](person) took codeine in [Oslo](location) .")
    train = toy.write_jsonl(tmp_path / "train.jsonl", [*ROWS, tokenised, other])
    assert compare(examples=train, sample=2).shots == 1
    assert server.requests[0]["messages"][1]["content"] == other["text"]


def test_examples_are_read_as_the_scored_file_is(command, server, scripted_store, tmp_path):
    gold, train = tmp_path / "gold.csv", tmp_path / "train.csv"
    gold.write_bytes("text;mention;label\r\nZoë left.;Zoë;person\r\n".encode("cp1252"))
    train.write_bytes("text;mention;label\r\nRené came.;René;person\r\n".encode("cp1252"))
    command("compare", gold, "--examples", train, "--encoding", "cp1252")
    assert [turn["content"] for turn in server.requests[0]["messages"][1::2]] == ["René came.", "Zoë left."]


def test_text_stays_text_in_the_page_and_the_terminal(command, server, scripted_store, tmp_path):
    tag = "<img src=x onerror=go()>"
    gold = toy.write_jsonl(tmp_path / "gold.jsonl", [toy.record(f"{tag} [Ada](person) \x1b\ud83d")])
    server.answer = lambda request: completion(tag)
    printed = command("compare", gold, "--output", tmp_path / "page.html", "--price", "$1000/$1000")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<img" not in page
    assert f"{escape(tag)} <mark>Ada</mark>" in page
    assert "1: only the store, right: " in printed.out
    assert "\x1b" not in printed.out
    assert all(
        "0.0570 for these texts" in shown and "failed on 1 of" in shown for shown in (page, printed.out)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--price", "0,15"], "as in 0.15/0.60"),
        (["--price", "nan/1"], "two amounts"),
        (["--output", "gold.jsonl"], "no .html file"),
        (["--labels", "organization"], "none of the store's labels"),
    ],
)
def test_bad_input_is_refused_before_anything_is_asked(command, server, gold, options, message):
    assert message in command("compare", gold, *options, status=1).err
    assert not server.requests


def test_a_real_stores_figures_are_those_of_score(command, tiny_store, tmp_path):
    gold = toy.write_jsonl(tmp_path / "gold.jsonl", toy.records(30, seed=7))
    options = [str(gold), "--adapters", str(tiny_store), "--mode", "fast", "--json"]
    found = json.loads(command("compare", *options).out)
    assert found["micro"]["store"] == json.loads(CliRunner().invoke(app, ["score", *options]).stdout)["micro"]
    assert found["micro"]["llm"]["f1"] == 100
    assert found["store_ms"] > 0

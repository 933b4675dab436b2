import json
import subprocess
import sys

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from gencner.cli.check import check as check_command
from gencner.corpus.check import MIN_MENTIONS, check, require_sound, unseen
from gencner.corpus.documents import Document, Mention
from gencner.corpus.examples import examples_of
from gencner.corpus.reading import Corpus
from gencner.errors import InputError
from gencner.text.passages import split_passages
from gencner.text.words import split_words


def record(text, *mentions):
    """Mentions are (text, label)."""
    spans = [(text.index(found), found, label) for found, label in mentions]
    entities = [{"start": at, "end": at + len(s), "text": s, "label": label} for at, s, label in spans]
    return {"text": text, "entities": entities}


SOUND = [*(record(f"Ann left at {n}.", ("Ann", "PER")) for n in range(MIN_MENTIONS)), record("It rained.")]
MISCOUNTED = {"text": "Back to Quito", "entities": [{"start": 8, "end": 12, "label": "LOC", "text": "Quito"}]}


def test_a_sound_file_has_no_warnings(read):
    assert require_sound(read(SOUND)) == []


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        (record("Annie left.", ("Ann", "PER")), "ends inside a word. Training widens it to 0 to 5, 'Annie'"),
        (record("Ask Ann\n\nLee now.", ("Ann\n\nLee", "PER")), "a passage or a window ends after 'Ann'"),
        (record("Ann left at 0."), "has other mentions at line 1"),
        (record("Oslo won.", ("Oslo", "LOC")), "too few mentions to learn 'LOC' (1)"),
        (record("Bo left.", ("Bo", "Per")), "--map 'Per=PER'"),
    ],
)
def test_warnings_name_the_mend(read, extra, warning):
    assert any(warning in line for line in require_sound(read([*SOUND, extra])))


@pytest.mark.parametrize(
    ("label", "fault"), [("a,b", "comma"), ("x" * 65, "longer than 64"), ("a\u200bb", "invisible")]
)
def test_a_label_that_no_task_can_have_is_an_error(read, label, fault):
    records = [*SOUND, record("Bo left.", ("Bo", label))]
    with pytest.raises(InputError, match=fault):
        require_sound(read(records))
    assert require_sound(read(records), labels=["PER"]) == []
    assert require_sound(read(records, label_map=f"{label[0]}*=PER")) == []


def test_composed_and_decomposed_accents_spell_one_label(read):
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    records = [record("Bo left.", ("Bo", composed)), record("Al left.", ("Al", decomposed))]
    assert read(records).labels == {composed: 2}
    assert read(records, label_map=f"{decomposed}=inn").labels == {"inn": 2}
    assert "too few mentions" in require_sound(read(records), labels=[decomposed])[-1]


def test_mention_free_sentences_are_looked_for_inside_documents_and_among_the_kept_labels(read):
    def warns(records, **options):
        return any("every sentence has a mention" in w for w in require_sound(read(records), **options))

    with_a_place = [*SOUND[:-1], record("Oslo won.", ("Oslo", "LOC"))]
    assert warns(with_a_place)
    assert not warns(with_a_place, labels=["PER"])
    assert not warns([record("Ann left. It rained.", ("Ann", "PER"))])


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(st.lists(st.sampled_from(["Ann", "left.", "so " * 40, "\n\n"])), st.data())
def test_a_mention_is_reported_as_cut_exactly_when_training_would_lose_it(pieces, data):
    text = " ".join(["Then", *pieces])
    first, last = sorted(data.draw(st.tuples(*[st.sampled_from(split_words(text))] * 2)))
    documents = [Document(text, (Mention(first.start, last.end, "x"),), line=1)]
    (checked,) = check(Corpus("data", documents))
    is_learned = any(example.spans for example in examples_of(documents[0], split_passages(text)))
    assert any(problem.kind == "cut mention" for problem in checked.problems) != is_learned


def test_only_the_kept_labels_count(read):
    corpus = read([*SOUND, MISCOUNTED], label_map="LOC=place")
    assert require_sound(corpus, labels=["PER"]) == []
    with pytest.raises(InputError, match="Did you mean 8 to 13"):
        require_sound(corpus, labels=["PER", "place"])


def test_a_label_that_the_file_lacks_is_an_error(read):
    with pytest.raises(InputError, match=r"no label 'per'\. Did you mean 'PER'"):
        require_sound(read(SOUND), labels=["per"])
    with pytest.raises(InputError, match=r"--map 'place-\*=place'"):
        require_sound(read("Oslo place-city\nwon O\n"), labels=["place"])
    with pytest.raises(InputError, match="nothing to learn"):
        require_sound(read([record("It rained.")]))


def test_dev_is_checked_with_train(read):
    (warning,) = require_sound(read(SOUND), dev=read([SOUND[-1], SOUND[3]], "dev.jsonl"))
    assert "dev.jsonl:2: warning: 'Ann left at 3.' is also line 4 of" in warning
    with pytest.raises(InputError) as raised:
        require_sound(read([*SOUND, MISCOUNTED]), dev=read([MISCOUNTED], "dev.jsonl"))
    for part in ("data.txt:22: error", "dev.jsonl:1: error", "dev.jsonl: error: it has no mention of 'PER'"):
        assert part in str(raised.value)


def test_a_tokenised_copy_of_a_training_text_is_left_out_of_dev(read):
    copy = record("Ann  left at 3 .", ("Ann", "PER"))
    train, dev = read(SOUND), read([record("Ann left at 300.", ("Ann", "PER")), copy], "dev.jsonl")
    assert [document.text for document in unseen(dev, train).documents] == ["Ann left at 300."]
    (warning,) = require_sound(train, dev=dev)
    assert "is also line 4 of" in warning


def test_repeated_warnings_are_grouped(read):
    warnings = require_sound(read([*SOUND, *(record(f"Annie {n}", ("Ann", "PER")) for n in range(500))]))
    assert len(warnings) == 4
    assert "497 more of the kind 'inside a word'" in warnings[-1]


def run_check(*arguments):
    app = typer.Typer()
    app.command()(check_command)
    return CliRunner().invoke(app, arguments)


def test_the_command_shows_counts(read):
    result = run_check(read(SOUND).source, "--map", "PER=[person]")
    assert result.exit_code == 0
    assert "21 documents, 20 mentions" in result.stdout
    assert ["[person]", "20", "'Ann'"] in [line.split() for line in result.stdout.splitlines()]
    assert result.stdout.endswith("0 errors, 0 warnings\n")


def test_the_report_has_the_commonest_mentions_in_one_spelling(read):
    names = [*(f"Name{n}" for n in range(30)), "Zo\u00eb", "Zoe\u0308"]
    source = read([record(f"{name} left.", (name, "PER")) for name in names]).source
    mentions = json.loads(run_check(source, "--json").stdout)["mentions"]["PER"]
    assert (len(mentions), next(iter(mentions.items()))) == (20, ("Zo\u00eb", 2))


def test_problems_name_their_own_file_among_several(read):
    first, second = (
        read(SOUND, "a.jsonl").source,
        read([record("Ann left at 0."), MISCOUNTED], "b.jsonl").source,
    )
    shown = run_check(first, second).stdout
    assert f"{second}:1: warning: 'Ann left at 0.' has other mentions at line 1 of {first}" in shown
    error = json.loads(run_check(first, second, "--json").stdout)["problems"][0]
    assert (error["source"], error["line"]) == (second, 2)


def test_the_command_lists_every_problem_with_the_errors_last(read):
    result = run_check(read([MISCOUNTED, *(record(f"Annie {n}", ("Ann", "PER")) for n in range(9))]).source)
    assert all(f"data.txt:{line}: warning" in result.stdout for line in range(2, 11))
    assert result.stdout.index("data.txt:1: error") > result.stdout.index("data.txt:10: warning")


def test_the_command_reports_errors_as_json_and_in_its_exit_status(read):
    result = run_check(
        read(SOUND).source, "--dev", read([*SOUND[:1], MISCOUNTED], "dev.txt").source, "--json"
    )
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert (report["documents"], report["labels"], report["problems"]) == (21, {"PER": 20}, [])
    assert [(p["severity"], p["line"]) for p in report["dev"]["problems"]] == [("error", 2), ("warning", 1)]


def test_checking_imports_no_model_library():
    code = "import sys, gencner.corpus.check; print({'torch', 'datasets'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_check_and_learn_say_that_a_file_is_model_labelled(read):
    said = "it is model-labelled (2 of its records, by 'big-one'), so an F1 on it measures agreement"
    corpus = read([*(each | {"model_labelled": "big-one"} for each in SOUND[:2]), *SOUND[2:]])
    assert said in run_check(corpus.source).stdout
    assert [said in warning for warning in require_sound(corpus)] == [True]

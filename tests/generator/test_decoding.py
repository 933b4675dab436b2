"""The mechanics of extraction, with the models' answers scripted."""

import math
from dataclasses import replace
from string import ascii_lowercase

import pytest

from gencner.extraction.options import Options
from gencner.generator import decoding
from gencner.generator.answers import Answer, Generated, Question
from gencner.generator.engines.interface import Completion
from support.scripted import scripted_pipeline


@pytest.fixture
def run(tiny_store):
    def run(text, answers, filter_scores=None, mode="generate", **options):
        """`answers` gives, by label, what the generator says about each sentence that it is asked about."""
        script = answers if callable(answers) else lambda text, label: answers.get(label, [])
        scores = filter_scores and (lambda words, label: filter_scores.get(label, {}))
        return next(scripted_pipeline(tiny_store, script, scores).run([text], Options(mode, **options)))

    return run


def naming(**names):
    """A generator that finds these strings wherever they stand."""
    return lambda text, label: [name for name in names.get(label, []) for _ in range(text.count(name))]


def spans(result):
    return [(entity.label, entity.start, entity.end) for entity in result.entities]


@pytest.mark.parametrize(
    ("text", "names", "expected"),
    [
        ("☀️☀️ Thanks, Noor Haddad!", {"person": ["Noor Haddad"]}, [("person", 13, 24)]),
        ("İzmir welcomed Deniz.", {"person": ["Deniz"]}, [("person", 15, 20)]),
        (
            "森田さんは札幌に住んでいる。",
            {"person": ["森田"], "location": ["札幌"]},
            [("person", 0, 2), ("location", 5, 7)],
        ),
        (
            "We hired Finch ,  Rowe & Co . today",
            {"organization": ["Finch , Rowe & Co ."]},
            [("organization", 9, 29)],
        ),
        ("Tavi rang. Later Tavi wrote.", {"person": ["Tavi"]}, [("person", 0, 4), ("person", 17, 21)]),
        ("Tavi rang and Tavi wrote.", {"person": ["Tavi"]}, [("person", 0, 4), ("person", 14, 18)]),
        (
            "Ash, Birch and Co. hired Pine Ltd.",
            {"organization": ["Ash , Birch and Co .", "Pine Ltd ."]},
            [("organization", 0, 18), ("organization", 25, 34)],
        ),
        (
            "Nothing happened. " * 600 + "Then Odile Brandt arrived.",
            {"person": ["Odile Brandt"]},
            [("person", 10805, 10817)],
        ),
    ],
    ids=["emoji", "dotted I", "Japanese", "spacing", "two sentences", "twice", "commas", "long"],
)
def test_offsets(run, text, names, expected):
    result = run(text, naming(**names))
    assert spans(result) == expected
    assert [entity.text for entity in result.entities] == [text[start:end] for _, start, end in expected]
    assert not result.warnings


def test_a_name_is_found_once_wherever_the_windows_are_cut(tiny_store):
    pipeline = scripted_pipeline(tiny_store, naming(person=["Odile Brandt"]))
    texts = ["and " * before + "Odile Brandt" + " and" * (200 - before) for before in range(55, 140)]
    for text, result in zip(
        texts, pipeline.run(texts, Options("generate", ("person",), nested=True)), strict=True
    ):
        assert spans(result) == [("person", text.index("Odile"), text.index("Odile") + 12)]


@pytest.mark.parametrize(
    ("text", "meant", "expected"),
    [("She is 42 and lives in flat 42.", 2, (7, 9)), ("Flat 42 is hers; she is 42.", 7, (24, 26))],
)
@pytest.mark.parametrize("mode", ["cascade", "generate"])
def test_the_filter_says_which_occurrence_is_meant(run, text, meant, expected, mode):
    result = run(
        text, {"location": ["42"]}, {"location": {(meant, meant + 1): 0.4}}, mode=mode, threshold=0.25
    )
    assert spans(result) == [("location", *expected)]


def test_where_the_filter_has_no_view_the_earliest_occurrence_is_taken(run):
    result = run("Flat 42 is hers; she is 42.", {"location": ["42"]}, {"location": {}})
    assert spans(result) == [("location", 5, 7)]


def test_the_generator_reads_on_where_a_likely_name_crosses_a_doubtful_end(run):
    result = run("We hired Zap! Media today.", naming(person=["Zap ! Media"]), {"person": {(2, 5): 0.9}})
    assert spans(result) == [("person", 9, 19)]


def test_two_tasks_that_name_the_same_word(run):
    scores = {"person": {(0, 2): 0.999}, "location": {(0, 1): 0.7, (4, 5): 0.9}}
    answers = {"person": ["Sydney Marsh"], "location": ["Sydney"]}
    result = run("Sydney Marsh moved to Sydney.", answers, scores, mode="cascade")
    assert spans(result) == [("person", 0, 12), ("location", 22, 28)]


def test_nested_keeps_overlaps(run):
    answers = {"organization": ["Lund Chess Club"], "location": ["Lund"]}
    assert spans(run("Lund Chess Club won.", answers, nested=True)) == [
        ("organization", 0, 15),
        ("location", 0, 4),
    ]
    assert len(run("Lund Chess Club won.", answers).entities) == 1


def test_an_invented_mention_is_rejected_and_counted(run):
    result = run("The meeting was postponed.", {"person": ["Greta Lind"]}, threshold=0)
    assert result.entities == []
    assert "rejected 1 generated 'person'" in result.warnings[0]


def test_a_mention_that_strays_is_repaired_and_keeps_its_low_probability(tiny_store, monkeypatch):
    monkeypatch.setattr("support.scripted.FORCED", math.log(0.2))
    pipeline = scripted_pipeline(tiny_store, lambda text, label: ["Odile Olsen"])
    question = Question(next(iter(pipeline.models.adapters.values())), ("Then", "Odile"), "person")
    (answer,) = pipeline.models.generator([question])
    assert answer.spans({}) == pytest.approx({(1, 2): 0.2}, abs=0.01)


@pytest.mark.parametrize("mode", ["generate", "cascade"])
def test_an_unreadable_count_is_reported_and_is_not_zero(run, mode):
    result = run(
        "Ash hired Pine.", {"organization": ("- two", [])}, {"organization": {(0, 1): 0.9}}, mode=mode
    )
    assert "count of 'organization' mentions was unreadable" in result.warnings[0]
    assert not result.complete
    assert [entity.source for entity in result.entities] == (["filter"] if mode == "cascade" else [])


NAMES = [f"Ada Name{letter}" for letter in ascii_lowercase[:25]]


def test_twenty_five_people_even_if_undercounted(run):
    result = run(", ".join(NAMES) + " came.", {"person": (3, NAMES)})
    assert [entity.text for entity in result.entities] == NAMES


def test_a_long_list_is_read_in_parts_by_a_model_that_loses_count(run):
    def first_few(text, label):
        """A name that is cut off at either end of the text is named as far as it goes."""
        listed = [name.strip() for name in text.removesuffix("came .").split(",") if name.strip()]
        return (len(listed), listed[:6]) if label == "person" else []

    result = run(", ".join(NAMES) + " came.", first_few, {"person": {}})
    assert [entity.text for entity in result.entities] == NAMES


def test_a_list_of_few_words_is_read_in_parts_too(run):
    def first_three(text, label):
        listed = text.replace(",", " ").split()
        return (len(listed), listed[:3]) if label == "location" else []

    result = run("Paris, Rome, Oslo, Bern, Riga", first_three, {"location": {}})
    assert [entity.text for entity in result.entities] == ["Paris", "Rome", "Oslo", "Bern", "Riga"]


def test_a_row_is_read_a_cell_at_a_time(run):
    def whole_text(text, label):
        return [text.removeprefix("Name : ")] if label == "person" else []

    result = run("Ada Marsh\tBo Lind\tName:\tCy", whole_text, {"person": {}})
    assert [entity.text for entity in result.entities] == ["Ada Marsh", "Bo Lind", "Cy"]


def test_no_cut_falls_within_a_long_name(run):
    title = "Bank of the Pine and Birch Mills of Lund"
    names = ["Ada", "Bo", "Cy", "Di", title, "Ed"]
    result = run(", ".join(names), naming(person=names), {"person": {(8, 17): 0.9}})
    assert [entity.text for entity in result.entities] == names


def test_all_mentions_are_decoded_in_one_round(tiny_store):
    pipeline = scripted_pipeline(tiny_store, naming(person=["Ada", "Ines"], location=["Oslo"]))
    next(pipeline.run(["Ada met Ines in Oslo."], Options("generate")))
    counts, mentions = pipeline.models.generator.engine.rounds
    assert (len(counts), len(mentions)) == (3, 5)


def test_a_doubtful_zero_is_looked_into(tiny_store, monkeypatch):
    pipeline = scripted_pipeline(tiny_store, lambda text, label: (0, ["Ada"]))
    engine, options = pipeline.models.generator.engine, Options("generate", ("person",))
    assert spans(next(pipeline.run(["Ada left."], options))) == []
    sure, zero = engine.answer, engine.prompts.count(0)
    doubtful = Completion(zero, (math.log(0.6), 0.0))
    monkeypatch.setattr(
        engine, "answer", lambda request: doubtful if sure(request).tokens == zero else sure(request)
    )
    assert spans(next(pipeline.run(["Ada left."], options))) == [("person", 0, 3)]


@pytest.mark.parametrize(
    ("first_token", "expected"),
    [(0.55, {"Oslo": 0.4, "Lund": 0.55 + 0.95}), (0.95, {"Lund": 0.95 + 0.95})],
    ids=["doubtful", "sure"],
)
def test_two_mentions_that_contend_for_one_index_are_both_found(tiny_store, first_token, expected):
    pipeline = scripted_pipeline(tiny_store, lambda text, label: ["Lund", "Lund"])
    engine, words = pipeline.models.generator.engine, ("Oslo", "beat", "Lund")
    scripted, first, oslo = engine.answer, engine.prompts.ask_mention("person", 2, 1), engine.spell("Oslo")

    def answer(request):
        if request.allowed:
            token = oslo[len(request.branch) - len(first)]
            return Completion((token,), (math.log(0.4) if request.branch == first else 0.0,))
        tokens = scripted(request).tokens
        opening = math.log(first_token if request.branch == first else 0.95)
        return Completion(tokens, (opening,) + (0.0,) * (len(tokens) - 1))

    engine.answer = answer
    question = Question(next(iter(pipeline.models.adapters.values())), words, "person")
    today, of_format_2 = pipeline.models.generator([question, replace(question, runner_up=False)])
    found = {words[first]: probability for (first, _), probability in today.spans({}).items()}
    assert found == pytest.approx({name: min(1, total) for name, total in expected.items()})
    assert list(of_format_2.spans({})) == [(2, 3)]


@pytest.mark.parametrize(
    ("runner_up", "hints", "expected"),
    [
        (((2, 4), (6, 8)), {}, {(2, 4): 0.75}),
        (((2, 4), (6, 8)), {(2, 4): 0.9, (6, 8): 0.6}, {(2, 4): 0.5, (6, 8): 0.25}),
        (((3, 4),), {(3, 4): 0.9}, {(2, 4): 0.5}),
    ],
    ids=["the same string", "the same string, likely twice", "other bounds"],
)
def test_a_runner_up_does_not_make_two_mentions_of_one(runner_up, hints, expected):
    answer = Answer([Generated(((2, 4), (6, 8)), 0.5)], runners_up=[Generated(runner_up, 0.25)])
    assert answer.spans(hints) == expected


@pytest.mark.parametrize("mode", ["generate", "cascade"])
def test_the_first_word_is_not_the_prompts_first_token(tiny_store, mode):
    pipeline = scripted_pipeline(tiny_store, naming(person=["Ada"]), lambda words, label: {(0, 1): 0.5})
    next(pipeline.run(["Ada left"], Options(mode, ("person",), budget=1)))
    engine = pipeline.models.generator.engine
    texts = {request.text for requests in engine.rounds for request in requests}
    assert [engine.tokenizer.decode(text) for text in texts] == [". Ada left\n"]


def test_a_mention_that_is_cut_off_is_flagged(run, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_MENTION_TOKENS", 2)
    result = run("Mira Olsen Haddad Brandt left.", {"person": ["Mira Olsen Haddad Brandt"]})
    assert (result.entities, result.complete, len(result.warnings)) == ([], False, 1)

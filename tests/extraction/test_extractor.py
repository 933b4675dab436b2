import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gencner
from gencner import Entity, Extractor, GencnerError
from gencner.entities import MODES
from gencner.extraction.options import Options
from gencner.extraction.overlaps import resolved
from gencner.extraction.repeats import with_repeats_lifted
from gencner.store.store import Store
from support import toy


@pytest.fixture(scope="module")
def extractor(tiny_store):
    return Extractor.load(tiny_store, engine="local")


def scored(result):
    return {(entity.label, entity.start, entity.end): entity.score for entity in result.entities}


@settings(max_examples=40)
@given(st.lists(st.text(st.characters(exclude_categories=())) | st.sampled_from(["Ada", " Oslo ", "\r\n"])))
def test_an_entitys_text_is_its_slice_for_any_unicode(extractor, parts):
    text = "".join(parts) + "\n\nAda flew to Oslo."
    for mode in MODES:
        entities = extractor.extract(text, mode=mode, threshold=0, nested=True).entities
        assert entities
        assert all(e.text == text[e.start : e.end] != "" and 0 <= e.score <= 1 for e in entities)


@pytest.mark.parametrize("mode", MODES)
def test_scores_depend_on_neither_the_labels_nor_the_batch(extractor, mode):
    text, options = "Ines joined Calder Labs.", {"mode": mode, "threshold": 0.01, "nested": True}
    alone = scored(extractor.extract(text, labels=["person"], **options))
    assert alone
    others = [row["text"] for row in toy.records(20)]
    for labels in (["person", "organization"], ["organization", "person"]):
        result = next(extractor.pipe([text, *others], labels=labels, **options))
        assert {k: v for k, v in scored(result).items() if k[0] == "person"} == pytest.approx(alone, abs=1e-3)


@pytest.mark.parametrize("size", [1, 2, 4, 6])
def test_labels_do_not_leak_between_rows(extractor, size):
    text, pipeline = "Ravi flew to Oslo.", extractor._pipeline
    rows = [Options(labels=("person",))] * 3 + [Options(labels=("location", "organization"))] * 3
    (window,) = pipeline.split(text, rows[0])
    evidence = [
        e for at in range(0, 6, size) for e in pipeline.gather([(window, o) for o in rows[at : at + size]])
    ]
    found = [
        list(scored(pipeline.conclude(text, e, options))) for e, options in zip(evidence, rows, strict=True)
    ]
    assert found == [[("person", 0, 4)]] * 3 + [[("location", 13, 17)]] * 3


def test_blank_texts_keep_their_places(extractor):
    assert [list(scored(r)) for r in extractor.pipe(["Ada left.", "", "  "])] == [[("person", 0, 3)], [], []]


def test_a_stricter_threshold_gives_a_subset(extractor):
    text = "Ada met Dr Keller in Oslo."
    loose = scored(extractor.extract(text, threshold=0))
    strict = scored(extractor.extract(text, threshold=(min(loose.values()) + max(loose.values())) / 2))
    assert strict
    assert strict.items() < loose.items()


def test_pipe_streams(extractor):
    def endless():
        while True:
            yield "Ada left."

    assert next(extractor.pipe(endless(), mode="fast")).entities[0].text == "Ada"


def test_threads_may_share_an_extractor(extractor):
    texts = [row["text"] for row in toy.records(16)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(extractor.extract, texts)) == [extractor.extract(text) for text in texts]


def test_the_source_of_a_pipe_may_itself_extract(extractor):
    names = (extractor.extract(text).entities[0].text for text in ["Ada left."])
    assert [result.text for result in extractor.pipe(names)] == ["Ada"]


def test_a_budget_of_zero_is_fast_mode_and_one_asks_everything(tiny_store):
    text = "Ada flew to Oslo."
    never, always = (Extractor.load(tiny_store, engine="local", budget=budget) for budget in (0, 1))
    assert {entity.source for entity in always.extract(text).entities} == {"generator"}
    assert scored(never.extract(text)).keys() == scored(never.extract(text, mode="fast")).keys()
    assert {entity.source for entity in never.extract(text).entities} == {"filter"}


def test_no_generator_is_loaded_until_it_is_asked(tiny_store):
    code = (
        "import sys, gencner; gencner.Extractor.load(sys.argv[1], mode='fast').extract('Ada left.');"
        "gencner.Extractor.load(sys.argv[1], budget=0).extract('Ada left.');"
        "gencner.Extractor.load(sys.argv[1]).extract('Ada left.', labels=['person']);"
        "assert 'gencner.generator.model' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tiny_store], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["persno"]}, "Unknown label 'persno'. The store knows: person, location, organization"),
        ({"labels": ["drug"]}, 'under "find"'),
        ({"labels": []}, "empty"),
        ({"find": ["drug"]}, "none of its tasks reads the foundation"),
        ({"find": [": no name"]}, "is empty"),
        ({"find": ["drug: one", "drug: another"]}, "named twice"),
        ({"find": [f"name {number}" for number in range(65)]}, "at most 64"),
        ({"mode": "quick"}, "cascade, generate, fast"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"text": b"Ada"}, "as str"),
    ],
)
def test_bad_arguments_are_explained(extractor, options, message):
    with pytest.raises(GencnerError, match=message):
        extractor.extract(**{"text": "Ada left.", **options})


def test_overlaps_go_by_score_unless_a_label_refines_the_other():
    band, group, part = (
        Entity(0, 9, "Blue Tide", "band", 0.6),
        Entity(0, 9, "Blue Tide", "organization", 0.9),
        Entity(5, 9, "Tide", "product", 0.7),
    )
    refines, term = {"band": ["organization"]}, replace(group, score=1.0, source="terms")
    assert resolved([band, group, part], {}) == [group]
    assert resolved([band, group, part], refines) == [band]
    assert resolved([band, group, part], refines, of_format_2=["band"]) == [part]
    assert resolved([band, term], refines) == [term]


def test_a_table_is_not_read_as_its_column_names(extractor):
    with pytest.raises(GencnerError, match="one column"):
        extractor.pipe(pandas.DataFrame({"text": ["Ada left."]}))


def test_a_sure_name_lifts_its_repeats_and_short_forms_but_not_its_own_parts():
    text = "Rowan Teal wrote. Teal left. A teal door. Cork"
    spans = [(0, 10, 0.95), (6, 10, 0.3), (18, 22, 0.2), (31, 35, 0.2), (42, 46, 0.2)]
    entities = [Entity(start, end, text[start:end], "person", score) for start, end, score in spans]
    lifted = with_repeats_lifted(entities, ["person"])
    assert [entity.start for entity in lifted if entity.score >= 0.5] == [0, 18]
    assert with_repeats_lifted(entities, ["location"]) == entities
    ages = [Entity(5, 7, "42", "age", 0.2), Entity(24, 26, "42", "age", 0.95)]
    assert with_repeats_lifted(ages, ["age"]) == ages


def without_tasks(folder):
    store = Store.open(folder)
    for task in store.manifest.tasks:
        store = store.forget(task.name)
    return store


def test_prune_waits_until_an_extractor_has_read_its_adapters(store_copy, extractor):
    lazy, text = Extractor.load(store_copy, engine="local"), "Ada left Oslo."
    emptied = without_tasks(store_copy)
    assert emptied.prune().in_use
    assert lazy.extract(text, mode="generate") == extractor.extract(text, mode="generate")
    assert not [folder for folder in emptied.prune().in_use if folder.parent.name == "tasks"]


def test_an_extractor_that_is_dropped_holds_nothing(store_copy):
    gc.disable()
    try:
        Extractor.load(store_copy, mode="fast").extract("Ada left Oslo.")
        assert without_tasks(store_copy).prune().in_use == []
    finally:
        gc.enable()


@pytest.fixture
def by_terms(tmp_path):
    gencner.learn("desk", adapters=tmp_path, terms={"tool": ["Zentra"]})
    return Extractor.load(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": {"text": ["Zentra"], "id": [1]}}, "Pass one column"),
        ({"texts": Path("a.txt")}, "read them first"),
        ({"texts": None}, "got NoneType"),
        ({"find": [["drug"]]}, "`find` takes a list of names"),
        ({"labels": 3}, "`labels` takes a list of names"),
        ({"threshold": None}, "from 0 to 1"),
    ],
)
def test_pipe_says_what_it_wants(by_terms, arguments, message):
    with pytest.raises(GencnerError, match=message):
        by_terms.pipe(**{"texts": ["Zentra"]} | arguments)


def test_find_may_be_none(by_terms):
    assert [entity.label for entity in by_terms.extract("Zentra", find=None).entities] == ["tool"]

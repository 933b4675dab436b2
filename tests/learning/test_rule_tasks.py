import re

import pandas
import pytest
from openpyxl import Workbook

import gencner
from gencner.entities import MODES
from gencner.errors import GateError, InputError
from gencner.store.store import Store
from support import toy

TEXT = "INC-004211: hale, lund & co. wants Zentra."


def found(root, text=TEXT, **options):
    entities = gencner.Extractor.load(root, engine="local").extract(text, **options).entities
    return [(entity.text, entity.label, entity.source) for entity in entities]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.csv", 'term,label\n"Hale, Lund & Co.",customer\nZentra,tool\n'),
        ("terms.csv", "\ufeffLabel;Term\r\ncustomer;Hale, Lund & Co.\r\n\r\n tool ; Zentra \r\n"),
        ("terms.csv", '"Hale, Lund & Co.",customer\nGlobex,customer\nZentra,tool'),
        ("terms.tsv", "Hale, Lund & Co.\tcustomer\nGlobex\tcustomer\nZentra\ttool\n"),
        ("terms.xlsx", [("Term", "Label"), ("Hale, Lund & Co.", "customer"), ("Zentra", "tool")]),
    ],
)
def test_terms_and_patterns_need_no_model(tmp_path, name, content):
    if isinstance(content, str):
        (tmp_path / name).write_bytes(content.encode())
    else:
        book = Workbook()
        for row in content:
            book.active.append(row)
        book.save(tmp_path / name)
    report = gencner.learn(
        "desk", adapters=tmp_path / "s", terms=tmp_path / name, patterns=r"ticket=INC-\d{6}"
    )
    assert "no measured F1" in str(report)
    for mode in MODES:
        assert found(tmp_path / "s", mode=mode) == [
            ("INC-004211", "ticket", "pattern"),
            ("hale, lund & co.", "customer", "terms"),
            ("Zentra", "tool", "terms"),
        ]
    assert found(tmp_path / "s", labels=["tool"]) == [("Zentra", "tool", "terms")]


@pytest.mark.parametrize(("labels", "label"), [(None, "desk"), (["customer"], "customer")])
def test_a_plain_list_takes_the_one_label_or_the_tasks_name(tmp_path, labels, label):
    (tmp_path / "list.txt").write_text("Hale, Lund & Co.\n\nZentra\n")
    gencner.learn("desk", adapters=tmp_path / "s", terms=tmp_path / "list.txt", labels=labels)
    assert found(tmp_path / "s") == [("hale, lund & co.", label, "terms"), ("Zentra", label, "terms")]


def test_terms_go_beside_a_model_and_are_erased_with_it(learn_tiny, store_copy):
    learn_tiny("drugs", store_copy, labels=["drug"], quick=True, terms={"drug": ["Zentra", "aspirin"]})
    assert found(store_copy, "Pine Mills sells codeine.", labels=["drug"]) == [("codeine", "drug", "filter")]
    assert found(store_copy, "Pine Mills sells aspirin.", labels=["drug"], nested=True) == [
        ("aspirin", "drug", "terms")
    ]
    Store.open(store_copy).forget("drugs").prune()
    assert not any(b"Zentra" in path.read_bytes() for path in store_copy.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patterns": "INC-1"}, "LABEL=EXPRESSION"),
        ({"patterns": "ticket=("}, "not a regular expression"),
        ({"patterns": "=INC"}, "is empty"),
        ({"patterns": re.compile("a")}, "LABEL=EXPRESSION"),
        ({"patterns": {"ticket": 7}}, "takes text alone"),
        ({"terms": 7}, "takes text alone"),
        ({"terms": ["Acme"], "labels": ["a", "b"]}, "takes one label"),
        ({"terms": {"SMB": ["Acme"]}, "labels": ["customer"]}, "--labels names none of those"),
        ({"terms": "missing.csv"}, "not a file"),
        ({"terms": {"tool": [" "]}}, "nothing to match"),
        ({"terms": {"tool": ["Zentra"]}, "min_f1": 50}, "need --train"),
    ],
)
def test_a_bad_rule_is_refused_before_a_store_is_made(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        gencner.learn("desk", adapters=tmp_path / "s", **options)
    assert not (tmp_path / "s").exists()


def test_labels_that_differ_only_in_case_are_refused_within_a_task(tmp_path):
    with pytest.raises(InputError, match="differ only in case"):
        gencner.learn("desk", adapters=tmp_path, terms={"Tool": ["Zentra"], "tool": ["Quill"]})


def test_learning_a_task_anew_mends_its_damaged_files(tmp_path):
    for _ in range(2):
        gencner.learn("desk", adapters=tmp_path, terms={"tool": ["Zentra"]}, replace=True)
        assert found(tmp_path) == [("Zentra", "tool", "terms")]
        next(tmp_path.glob("terms/*/*")).unlink()


def test_a_nested_mention_in_the_check_file_does_not_blind_max_drop(tmp_path):
    gencner.learn("places", adapters=tmp_path, terms={"place": ["Cork", "York"]})
    inner, outer = ({"start": start, "end": 8, "label": "place"} for start in (4, 0))
    check = [toy.record("[Cork](place) is wet."), {"text": "New York", "entities": [inner, outer]}]
    with pytest.raises(GateError, match="places lost"):
        gencner.learn("food", adapters=tmp_path, terms={"cuisine": ["Cork"]}, check=check, max_drop=1)


def test_no_trace_of_a_replaced_and_forgotten_task_is_left(tmp_path):
    gencner.learn("secret", adapters=tmp_path, patterns=r"secretive=\bthe\b")
    assert gencner.learn("plain", adapters=tmp_path, patterns=r"article=\bthe\b").refines
    gencner.learn("secret", adapters=tmp_path, patterns="other=zzz", replace=True)
    Store.open(tmp_path).forget("secret").prune()
    assert not any(
        "secret" in path.name or b"secret" in path.read_bytes()
        for path in tmp_path.rglob("*.*")
        if path.is_file()
    )


@pytest.mark.parametrize(
    "terms",
    [["Zentra"], pandas.Series(["Zentra"]), pandas.DataFrame({"id": [1, 2], "Tool": ["Zentra", None]})],
    ids=["list", "series", "frame"],
)
def test_terms_and_patterns_may_be_python_objects(tmp_path, terms):
    patterns = {"ticket": re.compile(r"inc-\d+", re.IGNORECASE)}
    report = gencner.learn("tool", adapters=tmp_path, terms=terms, patterns=patterns)
    assert found(tmp_path) == [("INC-004211", "ticket", "pattern"), ("Zentra", "tool", "terms")]
    assert "  tool: 1 term, such as 'Zentra'" in str(report)


def test_a_described_name_chooses_its_label_of_the_labelled_text(learn_tiny, tmp_path):
    assert learn_tiny("drugs", tmp_path, steps=1, quick=True, labels=["drug: a medicine"]).labels == ("drug",)


@pytest.mark.parametrize(
    ("options", "labels", "said"),
    [
        (
            {"terms": {"firm": ["Hale"]}},
            ["ticket", "firm"],
            ["new terms replace", "keeps its patterns for ticket"],
        ),
        ({"patterns": "firm=hale"}, ["firm", "tool"], ["keeps its terms for tool", "new patterns replace"]),
        ({"labels": ["tool"]}, ["tool"], ["keeps its terms for tool", "loses its patterns for ticket"]),
    ],
    ids=["new terms", "new patterns", "fewer labels"],
)
def test_replace_keeps_the_rules_that_the_command_leaves_alone(tmp_path, options, labels, said):
    gencner.learn("desk", adapters=tmp_path, terms={"tool": ["Zentra"]}, patterns=r"ticket=INC-\d+")
    with pytest.raises(InputError, match="nothing to learn from"):
        gencner.learn("desk", adapters=tmp_path, replace=True)
    report = gencner.learn("desk", adapters=tmp_path, replace=True, **options)
    assert [label for _, label, _ in found(tmp_path)] == labels
    assert all(words in warning for words, warning in zip(said, report.warnings, strict=True))


def test_rules_outlive_a_model_that_comes_and_goes(learn_tiny, tmp_path):
    gencner.learn("desk", adapters=tmp_path, terms={"drug": ["Zentra"]}, patterns=r"ticket=INC-\d+")
    learn_tiny("desk", tmp_path, steps=1, quick=True, replace=True, labels=["drug", "ticket"])
    by_rules = [entity for entity in found(tmp_path, mode="fast", nested=True) if entity[2] != "filter"]
    assert by_rules == [("INC-004211", "ticket", "pattern"), ("Zentra", "drug", "terms")]
    report = gencner.learn("desk", adapters=tmp_path, patterns="ticket=INC", replace=True)
    assert "loses its model for drug" in report.warnings[-1]

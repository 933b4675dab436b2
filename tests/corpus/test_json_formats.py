import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gencner.corpus.check import check
from gencner.corpus.documents import Mention
from gencner.corpus.records import PARSERS
from gencner.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)


def utf16(text, offset):
    return len(text[:offset].encode("utf-16-le")) // 2


def region(start, end, text, label="LOC"):
    value = {"start": start, "end": end, "text": text, "labels": [label]}
    return {"type": "labels", "from_name": "label", "to_name": "text", "value": value}


def task(text, *regions, **annotation):
    return {"data": {"text": text}, "annotations": [{"result": list(regions), **annotation}]}


# Each takes a text and its mentions in code points.
BY_CHARACTER = {
    "gencner": lambda t, ms: {"text": t, "entities": [m._asdict() for m in ms]},
    "prodigy": lambda t, ms: {"text": t, "spans": [m._asdict() for m in ms], "answer": "accept"},
    "doccano": lambda t, ms: {"text": t, "label": [[utf16(t, s), utf16(t, e), label] for s, e, label in ms]},
    "doccano relations": lambda t, ms: {
        "text": t,
        "entities": [{"start_offset": utf16(t, s), "end_offset": utf16(t, e), "label": x} for s, e, x in ms],
    },
    "label studio": lambda t, ms: task(t, *(region(s, e, t[s:e], label) for s, e, label in ms)),
    "label studio in utf-16": lambda t, ms: task(
        t, *(region(utf16(t, s), utf16(t, e), t[s:e], label) for s, e, label in ms)
    ),
    "label studio minimal": lambda t, ms: {
        "text": t,
        "annotation_id": 1,
        "ner": [region(s, e, t[s:e], label)["value"] for s, e, label in ms],
    },
    "spacy": lambda t, ms: [t, {"entities": ms}],
    "padellm characters": lambda t, ms: [t, *([s, e - 1, t[s:e], label] for s, e, label in ms)],
}
# Each takes words and their spans, end exclusive.
BY_WORD = {
    "gliner": lambda w, spans: {"tokenized_text": w, "ner": [[s, e - 1, label] for s, e, label in spans]},
    "spankl": lambda w, spans: {
        "text": " ".join(w),
        "char_lst": w,
        "ent_dct": {label: [[s, e] for s, e, x in spans if x == label] for *_, label in spans},
    },
    "padellm inclusive": lambda w, spans: [
        " ".join(w),
        *([s, e - 1, " ".join(w[s:e]), x] for s, e, x in spans),
    ],
    "padellm exclusive": lambda w, spans: [" ".join(w), *([s, e, " ".join(w[s:e]), x] for s, e, x in spans)],
}


@st.composite
def sentences(draw):
    """Distinct words, some with characters of two UTF-16 units, and spans that may nest or cross."""
    stems = draw(st.lists(st.text('aéЖ😀𝒜"\\', min_size=1, max_size=3), min_size=1, max_size=6))
    words = [f"{stem}{number}" for number, stem in enumerate(stems)]
    positions = st.integers(0, len(words) - 1)
    corners = draw(st.sets(st.tuples(positions, positions, st.sampled_from(["x", "y z"])), max_size=3))
    return words, sorted({(min(a, b), max(a, b) + 1, label) for a, b, label in corners})


@pytest.mark.parametrize("name", [*BY_CHARACTER, *BY_WORD])
@seeded
@given(st.lists(sentences(), min_size=1, max_size=3), st.sampled_from(["lines", "array", "indented"]))
def test_every_format_gives_back_what_was_written(read, name, written, layout):
    expected, records = [], []
    for words, spans in written:
        text = " ".join(words)
        mentions = [
            Mention(len(" ".join([*words[:s], ""])), len(" ".join(words[:e])), x) for s, e, x in spans
        ]
        expected.append((text, tuple(mentions)))
        records.append(BY_WORD[name](words, spans) if name in BY_WORD else BY_CHARACTER[name](text, mentions))
    if layout != "lines":
        records = json.dumps(records, ensure_ascii=False, indent=2 if layout == "indented" else None)
    corpus = read(records)
    assert [(document.text, document.mentions) for document in corpus.documents] == expected
    assert corpus.problems == []


def places(value):
    """Every (container, key) in a JSON value."""
    if isinstance(value, (dict, list)):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("format", [None, *PARSERS])
def test_any_damaged_field_gives_sound_documents_or_a_problem(read, format):
    records = [write("Ann 😀 left", [Mention(0, 3, "x")]) for write in BY_CHARACTER.values()]
    records += [write(["Ann", "left"], [(0, 1, "x")]) for write in BY_WORD.values()]
    records.append({"tokens": ["Ann", "left"], "ner_tags": ["B-x", "O"]})
    damaged = []
    for record in records:
        for container, key in places(record):
            sound = container[key]
            for container[key] in (None, True, -1, 99, 0.5, "", " ", "\ud800", [], [[]], [None], {}):
                damaged.append(json.dumps(record))
            container[key] = sound
    (corpus,) = check(read("\n".join(damaged), format=format))
    assert {item.line for item in [*corpus.documents, *corpus.problems]} >= set(range(1, len(damaged) + 1))
    assert all(0 <= m.start < m.end <= len(d.text) for d in corpus.documents for m in d.mentions)


def test_nested_mentions_are_kept_sorted_and_without_repeats(read, found):
    spans = [[0, 15, "ORG"], [0, 4, "LOC"], [0.0, "4", "LOC"]]
    corpus = read([{"text": "Lund Chess Club won.", "entities": spans}])
    assert found(corpus) == [[("Lund", "LOC"), ("Lund Chess Club", "ORG")]]


def test_space_that_was_selected_with_a_mention_is_trimmed(read, found):
    assert found(read([task("To Quito\r\nnow", region(2, 10, " Quito\\n"))])) == [[("Quito", "LOC")]]


def test_inclusive_ends_are_all_listed_with_the_slice_and_the_mend(read):
    records = [
        {"text": "Back to Quito", "entities": [{"start": 8, "end": 12, "label": "LOC"}]},
        {"text": "Lima is far", "entities": [{"start": 0, "end": 4, "label": "LOC"}]},
        {"text": "To Oslo", "entities": [{"start": 3, "end": 6, "label": "LOC", "text": "Oslo"}]},
    ]
    with pytest.raises(InputError) as raised:
        read(records).raise_errors()
    _, first, second = str(raised.value).splitlines()
    assert "data.txt:1: error: 'LOC' at 8 to 12 is 'Quit'. Did you mean 8 to 13, 'Quito'?" in first
    assert (
        "data.txt:3: error: 'LOC' at 3 to 6 is 'Osl', but the file says 'Oslo'. Did you mean 3 to 7" in second
    )


def test_a_rare_near_miss_is_not_a_miscount(read):
    good = {"text": "Berlin wins", "entities": [[0, 6, "LOC"]]}
    assert read([*[good] * 30, {"text": "Berlins Team", "entities": [[0, 6, "LOC"]]}]).problems == []


def test_doccano_offsets_in_code_points_are_recognised_by_the_words(read, found):
    records = [{"text": "🚒🚒 near Oslo today", "label": [[start, start + 4, "LOC"]]} for start in (8, 10)]
    assert found(read(records)) == [[("Oslo", "LOC")]] * 2


def test_prodigy_keeps_only_what_was_accepted(read, found):
    span = {"start": 0, "end": 4, "label": "LOC"}
    corpus = read(
        [
            {"text": "Oslo", "spans": [span], "answer": "reject"},
            {"text": "Oslo", "spans": [span], "answer": "ignore"},
            {"text": "Rain", "tokens": [{"text": "Rain"}], "answer": "accept"},
            {
                "text": "Lima Bean",
                "spans": [span, {"start": 5, "end": 9, "label": "LOC", "answer": "reject"}],
            },
        ]
    )
    assert found(corpus) == [[], [("Lima", "LOC")]]
    assert [(p.line, p.kind) for p in corpus.problems] == [(1, "not gold"), (2, "not gold")]


def test_label_studio_keeps_only_finished_annotations(read, found):
    predicted = {"predictions": [{"result": [region(0, 4, "Oslo", "PER")]}]}
    choice = {"type": "choices", "value": {"choices": ["news"]}}
    corpus = read(
        [
            {"data": {"text": "Oslo"}, "annotations": [], **predicted},
            task("Oslo", was_cancelled=True),
            task("Oslo", region(0, 4, "Oslo"), choice, {"type": "relation"}) | predicted,
            task("Rain"),
        ]
    )
    assert found(corpus) == [[("Oslo", "LOC")], []]
    assert [(p.line, p.kind) for p in corpus.problems] == [(1, "not gold"), (2, "not gold")]


def test_label_studio_prefers_ground_truth_and_then_the_latest(read, found):
    new = {"result": [region(0, 4, "Oslo", "new")], "updated_at": "2025-02-01T00:00:00Z"}
    old = {"result": [region(0, 4, "Oslo", "old")], "updated_at": "2025-01-01T00:00:00Z"}
    both = [[new, old], [new, old | {"ground_truth": True}]]
    corpus = read([{"data": {"body": "Oslo"}, "annotations": annotations} for annotations in both])
    assert found(corpus) == [[("Oslo", "new")], [("Oslo", "old")]]
    assert [(p.line, p.kind) for p in corpus.problems] == [(1, "doubtful")]


def test_padellm_reports_the_record_that_counts_differently(read):
    good = ["Ann left Port Ellis", [0, 0, "Ann", "PER"], [2, 3, "Port Ellis", "LOC"]]
    (problem,) = read([good, ["Bo left Oslo today", [2, 3, "Oslo", "LOC"]]]).problems
    assert problem.line == 2
    assert "is 'Oslo today'" in problem.message
    assert problem.message.endswith("counts words, with an inclusive end. Did you mean 2 to 2?")


def test_records_of_an_array_are_placed_by_line_or_else_by_number(read):
    records = [{"tokenized_text": ["Ann"], "ner": []}, {"tokenized_text": ["Bo"], "ner": [[0, 1, "PER"]]}]
    with pytest.raises(InputError, match=r"data.txt, record 2: .* inclusive end"):
        read(json.dumps(records)).raise_errors()
    with pytest.raises(InputError, match=r"data.txt:8: "):
        read(json.dumps(records, indent=1)).raise_errors()
    with pytest.raises(InputError, match="ends before its array does"):
        read(json.dumps(records)[:-1])


def test_a_bad_line_does_not_hide_the_others(read):
    lines = [
        '{"text": "A',
        '{"text": "B"}',
        "",
        '{"text": "C", "entities": []}',
        '{"id": 4, "error": "too long"}',
    ]
    corpus = read("\ufeff" + "\r\n".join(lines))
    assert [(document.text, document.line) for document in corpus.documents] == [("C", 4)]
    assert [(p.line, p.severity) for p in corpus.problems] == [(1, "error"), (2, "error"), (5, "warning")]


def test_a_named_format_is_not_second_guessed(read):
    with pytest.raises(InputError, match="expected a list in 'tokenized_text'"):
        read([{"text": "Ann", "entities": []}], format="gliner").raise_errors()


@pytest.mark.parametrize(
    ("corrections", "expected"),
    [
        ({"spans": [{"start": 0, "end": 4, "label": "LOC"}], "answer": "accept"}, [("Oslo", "LOC")]),
        ({"answer": "accept", "_task_hash": 7}, []),
        ({"label": [[0, 4, "LOC"]]}, [("Oslo", "LOC")]),
        ({"label": [], "Comments": []}, []),
        ({"label": [region(0, 4, "Oslo")["value"]], "annotation_id": 1}, [("Oslo", "LOC")]),
        ({"annotation_id": 1}, []),
    ],
)
def test_a_tools_corrections_win_over_the_entities_that_were_imported(read, found, corrections, expected):
    extracted = {"text": "Oslo won", "entities": [{"start": 0, "end": 4, "label": "ORG", "score": 0.6}]}
    assert found(read([extracted | corrections])) == [expected]


def test_label_studios_text_is_the_field_that_holds_the_mentions(read, found):
    data = {"url": "https://example.org/news/1", "body": "To Oslo"}
    span = region(3, 7, "Oslo")
    corpus = read(
        [
            task("", span) | {"data": data},
            data | {"label": [span["value"]], "annotation_id": 1},
            task("") | {"data": {"id": "3", "body": "It rained"}},
            {"body": "Rain", "annotation_id": 2, "created_at": "2025-01-01T00:00:00Z"},
        ]
    )
    assert [document.text for document in corpus.documents] == ["To Oslo", "To Oslo", "It rained", "Rain"]
    assert found(corpus) == [[("Oslo", "LOC")], [("Oslo", "LOC")], [], []]
    assert corpus.problems == []
    (problem,) = read([task("") | {"data": {"id": "3", "body": "It rained"}}]).problems
    assert "the longest, 'body', is read" in problem.message


def test_a_label_studio_span_without_a_label_is_not_dropped(read, found):
    unlabelled = {"to_name": "text", "value": {"start": 0, "end": 4, "taxonomy": [["LOC"]]}}
    assert found(read([task("Oslo", region(0, 4, "Oslo"), unlabelled)])) == [[("Oslo", "LOC")]]
    with pytest.raises(InputError, match="has no label"):
        read([task("Oslo", unlabelled)]).raise_errors()


@pytest.mark.parametrize(
    "start", [11, 12, 13, 14], ids=["CRLF as 1", "and emoji as 2", "code points", "UTF-16"]
)
def test_offsets_are_right_however_the_tool_counted_line_ends_and_emoji(read, found, start):
    text = "🚒 Log\r\nMay\r\n Marta Lind left"
    records = [
        {"text": text, "label": [[start, start + 10, "PER"]]},
        task(text, region(start, start + 10, "Marta Lind", "PER")),
    ]
    assert found(read(records)) == [[("Marta Lind", "PER")]] * 2


def doccano_export(pattern, **fields):
    return [
        {"id": n, "text": f"Ann left at {n}", "label": [[0, 3, "PER"]] if mark == "x" else [], **fields}
        for n, mark in enumerate(pattern)
    ]


@pytest.mark.parametrize("pattern", ["xx.", ".xx", "x.x.x", "x" + "." * 30])
@pytest.mark.parametrize("has_relations", [False, True])
def test_doccanos_empty_texts_count_only_if_they_were_reviewed(read, pattern, has_relations):
    records = doccano_export(pattern, Comments=[])
    for record in records if has_relations else ():
        spans = [{"start_offset": s, "end_offset": e, "label": x} for s, e, x in record.pop("label")]
        record.update(entities=spans, relations=[])
    corpus = read(records)
    assert len(corpus.documents) == pattern.count("x")
    assert [(p.line, "--format doccano-reviewed" in p.message) for p in corpus.problems] == [
        (pattern.index(".") + 1, True)
    ]
    corpus = read(records, format="doccano-reviewed")
    assert (len(corpus.documents), corpus.problems) == (len(pattern), [])


def test_doccanos_own_mark_of_review_decides_where_there_is_one(read):
    assert len(read(doccano_export("x" * 9 + "." * 9, annotation_approver="ann")).documents) == 18
    assert len(read(doccano_export("x.x", annotation_approver=None)).documents) == 2


def test_json_min_counts_a_text_once_as_the_full_export_does(read, found):
    def annotation(task_id, label, month, **more):
        fields = {"id": task_id, "annotation_id": month, "updated_at": f"2025-0{month}-01T00:00:00Z"}
        return fields | {"text": f"Oslo {task_id}", "ner": [region(0, 4, "Oslo", label)["value"]], **more}

    corpus = read(
        [
            annotation(1, "new", 2),
            annotation(2, "true", 1, ground_truth=True),
            annotation(1, "old", 1),
            annotation(2, "new", 2),
        ]
    )
    assert found(corpus) == [[("Oslo", "new")], [("Oslo", "true")]]
    assert [(p.line, p.kind) for p in corpus.problems] == [(1, "doubtful")]


@pytest.mark.parametrize(
    "address", ["/data/upload/3/notes.txt", "s3://bucket/a.txt", "https://example.org/a"]
)
def test_a_task_whose_text_is_an_address_is_refused(read, address):
    records = [task(address), task(address, region(0, 4, None)), {"text": address, "annotation_id": 1}]
    corpus = read(records)
    assert corpus.documents == []
    assert ["is the address" in problem.message for problem in corpus.problems] == [True] * 3


@pytest.mark.parametrize("spans", [[], [region(0, 4, None)], [region(9, 13, "Oslo")]])
def test_a_title_beside_an_address_is_not_taken_for_the_text(read, spans):
    data = {"url": "s3://news/1.txt", "title": "Oslo opens its new harbour to ships"}
    minimal = data | {"annotation_id": 1, "label": [span["value"] for span in spans]}
    corpus = read([task("", *spans) | {"data": data}, minimal])
    assert corpus.documents == []
    assert [(p.severity, "is the address" in p.message) for p in corpus.problems] == [("error", True)] * 2


def test_an_address_in_text_is_refused_though_the_title_fits(read):
    data = {"text": "FILE:///news/1.txt", "title": "Oslo opens"}
    with pytest.raises(InputError, match="is the address"):
        read([task("", region(0, 4, "Oslo")) | {"data": data}]).raise_errors()


def test_the_field_that_the_spans_name_is_the_text(read):
    shown = task("", region(0, 4, "Oslo") | {"to_name": "body"})
    (document,) = read([shown | {"data": {"text": "Oslo news", "body": "Oslo won"}}]).documents
    assert document.text == "Oslo won"


def test_a_task_without_spans_has_its_text_where_the_others_do(read):
    def news(body, *spans):
        return task("", *spans) | {"data": {"url": "https://example.org/news/1", "body": body}}

    corpus = read([news("Rain"), news("Oslo", region(0, 4, "Oslo"))])
    assert ([document.text for document in corpus.documents], corpus.problems) == (["Rain", "Oslo"], [])

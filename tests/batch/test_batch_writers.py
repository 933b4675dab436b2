import csv
import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gencner.batch.fields import Layout
from gencner.batch.records import Record, column_names
from gencner.batch.writers import write
from gencner.corpus.reading import read_labelled
from gencner.entities import Entity
from gencner.extraction.overlaps import flatten, in_reading_order
from gencner.system.terminal import inert
from gencner.text.windows import split_windows
from gencner.text.words import split_words

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = [
    *"=+-@#\"',;\t\r\n <&😀森\x1b\x9b\u2028\u202e",
    "\r\n",
    "Ada",
    "Oslo. The",
    "<script>",
    "-DOCSTART-",
]
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=16).map("".join)
FAILED = Record("bad", "in.csv", 3, error="a quote is not closed.")
ADA = Record("a", "in.csv", 2, "Ada left.", [Entity(0, 3, "Ada", "person", 0.98)])
quick = settings(max_examples=50)


@st.composite
def extracted(draw, nested=False):
    """As the pipeline gives them: entities on whole words, within a sentence."""
    text, entities = draw(texts), []
    for window in split_windows(text):
        positions = st.integers(0, len(window.words) - 1)
        for first, last in draw(st.sets(st.tuples(positions, positions).map(sorted).map(tuple), max_size=3)):
            start, end = window.offsets((first, last + 1))
            label = draw(st.sampled_from(["person", "work of art", "=<b>"]))
            entities.append(Entity(start, end, text[start:end], label, draw(st.integers(0, 100)) / 100))
    entities = in_reading_order(entities if nested else flatten(entities))
    return Record(draw(texts | st.integers()), "in", 1, text, entities, draw(st.lists(texts, max_size=1)))


jobs = st.lists(extracted(nested=True), max_size=3)


def written(records, format):
    file = io.BytesIO()
    write(iter(records), format, file, column_names(records))
    return file.getvalue()


def table(records, format="csv"):
    content = io.StringIO(written(records, format).decode(), newline="")
    return list(csv.DictReader(content, delimiter="," if format == "csv" else "\t"))


def offsets(entities):
    return sorted((entity.start, entity.end, entity.label) for entity in entities)


@pytest.fixture(scope="module")
def relearn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corrected")

    def relearn(name, content):
        (folder / name).write_bytes(content)
        return read_labelled(folder / name).documents

    return relearn


@quick
@given(jobs)
def test_jsonl_is_a_line_a_document_and_can_be_learned_from(relearn, records):
    content = written([*records, FAILED], "jsonl")
    assert [json.loads(line) for line in content.decode().splitlines()] == [
        record.to_dict() for record in [*records, FAILED]
    ]
    assert [(d.text, list(d.mentions)) for d in relearn("a.jsonl", content)] == [
        (record.text, offsets(record.entities)) for record in records
    ]


@quick
@given(jobs)
def test_a_record_survives_the_work_folder(records):
    assert [Record.load(record.dump()) for record in [*records, FAILED]] == [*records, FAILED]


@quick
@given(jobs, st.sampled_from(["csv", "tsv"]))
def test_a_table_has_a_row_for_each_entity_and_no_formula(records, format):
    rows = table(records, format)
    entities = [entity for record in records for entity in record.entities]
    for row, entity in zip([row for row in rows if row["start"]], entities, strict=True):
        assert (int(row["start"]), int(row["end"]), float(row["score"])) == (
            entity.start,
            entity.end,
            entity.score,
        )
        assert row["text"] in (entity.text, f"'{entity.text}")
    cells = [cell for row in rows for cell in row.values() if not re.fullmatch(r"-\d+([.,]\d+)?", cell)]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_a_table_shows_failures_and_leaves_plain_text_alone():
    found, failed = table([ADA, Record("none", "in.csv", 4, "Hm.", []), FAILED])
    assert list(found.values()) == ["a", "0", "3", "Ada", "person", "0.98", "", ""]
    assert (failed["id"], failed["error"]) == ("bad", "in.csv:3: a quote is not closed.")


@quick
@given(st.lists(extracted(), max_size=3))
def test_conll_can_be_learned_from(relearn, records):
    def words(text):
        return "".join(word.form for word in split_words(text))

    documents = relearn("a.conll", written([FAILED, *records, ADA], "conll"))
    assert [(words(d.text[m.start : m.end]), m.label) for d in documents for m in d.mentions] == [
        (words(entity.text), entity.label) for record in [*records, ADA] for entity in record.entities
    ]


def test_conll_layout():
    expected = '-DOCSTART-\tO\n\n# id = "a"\nAda\tB-person\nleft\tO\n.\tO\n\n'
    assert written([ADA], "conll").decode() == expected


@quick
@given(jobs)
def test_label_studio_predictions_can_be_learned_from_once_accepted(relearn, records):
    tasks = json.loads(written([*records, FAILED], "label-studio"))
    assert [task["data"]["id"] for task in tasks] == [record.id for record in [*records, FAILED]]
    accepted = json.dumps([task | {"annotations": task["predictions"]} for task in tasks])
    assert [(d.text, list(d.mentions)) for d in relearn("a.json", accepted.encode())] == [
        (record.text, offsets(record.entities)) for record in records
    ]


@quick
@given(jobs)
def test_parquet_has_a_row_for_each_document(records):
    rows = pq.read_table(io.BytesIO(written([*records, FAILED], "parquet"))).to_pylist()
    assert [{name: value for name, value in row.items() if value is not None} for row in rows] == [
        record.to_dict() | {"id": str(record.id)} for record in [*records, FAILED]
    ]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts, self.labels, self.in_text = set(), [], [], False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.labels += [value for name, value in attributes if name == "data-label"]
        if ("dir", "auto") in attributes:
            self.texts.append("")
            self.in_text = True

    def handle_endtag(self, tag):
        self.in_text &= tag != "p"

    def handle_data(self, data):
        if self.in_text:
            self.texts[-1] += data


@quick
@given(jobs)
def test_the_page_shows_text_as_text(records):
    page = Page(written(records, "html").decode())
    assert page.tags <= {"html", "meta", "title", "style", "h1", "h2", "article", "p", "mark", "footer"}
    assert page.texts == [inert(record.text) for record in records]
    assert sorted(page.labels) == sorted(entity.label for record in records for entity in record.entities)


@quick
@given(jobs)
def test_the_terminal_is_sent_no_control_codes(records):
    view = written(records, "terminal").decode()
    assert not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e]", view)
    assert len(re.findall(r" · [^·]+? \d\.\d\d]", view)) == sum(len(record.entities) for record in records)


def test_the_terminal_brackets_nested_entities():
    entities = [Entity(0, 15, "Lund Chess Club", "organization", 0.9), Entity(0, 4, "Lund", "location", 0.8)]
    view = written([Record("text", "text", None, "Lund Chess Club won.\x1b[2J", entities)], "terminal")
    assert view.decode() == "[[Lund · location 0.80] Chess Club · organization 0.90] won.\\x1b[2J\n"


@pytest.mark.parametrize("format", ["jsonl", "csv", "conll", "label-studio", "parquet", "html", "terminal"])
def test_half_an_emoji_can_be_written(format):
    half = Record("\ud83d", "in", 1, "\ud83d Ada", [Entity(0, 5, "\ud83d Ada", "person", 0.9)])
    content = written([half], format)
    if format == "parquet":
        assert pq.read_table(io.BytesIO(content))["text"].to_pylist() == ["\ufffd Ada"]
    else:
        assert re.search(r"(\\ud83d|\ufffd)(\tB-person\n| )Ada", content.decode())


def test_kept_columns_reach_every_format_that_has_columns():
    records = [
        replace(ADA, columns={"=sum": "=1+1", "balance": "-2.50"}),
        Record("none", "in.csv", 4, "Hm.", [], columns={"tags": ["a"]}),
    ]
    assert [list(row.items())[8:] for row in table(records)] == [
        [("'=sum", "'=1+1"), ("balance", "-2.50"), ("tags", "")],
        [("'=sum", ""), ("balance", ""), ("tags", '["a"]')],
    ]
    parquet = pq.read_table(io.BytesIO(written(records, "parquet"))).to_pydict()
    assert (parquet["=sum"], parquet["tags"]) == (["=1+1", None], [None, '["a"]'])
    assert json.loads(written(records, "label-studio"))[1]["data"]["tags"] == ["a"]
    assert json.loads(written(records[1:], "jsonl"))["tags"] == ["a"]


@pytest.mark.parametrize(
    ("text", "spans", "lines"),
    [
        ("To Bergen12", [(3, 9)], "To O|Bergen B-x|12 O"),
        ("INC123456 shut", [(3, 9)], "INC O|123456 B-x|shut O"),
        ("5-03T10:00", [(0, 4), (5, 10)], "5 B-x|- I-x|03 I-x|T O|10 B-x|: I-x|00 I-x"),
        ("Go Now! Inc left! Yes", [(3, 11)], "Go O|Now B-x|! I-x|Inc I-x|left O|! O||Yes O"),
    ],
    ids=["footnote", "prefix", "two in a word", "across sentences"],
)
def test_conll_keeps_an_entitys_edges(text, spans, lines):
    record = replace(ADA, text=text, entities=[Entity(a, b, text[a:b], "x", 1) for a, b in spans])
    body = written([record], "conll").decode().partition('"a"\n')[2]
    assert body == lines.replace(" ", "\t").replace("|", "\n") + "\n\n"


@pytest.mark.parametrize(
    "columns",
    [
        {"Comments": "ring back"},
        {"Comments": []},
        {"answer": "accept"},
        {"answer": "reject", "spans": []},
        {"annotation_id": 4},
        {"relations": []},
        {"tokens": ["Hm"], "ner_tags": ["B-noise"]},
    ],
    ids=str,
)
def test_kept_columns_do_not_pass_for_a_tools_export(relearn, columns):
    row = Layout("in.jsonl", keep_columns=True).record("Hm.", "b", 3, columns.items())
    records = [replace(ADA, columns=row.columns), replace(row, entities=[]), replace(row, error="no memory")]
    documents = relearn("a.jsonl", written(records, "jsonl"))
    assert [(d.text, d.mentions) for d in documents] == [("Ada left.", ((0, 3, "person"),)), ("Hm.", ())]

import io

import pandas
import pytest
from openpyxl import Workbook

from gencner.corpus.reading import read_labelled
from gencner.errors import InputError

CLEAN = "text,mention,label\nAnn met Bo,Ann,PER\nAnn met Bo,Bo,PER\nIt rained,,\n"
MEANT = [[("Ann", "PER"), ("Bo", "PER")], []]


def workbook(**sheets):
    book, saved = Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "Labelled in May\n\n" + CLEAN.replace("text,mention,label", " Sentence ,ENTITY,Type"),
        CLEAN.replace("Ann met Bo,Bo", ",Bo"),
        CLEAN.replace("Ann met Bo,Bo", "Ann\u00a0met  Bo,Bo"),
        "id,label,mention,text\n1,PER,Ann,Ann met Bo\n2,None,,It rained\n3, PER , Bo ,Ann met Bo \n",
    ],
)
def test_layouts_give_the_same_documents(read, found, content):
    corpus = read(content, "mentions.csv")
    assert (found(corpus), corpus.problems) == (MEANT, [])


@pytest.mark.parametrize(
    ("text", "mentions", "starts"),
    [
        ("Ann's Annual plan is Ann's", ["Ann"], [0, 21]),
        ("Zoe\u0308\u00a0O\u2019Neil left", ["Zo\u00eb O'Neil"], [0]),
        ("Lund Club left Lund", ["Lund", "Lund Club"], [0, 15]),
        ("Lund Club left", ["Lund", "Lund Club"], [0, 0]),
        ("我在北京住", ["北京"], [2]),
    ],
)
def test_a_mention_is_labelled_wherever_its_words_stand(read, text, mentions, starts):
    corpus = read("text,mention,label\n" + "".join(f"{text},{mention},x\n" for mention in mentions))
    assert ([mention.start for mention in corpus.documents[0].mentions], corpus.problems) == (starts, [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("To Oslo,Lima,LOC", "'Lima' does not occur"),
        ("To Oslo,oslo,LOC", "Did you mean 'Oslo'"),
        ("To Oslo,Osl,LOC", "Did you mean 'Oslo'"),
        ("To Oslo,Oslo,", "has no label"),
        ("To Oslo,,LOC", "'LOC' has no mention"),
        (",,LOC", "'LOC' has no mention"),
        ("To Oslo, then,Oslo,LOC", "Put quotes around"),
    ],
)
def test_a_bad_row_is_an_error_with_its_number(read, row, cause):
    with pytest.raises(InputError, match=f"mentions.csv:5: error: .*{cause}"):
        read(CLEAN + row, "mentions.csv").raise_errors()


def test_a_repeated_mention_with_two_labels_is_not_given_both(read):
    with pytest.raises(InputError, match=r"mentions.csv:3: error: .*which of its 2 occurrences"):
        read("text,mention,label\nLund left Lund,Lund,PER\n,Lund,LOC\n", "mentions.csv").raise_errors()


def test_a_workbooks_sheets_are_read_if_they_have_the_headings(read, found):
    heading, *rows = (line.split(",") for line in CLEAN.splitlines())
    book = workbook(notes=[["Ask Bo"]], may=[heading, *rows], june=[heading, ["In 1998", 1998, "year"]])
    assert found(read(book, "a.xlsx")) == [*MEANT, [("1998", "year")]]
    with pytest.raises(InputError, match="sheet 'may', row 3: error: the mention 'Cy'"):
        read(workbook(may=[heading, [], ["Ann left", "Cy", "PER"]]), "a.xlsx").raise_errors()
    with pytest.raises(InputError, match=r"headings text, mention and label, but found \['text', 'name'\]"):
        read(workbook(may=[["text", "name"]]), "a.xlsx").raise_errors()


def test_a_second_pair_of_columns_is_not_dropped_in_silence(read):
    (problem,) = read(
        "text,mention,label,Mention 2,Label 2\nAda saw Oslo.,Ada,person,Oslo,city\nAda left.,Ada,person,,\n"
    ).problems
    assert (problem.severity, problem.line) == ("error", 2)
    assert "a row of its own" in problem.message


def test_a_data_frame_is_read_as_its_csv_is(found):
    frame = pandas.read_csv(io.StringIO(CLEAN))
    assert found(read_labelled(frame)) == found(read_labelled(frame.convert_dtypes())) == MEANT
    records = [{"text": "Ann", "entities": [[0, 3, "PER"]], "category": "news"}]
    assert found(read_labelled(pandas.DataFrame(records))) == [[("Ann", "PER")]]

import io
import sys
import zipfile
from datetime import datetime
from types import ModuleType

import pytest

from gencner.errors import InputError, MissingExtraError
from gencner.system import tables
from gencner.system.tables import column_of, read_table, read_workbook
from support.documents import workbook

WANTED = [["text", "sentence"], ["label"]]


def lines(content):
    return enumerate(io.StringIO(content, newline=""), start=1)


def read(content):
    return read_table(lines(content), "a.csv", WANTED)


def test_rows_have_the_numbers_of_their_first_lines():
    table = read('May\n\nSentence;Label\n"Ada\nleft";x\n;\nSentence;Label\nHi, Bo;y\n')
    assert (table.header.number, column_of(table.header.cells, WANTED[0], "a.csv")) == (3, 0)
    assert list(table.rows) == [(4, ["Ada\nleft", "x"], None), (8, ["Hi, Bo", "y"], None)]


def test_a_header_far_down_is_found():
    table = read("A note\n" * 500 + "text,kind\nHi,x\n")
    assert [(row.number, row.cells) for row in table.rows] == [(502, ["Hi", "x"])]


@pytest.mark.parametrize("content", ["body\n" + "Hi\n" * 9 + "text\nBye\n", ",body,kind\n1,Hi,text\n"])
def test_a_cell_that_holds_a_column_s_name_is_no_header(content):
    table = read(content)
    assert not table.found and "body" in table.header.cells
    assert len(list(table.rows)) == content.count("\n")


@pytest.mark.parametrize("title", ["Tickets,May", "Tickets, May, by Ines\n", "Tickets,May\nBy,Ines"])
def test_a_title_may_be_as_wide_as_a_header_above_prose(title):
    table = read(f"{title}\ndesk,text\nnorth,Ada left early\n")
    assert (table.header.cells, [row.cells for row in table.rows]) == (
        ["desk", "text"],
        [["north", "Ada left early"]],
    )


def test_a_value_above_shorter_cells_is_only_doubted():
    table = read("body,kind\nAda left early,text\nRavi rang us twice,voice mail\n")
    assert (table.found, table.doubted.number) == (False, 2)


def test_a_workbook_s_sheets_are_tables():
    content = workbook(
        May=[
            ["Notes"],
            [],
            ["Label", "Text"],
            [7, "Ada_x000D_\nleft"],
            [],
            [0.1 + 0.2, datetime(2020, 5, 1)],
        ],
        Totals=[["Sum", 2]],
    )
    sheets = read_workbook(io.BytesIO(content), "a.xlsx", WANTED)
    assert [(name, table.found, [row[:2] for row in table.rows]) for name, table in sheets] == [
        ("May", True, [(4, ["7", "Ada\r\nleft"]), (6, ["0.3", "2020-05-01"])]),
        ("Totals", False, [(1, ["Sum", "2"])]),
    ]


def test_a_workbook_that_expands_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tables, "MAX_WORKBOOK_BYTES", 100_000)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_001)
    with pytest.raises(InputError, match="expands to 100,001 bytes"):
        read_workbook(file, "a.xlsx", WANTED)


def test_a_damaged_workbook_is_named():
    with pytest.raises(InputError, match=r"a\.xlsx is not a readable Excel workbook"):
        read_workbook(io.BytesIO(workbook(May=[["Hi"]])[:-30]), "a.xlsx", WANTED)


@pytest.mark.parametrize("found", [None, ModuleType("openpyxl")], ids=["nothing", "a folder of that name"])
def test_the_missing_extra_is_named(monkeypatch, found):
    monkeypatch.setitem(sys.modules, "openpyxl", found)
    with pytest.raises(MissingExtraError, match=r"gencner\[documents]"):
        read_workbook(io.BytesIO(), "a.xlsx", WANTED)

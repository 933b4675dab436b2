import pytest
from openpyxl import Workbook

from gencner.errors import InputError
from gencner.learning.rule_sources import read_terms
from gencner.learning.term_tables import Naming

BOTH = {"customer": ("Acme Ltd", "Globex")}
NOTES = [["Ask Bo before you change this"], ["Updated in May"]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="c.csv", task="customer", wanted=(), warn=pytest.fail):
        if isinstance(content, str):
            (tmp_path / name).write_text(content.replace("/", "\n"))
        else:
            book, name = Workbook(), "c.xlsx"
            for title, rows in content.items():
                sheet = book.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            book.save(tmp_path / name)
        return read_terms(tmp_path / name, Naming(task, wanted), "utf-8", warn)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "id,customer/1,Acme Ltd/2,Globex",
        "Customer,City/Acme Ltd,Leeds/Globex,York",
        "City;Customer name/Leeds;Acme Ltd/York;Globex",
        "Our clients/Customers,Type/Acme Ltd,Enterprise/Globex,SMB",
        "Our clients//Name/Acme Ltd/Globex",
        "Customer/Acme Ltd/Globex",
        "Acme Ltd,customer/Globex,customer",
        "Acme Ltd/Globex",
    ],
)
@pytest.mark.parametrize(
    ("task", "wanted"), [("customer", ()), ("desk", ("customer",))], ids=["task", "label"]
)
def test_the_column_of_terms_is_found(read, content, task, wanted):
    assert read(content, task=task, wanted=wanted) == BOTH


@pytest.mark.parametrize("name", ["c.csv", "c.txt"])
@pytest.mark.parametrize(
    "content", ["Acme/Globex/Name/Initech", "Acme/Globex, Inc./Initech", "Acme/Customer, Inc./Initech"]
)
def test_every_line_of_a_plain_list_is_a_term(read, content, name):
    assert read(content, name) == {"customer": tuple(content.split("/"))}


def test_each_wanted_label_may_have_a_column(read):
    terms = read("customer,tool/Acme Ltd,Zentra/Globex,", task="desk", wanted=["customer", "tool"])
    assert terms == BOTH | {"tool": ("Zentra",)}


def test_a_few_repeated_labels_need_no_heading(read):
    assert read("Acme Ltd,customer/Zentra,tool/Globex,customer") == BOTH | {"tool": ("Zentra",)}


@pytest.mark.parametrize(
    "content",
    [
        "id,company/1,Acme Ltd/2,Globex",
        "Company,City/Acme,Leeds/Globex,Leeds/Initech,Leeds",
        "1,Acme/2,Acme/3,Acme",
        "Globex, Inc./Acme, Inc.",
        "Smith, Ann/Jones, Ann",
        "Acme,customer/Zentra,tool",
        "customer,name/C1,Acme",
    ],
)
def test_a_table_that_is_in_doubt_is_refused(read, content):
    with pytest.raises(InputError, match=r"which column.*`term`"):
        read(content)


@pytest.mark.parametrize(
    "sheets",
    [{"May": [["Term"], ["Acme Ltd"], ["Globex"]]}, {"Customers": [["Acme Ltd"], ["Globex"]]}],
    ids=["by heading", "by name"],
)
def test_a_sheet_of_notes_is_left_out_with_a_warning(read, sheets):
    warnings = []
    assert read({"Notes": NOTES} | sheets, warn=warnings.append) == BOTH
    assert ["sheet 'Notes' is left out" in warning for warning in warnings] == [True]


def test_a_sheet_without_a_heading_is_read_only_if_it_is_alone(read):
    sheets = {"May": [["Acme Ltd"], ["Globex"]]}
    assert read(sheets) == BOTH
    with pytest.raises(InputError, match="which sheets"):
        read(sheets | {"Notes": NOTES})

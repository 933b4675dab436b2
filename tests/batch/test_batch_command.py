"""`gencner extract`, on the tiny store."""

import csv
import json
import os
import pty
from contextlib import redirect_stdout, suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import gencner
from gencner.cli import app
from gencner.errors import GencnerError
from gencner.extraction.pipeline import Pipeline


@pytest.fixture
def extract(tiny_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_bytes(b"\xef\xbb\xbfNothing happened.\r\n\r\nAda left.\r\n")
    Path("b.csv").write_text("Key;Body\n7;Ravi left.\n8;a;b\n9;Ines left.\n")

    def extract(arguments, input=None):
        common = ["extract", "--adapters", str(tiny_store), "--mode", "fast"]
        return CliRunner().invoke(app, [*common, *arguments.split()], input=input, catch_exceptions=False)

    return extract


def found(output):
    rows = map(json.loads, output.splitlines())
    return [(row["id"], [(e["start"], e["text"]) for e in row.get("entities", ())]) for row in rows]


def test_offsets_count_the_line_ends_as_stored(extract):
    result = extract("a.txt")
    assert (result.exit_code, result.stderr) == (0, "")
    assert found(result.stdout) == [("a.txt", [(21, "Ada")])]


def test_standard_input(extract):
    assert found(extract("", input="Ada left.").stdout) == [("stdin", [(0, "Ada")])]
    assert found(extract("-", input='{"id": 4, "text": "Ada left."}\n').stdout) == [(4, [(0, "Ada")])]


@pytest.mark.parametrize("output", ["", "--output out.jsonl", "--output out/"])
def test_a_bad_record_is_reported_and_the_rest_go_on(extract, output):
    result = extract(f"b.csv --text-column body --id-column key {output}")
    saved = "".join(path.read_text() for path in Path().rglob("*.jsonl"))
    assert result.exit_code == 3 and "b.csv:3: the row has 3 cells" in result.stderr
    assert found(saved or result.stdout) == [("7", [(0, "Ravi")]), ("8", []), ("9", [(0, "Ines")])]


@pytest.mark.parametrize(
    ("output", "start"),
    [
        ("o.csv", b"id,start"),
        ("o.TSV", b"id\tstart"),
        ("o.conll", b"-DOCSTART-"),
        ("o.parquet", b"PAR1"),
        ("new/o.html", b"<!doctype"),
        ("o.json", b'{"id"'),
        ("o.json --output-format label-studio", b'[\n{"data"'),
    ],
)
def test_the_ending_chooses_the_format(extract, output, start):
    assert extract(f"a.txt --output {output}").exit_code == 0
    assert Path(output.split()[0]).read_bytes().startswith(start)


@pytest.mark.parametrize("output", ["--output-format csv", "--output out.csv"])
def test_the_columns_of_all_inputs_are_kept(extract, output):
    Path("c.csv").write_text("id,text,desk\n1,Ravi left.,north\n")
    Path("d.jsonl").write_text('{"id": 2, "text": "", "floor": 3}')
    content = extract(f"c.csv d.jsonl --keep-columns {output}").stdout or Path("out.csv").read_text()
    rows = [(row["text"], row["desk"], row["floor"]) for row in csv.DictReader(content.splitlines())]
    assert rows == [("Ravi", "north", ""), ("", "", "3")]


def test_an_output_inside_the_input_folder_is_not_read(extract):
    Path("b.csv").unlink()
    assert [extract(". --output out.jsonl").exit_code for _ in range(2)] == [0, 0]
    assert found(Path("out.jsonl").read_text()) == [("a.txt", [(21, "Ada")])]


def test_a_redirected_output_inside_the_input_folder_is_not_read(tiny_store, tmp_path):
    (tmp_path / "a.txt").write_text("Ada left.")
    (tmp_path / "out.jsonl").write_text('{"id": "earlier", "text": "Ravi left."}\n')
    with (tmp_path / "out.jsonl").open("a") as file, redirect_stdout(file):
        app(
            ["extract", str(tmp_path), "--adapters", str(tiny_store), "--mode", "fast"], standalone_mode=False
        )
    assert [id for id, _ in found((tmp_path / "out.jsonl").read_text())] == [
        "earlier",
        str(tmp_path / "a.txt"),
    ]


def test_a_device_is_written_as_a_stream(extract):
    assert extract(f"a.txt --output {os.devnull}").exit_code == 0
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.txt missing.txt", "missing.txt does not exist"),
        ("a.txt b.csv", "--text-column"),
        ("a.txt b.csv --output o.jsonl", "--text-column"),
        ("a.txt --text-column body", "--input-format csv"),
        ("a.txt --labels planet", "Unknown label 'planet'"),
        ("a.txt --encoding klingon", "not an encoding"),
        ("a.txt --engine steam", "Unknown engine"),
        ("a.txt --output b.csv", "--overwrite"),
        ("a.txt --output a.txt --overwrite", "both an input and the output"),
        ("a.txt --output b.csv/o.jsonl", "Could not write"),
        ("a.txt --output o.xlsx", "cannot be written"),
        ("a.txt --output o.conll --nested", "overlap"),
        ("a.txt --output-format parquet", "needs a file"),
        ("a.txt --keep-columns --output o.conll", "has no columns"),
        ("a.txt --workers 2", "Add --ray"),
        ("a.txt --ray", "--ray needs --output"),
        ("--ray missing.txt --output out/", "missing.txt does not exist"),
    ],
)
def test_a_mistake_is_refused_before_any_model_loads(extract, monkeypatch, arguments, message):
    monkeypatch.setattr(Pipeline, "warm", lambda *_: pytest.fail("a model was loaded"))
    with pytest.raises(GencnerError, match=message):
        extract(arguments)
    assert sorted(path.name for path in Path().iterdir()) == ["a.txt", "b.csv"]


def test_a_terminal_shows_highlighted_text(tiny_store, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    ours, theirs = pty.openpty()
    command = ["extract", "--adapters", str(tiny_store), "--mode", "fast", "--text", "Ada left."]
    with os.fdopen(theirs, "w") as terminal, redirect_stdout(terminal):
        app(command, standalone_mode=False)
    shown = b""
    with suppress(OSError):  # how a terminal that was closed ends
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert b"\x1b[1;36mAda\x1b[0m" in shown and b"person" in shown and b'"entities"' not in shown


def test_explain_gives_each_entitys_source_in_every_format_that_can_hold_it(run_command, tmp_path):
    gencner.learn("desk", adapters=tmp_path / "s", terms={"tool": ["Zentra"]}, patterns=r"ticket=\d+")
    command = ["extract", "--text", "Zentra 42", "--adapters", tmp_path / "s"]
    assert "source" not in run_command(*command).out
    printed = run_command(*command, "--explain").out
    for name in ("a.jsonl", "a.csv", "a.parquet"):
        run_command(*command, "--explain", "--output", tmp_path / name)
    for entities in (
        json.loads(printed)["entities"],
        json.loads((tmp_path / "a.jsonl").read_text())["entities"],
        csv.DictReader((tmp_path / "a.csv").read_text().splitlines()),
        pq.read_table(tmp_path / "a.parquet").to_pylist()[0]["entities"],
    ):
        assert [entity["source"] for entity in entities] == ["terms", "pattern"]
    assert "--explain changed" in run_command(*command, "--output", tmp_path / "a.csv", status=1).err
    assert "cannot show" in run_command(*command, "--explain", "--output-format", "conll", status=1).err

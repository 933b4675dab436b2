"""What every command shares: the start, the version, completion, and what reaches the terminal."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from rich.table import Table
from typer.testing import CliRunner

from gencner import cli
from gencner.cli.console import out

INTERRUPT_AN_IMPORT = """
import runpy, signal, sys

class Interrupter:
    def find_spec(self, name, *_):
        if name == "typer":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {}

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
runpy.run_module("gencner", run_name="__main__")
"""


@pytest.mark.parametrize("raised", ["KeyboardInterrupt", "ImportError"])
def test_ctrl_c_during_the_start_prints_nothing(raised):
    run = subprocess.run([sys.executable, "-c", INTERRUPT_AN_IMPORT.format(raised)], capture_output=True)
    assert (run.returncode, run.stderr) == (130, b"")


def test_the_version_is_printed():
    result = CliRunner().invoke(cli.app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"gencner {version('gencner')}\n")


def test_the_shell_can_complete_an_option():
    asking = {"_GENCNER_COMPLETE": "complete_bash", "COMP_WORDS": "gencner serve --allow", "COMP_CWORD": "2"}
    run = subprocess.run([sys.executable, "-m", "gencner"], env=os.environ | asking, capture_output=True)
    assert run.stdout.split() == [b"--allow-no-key"]
    assert "--install-completion" in CliRunner().invoke(cli.app, ["--help"]).output


def test_an_error_spells_out_control_codes(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["gencner", "tasks", "--adapters", str(tmp_path / "\x1b[2J\x9b\u202e")])
    with pytest.raises(SystemExit):
        cli.main()
    assert r"\x1b[2J\x9b\u202e is not a store" in capsys.readouterr().err


def test_a_table_spells_out_control_codes(capsys):
    table = Table("label")
    table.add_row("[red]\x1b[2J")
    out.print(table)
    assert r"[red]\x1b[2J" in capsys.readouterr().out

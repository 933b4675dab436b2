import sys

import pytest

from gencner.cli import main
from support import chat_server


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("GENCNER_CACHE", str(tmp_path / "cache"))
    with chat_server.running() as server:
        yield server


@pytest.fixture
def command(server, capsys, monkeypatch):
    """Runs a command against the server, and gives what it printed."""

    def run(*arguments, status=0):
        named = ["--url", server.url, "--model", "big"]
        monkeypatch.setattr(sys, "argv", ["gencner", arguments[0], *named, *map(str, arguments[1:])])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run

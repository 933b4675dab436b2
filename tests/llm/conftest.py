import pytest

from support import chat_server


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("GENCNER_CACHE", str(tmp_path / "cache"))
    with chat_server.running() as server:
        yield server


@pytest.fixture
def command(server, run_command):
    """Runs a command against the server, and gives what it printed."""

    def run(name, *arguments, status=0):
        return run_command(name, "--url", server.url, "--model", "big", *arguments, status=status)

    return run

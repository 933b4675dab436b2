import pytest

from support import chat_server


@pytest.fixture
def endpoint():
    with chat_server.running() as server:
        yield server

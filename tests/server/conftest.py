import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest

from gencner.errors import EngineError
from gencner.extraction.models import LoadedModels
from gencner.store.manifest import TrunkRef
from gencner.store.store import Store
from support import toy
from support.scripted import ScriptedEngine
from support.serving import serving

NAMES = {**toy.NAMES, "location": [*toy.NAMES["location"], "Calder"]}


def _filter(models):
    """Sure of every toy name, and of nothing else."""

    def scores(words, label):
        names = NAMES[label.partition(":")[0]]
        spans = [(first, first + size) for first in range(len(words)) for size in (1, 2)]
        return {(a, b): 0.9999 for a, b in spans if b <= len(words) and " ".join(words[a:b]) in names}

    return lambda windows, labels: [{label: scores(w.forms, label) for label in labels} for w in windows]


class ControlledEngine(ScriptedEngine):
    """It finds the toy names. A test can hold it in mid-batch, or take it down."""

    def __init__(self, store):
        super().__init__(store, lambda text, label: [name for name in NAMES[label] if name in text])
        self.down = False
        self.busy, self.free = threading.Event(), threading.Event()
        self.free.set()

    @contextmanager
    def held(self):
        self.busy.clear()
        self.free.clear()
        try:
            yield
        finally:
            self.free.set()

    @property
    def texts(self):
        """Those that it has been asked about, in order."""
        tokens = dict.fromkeys(request.text for requests in self.rounds for request in requests)
        return [self.tokenizer.decode(text).strip() for text in tokens]

    def load(self, adapters):
        self._fail_if_down()
        super().load(adapters)

    def complete(self, requests):
        self.busy.set()
        assert self.free.wait(60)
        self._fail_if_down()
        assert {request.adapter.name for request in requests} <= self.loaded
        return super().complete(requests)

    def _fail_if_down(self):
        if self.down:
            self.loaded = set()
            raise EngineError("The vLLM server does not answer.")


@pytest.fixture(autouse=True)
def _quick_polling(monkeypatch):
    monkeypatch.setattr("gencner.server.watcher.POLL_SECONDS", 0.05)


@pytest.fixture
def with_foundation(monkeypatch):
    """The store passes for one that can find labels by name. The scripted filter does the finding."""
    monkeypatch.setattr(TrunkRef, "knows_names", True)


@pytest.fixture
def engine(tiny_store):
    return ControlledEngine(Store.open(tiny_store))


@pytest.fixture
def serve(store_copy, engine):
    """Starts a server on `store_copy` with scripted models, so that a test knows the right answer."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch("gencner.extraction.models.start_engine", return_value=engine))
        stack.enter_context(mock.patch.object(LoadedModels, "filter", property(_filter)))
        yield lambda **settings: stack.enter_context(serving(store_copy, **settings))


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def background():
    with ThreadPoolExecutor(40) as pool:
        yield pool.submit

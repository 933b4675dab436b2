"""The real HTTP service on a loopback port, in a thread of the test's own process."""

import asyncio
import shutil
import tempfile
import threading
import time
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import torch
from safetensors.torch import load_file, save_file

from gencner.generator.adapters import WEIGHTS
from gencner.server.process import Server, listen
from gencner.server.service import Service, Settings
from gencner.store.store import Store, describe


def eventually(condition, seconds=60):
    """The first true value of `condition()`. The time limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


@dataclass
class Running:
    url: str
    http: httpx.Client
    server: Server
    ended: Future
    """Done once the server has stopped, with the error that stopped it."""

    def post(self, *texts, **options):
        return self.http.post("/v1/extract", json={"texts": texts, **options})

    def extract(self, *texts, **options):
        return self.post(*texts, **options).raise_for_status().json()

    def found(self, text, **options):
        (result,) = self.extract(text, **options)["results"]
        return [(entity["label"], entity["text"]) for entity in result["entities"]]

    def health(self):
        if self.ended.done():
            self.ended.result()
        return self.http.get("/health").json()

    def wait_for(self, seconds=60, **fields):
        eventually(lambda: fields.items() <= self.health().items(), seconds)

    def metric(self, name, **labels):
        return self.server.service.metrics.registry.get_sample_value(name, labels) or 0


@contextmanager
def serving(store, *, until="ok", **settings):
    server = Server(Service(Settings(store, **settings)))
    key = settings.get("api_key")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        ended = Future()
        threading.Thread(target=_run, args=[server.serve_on(listener), ended], daemon=True).start()
        try:
            with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as http:
                running = Running(url, http, server, ended)
                running.wait_for(seconds=600, status=until)
                yield running
        finally:
            server.should_exit = True
            wait([ended], 60)


def _run(coroutine, ended):
    try:
        ended.set_result(asyncio.run(coroutine))
    except Exception as error:
        ended.set_exception(error)


def replace_adapter(root, task_name, seed):
    """Commit other weights for a task, as `learn --replace` would, without the training."""
    store = Store.open(root)
    (task,) = (task for task in store.manifest.tasks if task.name == task_name)
    noise = torch.Generator().manual_seed(seed)
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(shutil.copytree(store.verified(task.adapter), Path(scratch) / "adapter"))
        weights = load_file(staged / WEIGHTS)
        shaken = {
            k: (w * (1 + 0.1 * torch.randn(w.shape, generator=noise))).half() for k, w in weights.items()
        }
        save_file(shaken, staged / WEIGHTS)
        folder = describe(staged, f"tasks/{task_name}-")
        successor = task.model_copy(update={"adapter": folder})
        tasks = tuple(successor if other is task else other for other in store.manifest.tasks)
        return store.commit(store.manifest.model_copy(update={"tasks": tasks}), {folder.path: staged})


def adapter_names(store):
    """The names that an engine holds a version's adapters under."""
    return {task.adapter.path.removeprefix("tasks/") for task in store.manifest.tasks}

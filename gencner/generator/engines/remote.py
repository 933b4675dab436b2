"""A running vLLM server, reached by its URL."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import httpx

from gencner.errors import EngineError
from gencner.generator.engines.interface import Adapter, Complete, Completion, Request
from gencner.generator.engines.sampling import sampling_options
from gencner.store.pretrained import Pretrained
from gencner.system.holds import Holds

CONNECT_SECONDS = 2.0
ANSWER_SECONDS = 300.0
HEARTBEAT_SECONDS = 5.0
# Well short of vLLM's 5, so that no call goes out on a connection that vLLM is just closing.
KEEP_ALIVE_SECONDS = 2.0
PARALLEL_CALLS = 32
PROMPTS_PER_CALL = 256  # vLLM refuses more than 1,024
RELOADS = 3


class RemoteEngine:
    session_tokens = 16_384

    def __init__(self, url: str, base_model: Pretrained) -> None:
        key = os.environ.get("VLLM_API_KEY", "").strip()
        try:
            self._client = httpx.Client(
                base_url=url.rstrip("/").removesuffix("/v1"),
                headers={"Authorization": f"Bearer {key}"} if key else {},
                limits=httpx.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
            )
        except httpx.InvalidURL as error:
            raise EngineError(
                f"The engine's URL is not valid ({error}). Write it as http://HOST:PORT."
            ) from error
        self._server = f"The vLLM server at {self._client.base_url.copy_with(userinfo=b'')}"
        self._base_model = base_model
        self._holds: dict[str, Holds] = {}  # by the adapter's name

    @property
    def loaded(self) -> set[str]:
        return {model["id"] for model in self._models() if model.get("parent")}

    def load(self, adapters: Iterable[Adapter]) -> None:
        """vLLM may read an adapter's files again at any time, so they are held against `prune`.

        Stores share adapters, so the files that it reads may be those of another client's store.
        """
        models = self._models()
        self._require_base_model([model for model in models if not model.get("parent")])
        folders = {model["id"]: Path(model["root"]) for model in models if model.get("parent")}
        for adapter in adapters:
            folder = folders.get(adapter.name)
            # Only once, or two clients that cannot see each other's stores would take turns forever.
            if folder and not folder.is_dir() and adapter.name not in self._holds:
                self.unload([adapter])
                folder = None
            holds = self._holds.setdefault(adapter.name, Holds())
            holds.add(adapter.path)
            if folder:
                holds.add(folder)
            else:
                self._load(adapter)

    def unload(self, adapters: Iterable[Adapter]) -> None:
        """Another client that still needs an adapter loads it again, as it would after a restart."""
        for adapter in adapters:
            self._holds.pop(adapter.name, None)
            body = {"lora_name": adapter.name}
            with suppress(EngineError):  # a server that is down holds nothing
                self._call("POST", "/v1/unload_lora_adapter", body, seconds=HEARTBEAT_SECONDS)

    def close(self) -> None:
        self._holds.clear()
        self._client.close()

    def session(self) -> AbstractContextManager[Complete]:
        return nullcontext(self._complete)

    def _complete(self, requests: Sequence[Request]) -> list[Completion]:
        """One call can hold many prompts, if they agree in everything else."""
        alike: dict[Request, list[int]] = defaultdict(list)
        for position, request in enumerate(requests):
            alike[replace(request, text=(), branch=(), drafts=())].append(position)
        calls = [
            positions[first : first + PROMPTS_PER_CALL]
            for positions in alike.values()
            for first in range(0, len(positions), PROMPTS_PER_CALL)
        ]
        # Unlike an executor's, these threads are daemons, so an abandoned call does not delay the exit.
        with ThreadPool(min(len(calls), PARALLEL_CALLS) or 1) as pool:
            groups = [[requests[position] for position in call] for call in calls]
            replies = pool.map_async(self._complete_alike, groups, chunksize=1)
            replies.wait(HEARTBEAT_SECONDS)
            # A frozen or vanished host closes no connection. Only a quick call tells it from a busy one.
            while not replies.ready():
                self._models()
                replies.wait(HEARTBEAT_SECONDS)
        placed = {
            position: completion
            for call, reply in zip(calls, replies.get(), strict=True)
            for position, completion in zip(call, reply, strict=True)
        }
        return [placed[position] for position in range(len(requests))]

    def _complete_alike(self, requests: Sequence[Request]) -> list[Completion]:
        adapter = requests[0].adapter
        body = sampling_options(requests[0]) | {
            "model": adapter.name,
            "prompt": [[*request.text, *request.branch] for request in requests],
            "return_token_ids": True,
        }
        response = self._call("POST", "/v1/completions", body)
        for _ in range(RELOADS):  # the server has restarted, or other clients are unloading it one by one
            if response.status_code != httpx.codes.NOT_FOUND:
                break
            self.load([adapter])
            response = self._call("POST", "/v1/completions", body)
        choices = sorted(self._field(response, "choices"), key=lambda choice: choice["index"])
        return [Completion(tuple(c["token_ids"]), tuple(c["logprobs"]["token_logprobs"])) for c in choices]

    def _load(self, adapter: Adapter) -> None:
        body = {"lora_name": adapter.name, "lora_path": str(adapter.path)}
        response = self._call("POST", "/v1/load_lora_adapter", body)
        if response.is_error and adapter.name not in self.loaded:  # another client may have been quicker
            raise EngineError(
                f"{self._server} did not load the adapter {adapter.name} ({_cause(response)}). Start it with "
                f"VLLM_ALLOW_RUNTIME_LORA_UPDATING=1, --enable-lora and a --max-lora-rank of at least "
                f"{adapter.rank}, and let it read {adapter.path}."
            )

    def _require_base_model(self, served: Sequence[dict[str, Any]]) -> None:
        """An adapter runs on any model of the same shape, and would then give wrong answers quietly."""
        wanted, revision = self._base_model.name, self._base_model.revision
        sources = [model.get("root") or model["id"] for model in served]
        names = [model["id"] for model in served]
        if not any(_is_model(self._base_model, *pair) for pair in zip(sources, names, strict=True)):
            raise EngineError(
                f"{self._server} runs {', '.join(sources)}, but the store was learned on {wanted}. Start it "
                f"with `vllm serve {wanted}{f' --revision {revision}' if revision else ''}`. If it reads a "
                f"copy of that model from a folder, give the full path and --served-model-name {wanted}."
            )

    def _models(self) -> list[dict[str, Any]]:
        return self._field(self._call("GET", "/v1/models", seconds=HEARTBEAT_SECONDS), "data")

    def _call(
        self, method: str, route: str, body: object = None, seconds: float = ANSWER_SECONDS
    ) -> httpx.Response:
        timeout = httpx.Timeout(seconds, connect=CONNECT_SECONDS)
        try:
            return self._client.request(method, route, json=body, timeout=timeout)
        except httpx.HTTPError as error:
            raise EngineError(
                f"{self._server} does not answer ({error}). Start it, or use --engine local."
            ) from error

    def _field(self, response: httpx.Response, name: str) -> list[dict[str, Any]]:
        with suppress(ValueError, KeyError, TypeError):
            if response.is_success:
                return list(response.json()[name])
        raise EngineError(
            f"{self._server} did not answer as expected ({_cause(response)}). "
            "Check the URL, the server's log, and VLLM_API_KEY if the server has a key."
        )


def _is_model(wanted: Pretrained, source: str, served_name: str) -> bool:
    """`source` is what vLLM loaded: a name on the hub, whose commit it does not tell, or a folder."""
    folder = Path(source)
    if not folder.is_absolute():
        return source == wanted.name
    if wanted.revision and folder.parent.name == "snapshots":  # in the hub's cache, and named for its commit
        return folder.name == wanted.revision
    return served_name == wanted.name or (
        not wanted.revision and folder.resolve() == Path(wanted.name).resolve()
    )


def _cause(response: httpx.Response) -> str:
    return f"status {response.status_code}: {response.text[:300]}"

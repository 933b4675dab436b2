"""Asking a chat model: a local one, or one behind an OpenAI-compatible server."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import httpx
from jinja2 import TemplateError
from transformers import AutoTokenizer

from gencner.engines.interface import Request, Tokens
from gencner.engines.local import LocalEngine
from gencner.engines.loras import NO_ADAPTER
from gencner.errors import EngineError, InputError
from gencner.pretrained import Pretrained

API_KEY_VARIABLE = "GENCNER_EVAL_API_KEY"
MAX_TOKENS = 256
LOCAL_BATCH = 16
PARALLEL_REQUESTS = 8
TIMEOUT_SECONDS = 300

Conversation = list[dict[str, str]]


class Reply(NamedTuple):
    text: str
    tokens: int


def user_turn(question: str) -> dict[str, str]:
    return {"role": "user", "content": question}


def assistant_turn(answer: str) -> dict[str, str]:
    return {"role": "assistant", "content": answer}


def end_of_answer(tokenizer: Any) -> int:
    """Many chat templates close a turn with a token other than the one that ends a text."""
    if not tokenizer.chat_template:
        return int(tokenizer.encode("\n", add_special_tokens=False)[-1])
    _, _, closing = _rendered(tokenizer, [user_turn("Hello"), assistant_turn("Goodbye")]).rpartition(
        "Goodbye"
    )
    tokens = tokenizer.encode(closing, add_special_tokens=False)
    return int(next((t for t in tokens if t in tokenizer.added_tokens_decoder), tokenizer.eos_token_id))


def _rendered(tokenizer: Any, turns: Conversation) -> str:
    awaits_answer = turns[-1]["role"] == "user"
    try:
        return str(tokenizer.apply_chat_template(turns, add_generation_prompt=awaits_answer, tokenize=False))
    except TemplateError as error:
        raise InputError(
            f"The chat template refused the prompt ({error}). Name a model that has a system role."
        ) from error


class LocalChat:
    """On the generator's own engine, where a batch of questions reads their opening once.

    A model without a chat template gets the turns as lines, and answers with one line.
    """

    def __init__(self, model: Pretrained) -> None:
        self._engine, self._tokenizer = LocalEngine(model), model.load(AutoTokenizer)
        self._stop = end_of_answer(self._tokenizer)

    def __call__(self, opening: Conversation, questions: Sequence[str]) -> Iterator[Reply]:
        prompts = [self._prompt([*opening, user_turn(question)]) for question in questions]
        for at in range(0, len(prompts), LOCAL_BATCH):
            yield from self._answer(prompts[at : at + LOCAL_BATCH])

    def _prompt(self, turns: Conversation) -> Tokens:
        if not self._tokenizer.chat_template:
            return tuple(self._tokenizer.encode("".join(f"{turn['content']}\n" for turn in turns)))
        return tuple(self._tokenizer.encode(_rendered(self._tokenizer, turns), add_special_tokens=False))

    def _answer(self, prompts: Sequence[Tokens]) -> list[Reply]:
        # Below one root, the engine's tree shares whatever the prompts begin with.
        requests = [Request(NO_ADAPTER, prompt[:1], prompt[1:], self._stop, MAX_TOKENS) for prompt in prompts]
        with self._engine.session() as complete:
            return [
                Reply(self._tokenizer.decode(done.tokens, skip_special_tokens=True), len(done.tokens))
                for done in complete(requests)
            ]


class RemoteChat:
    def __init__(self, url: str, model: str) -> None:
        self._url, self._model = f"{url.rstrip('/')}/chat/completions", model

    def __call__(self, opening: Conversation, questions: Sequence[str]) -> Iterator[Reply]:
        conversations = [[*opening, user_turn(question)] for question in questions]
        key = os.environ.get(API_KEY_VARIABLE)
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        with (
            httpx.Client(headers=headers, timeout=TIMEOUT_SECONDS) as client,
            ThreadPoolExecutor(PARALLEL_REQUESTS) as pool,
        ):
            yield from pool.map(partial(self._answer, client), conversations)

    def _answer(self, client: httpx.Client, conversation: Conversation) -> Reply:
        request = {"model": self._model, "messages": conversation, "temperature": 0, "max_tokens": MAX_TOKENS}
        try:
            body = client.post(self._url, json=request).raise_for_status().json()
            tokens = (body.get("usage") or {}).get("completion_tokens", 0)
            return Reply(body["choices"][0]["message"]["content"] or "", tokens)
        except httpx.HTTPStatusError as error:
            cause = f"it answered {error.response.status_code}: {error.response.text[:200]}"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error) or type(error).__name__
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = "its answer is not a chat completion"
        raise EngineError(
            f"Could not ask {self._model} ({cause}). Check the method's `url`, which usually ends in /v1, "
            f"its `model`, and the key in {API_KEY_VARIABLE}."
        )

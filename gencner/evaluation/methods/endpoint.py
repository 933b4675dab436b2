"""Asking a chat model behind an OpenAI-compatible server."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus

import httpx
from pydantic import BaseModel, Field, ValidationError
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential_jitter

from gencner.errors import EngineError
from gencner.evaluation.methods.chat import Conversation, Reply, user_turn

API_KEY_VARIABLE = "GENCNER_EVAL_API_KEY"
PARALLEL_REQUESTS = 8
TIMEOUT_SECONDS = 300
ATTEMPTS = 7  # their waits outlast a limit that is counted by the minute


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or ""


class _Choice(BaseModel):
    message: _Message


class _Usage(BaseModel):
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, httpx.HTTPStatusError) and (
        error.response.status_code == HTTPStatus.TOO_MANY_REQUESTS or error.response.is_server_error
    )


class RemoteChat:
    def __init__(self, url: str, model: str, max_tokens: int) -> None:
        self._url, self._model = f"{url.rstrip('/')}/chat/completions", model
        self._options = {"model": model, "temperature": 0, "max_tokens": max_tokens}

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
        remedy = f"Check the method's `model`, its `url`, which usually ends in /v1, and {API_KEY_VARIABLE}."
        try:
            done = _Completion.model_validate_json(self._post(client, conversation).content)
            return Reply(done.choices[0].message.text, done.usage.completion_tokens if done.usage else None)
        except httpx.HTTPStatusError as error:
            cause = f"it answered {error.response.status_code}: {error.response.text[:200]}"
            if _may_pass(error):
                remedy = f"It was asked {ATTEMPTS} times. Check its health and your quota."
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = str(error) or type(error).__name__
        except ValidationError:
            cause = "its answer is not a chat completion"
        raise EngineError(f"Could not ask {self._model} ({cause}). {remedy}")

    @retry(
        retry=retry_if_exception(_may_pass),
        wait=wait_exponential_jitter(),
        stop=stop_after_attempt(ATTEMPTS),
        reraise=True,
    )
    def _post(self, client: httpx.Client, conversation: Conversation) -> httpx.Response:
        return client.post(self._url, json=self._options | {"messages": conversation}).raise_for_status()

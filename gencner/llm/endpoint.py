"""Asking a chat model behind an OpenAI-compatible server."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import openai
import regex
from pydantic import BaseModel, Field, ValidationError

from gencner.errors import EngineError, InputError
from gencner.llm.cache import ReplyCache
from gencner.llm.chat import PARALLEL_REQUESTS, Conversation, Reply, user_turn

KEY_VARIABLE = "GENCNER_LLM_API_KEY"
RETRIES = 13  # their waits outlast a limit that is counted by the minute

_UNFINISHED = {
    "length": "the answer was cut off at the token limit",
    "content_filter": "the server's content filter stopped the answer",
}
# These refusals are about one text, so the others go on.
_ABOUT_THE_TEXT = regex.compile(r"context[ _](length|size|window)|content[ _](filter|policy)|invalid_prompt")
_SECRET_IN_URL = regex.compile(r"^(\w*:?/+)?[^/]*@|\?")  # in a mistyped URL too
_SURROGATE = regex.compile(r"\p{Cs}")  # half of an emoji, which UTF-8 cannot carry


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or ""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None

    @property
    def output_tokens(self) -> int | None:
        """Some servers count a model's reasoning, which is paid for as output, in the total alone."""
        if self.prompt_tokens is None or self.completion_tokens is None:
            return self.completion_tokens
        return max(self.completion_tokens, (self.total_tokens or 0) - self.prompt_tokens)


class _Completion(BaseModel):
    """The package's own classes take any body unchecked, and a page of HTML would fail far from here."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Endpoint:
    """A `Chat`. Without `max_tokens` the server's own limit holds, since a model may reason at length."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        max_tokens: int | None = None,
        parallel: int = PARALLEL_REQUESTS,
        cache: ReplyCache | None = None,
        key_variable: str = KEY_VARIABLE,
    ) -> None:
        if parallel < 1 or (max_tokens is not None and max_tokens < 1):
            raise InputError("--parallel and --max-tokens must be 1 or more.")
        self._url, self._model, self._max_tokens = _base_url(url, key_variable), model, max_tokens
        self._parallel, self._cache, self._key_variable = parallel, cache, key_variable
        self._key = os.environ.get(key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{key_variable} holds a character that no key has. Copy the key again.")
        # Given no key, the package would send OPENAI_API_KEY to whichever server this is.
        key = self._key or "none"
        self._client = openai.OpenAI(
            base_url=self._url, api_key=key, default_headers=_own_headers(key), max_retries=RETRIES
        )
        self._options: dict[str, Any] = {"temperature": 0}
        if max_tokens:
            self._options["max_completion_tokens"] = max_tokens
        self._is_reached = False

    def __call__(self, opening: Conversation, questions: Sequence[str]) -> Generator[Reply, None, None]:
        failures: list[EngineError] = []

        def reply(question: str) -> Reply:
            if failures:
                raise failures[0]
            turns = [*opening, user_turn(question)]
            ask = partial(self._ask, [t | {"content": _SURROGATE.sub("\ufffd", t["content"])} for t in turns])
            request = [self._url, self._model, self._max_tokens, turns]
            try:
                return self._cache.reply(request, ask) if self._cache else ask()
            except EngineError as error:
                failures.append(error)
                raise

        pool = ThreadPoolExecutor(self._parallel, thread_name_prefix="gencner-llm")
        try:
            yield from pool.map(reply, questions)
        finally:
            pool.shutdown(cancel_futures=True)  # those under way are paid for, and still reach the cache

    def _ask(self, conversation: Conversation) -> Reply:
        remedy = f"Check the model's name, the URL, which usually ends in /v1, and {self._key_variable}."
        try:
            self._reach()
            return self._complete(conversation)
        except openai.APIStatusError as error:
            said = error.response.text.replace(self._key, "[key]") if self._key else error.response.text
            said = " ".join("".join(c if c.isprintable() else " " for c in said[:300]).split())
            if error.status_code == HTTPStatus.BAD_REQUEST and _ABOUT_THE_TEXT.search(error.response.text):
                return Reply("", 0, 0, fault=f"the server refused the text: {said}")
            cause = f"it answered {error.status_code}: {said}"
            if isinstance(error, openai.RateLimitError | openai.InternalServerError):
                remedy = "Waiting did not help. Check the server's health and your quota."
        except openai.APIError as error:
            cause = str(error.__cause__ or "") or error.message
            remedy = "Check the URL, and that the server is running."
        except ValidationError:
            cause = "its answer is not a chat completion"
        raise EngineError(f"Could not ask {self._model} at {self._url} ({cause}). {remedy}")

    def _reach(self) -> None:
        """A mistyped address should fail at once, and not after a minute of retries. Any answer will do."""
        if not self._is_reached:
            with suppress(openai.APIStatusError):
                self._client.with_options(max_retries=0).models.with_raw_response.list()
            self._is_reached = True

    def _complete(self, conversation: Any) -> Reply:
        options = self._options
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=conversation, **options
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            # Reasoning models take no temperature, and older servers know the limit by another name.
            refused = [
                name for name in ("temperature", "max_completion_tokens") if name in error.response.text
            ]
            if _ABOUT_THE_TEXT.search(error.response.text) or options.keys().isdisjoint(refused):
                raise
            renamed = {"max_tokens": self._max_tokens} if "max_completion_tokens" in refused else {}
            self._options = {name: value for name, value in options.items() if name not in refused} | renamed
            return self._complete(conversation)
        done = _Completion.model_validate_json(response.content)
        choice, usage = done.choices[0], done.usage or _Usage()
        fault = (
            "the model declined" if choice.message.refusal else _UNFINISHED.get(choice.finish_reason or "")
        )
        seconds = response.elapsed.total_seconds()  # of the attempt that succeeded
        return Reply(choice.message.text, usage.prompt_tokens, usage.output_tokens, seconds, fault)


def _own_headers(key: str) -> dict[str, Any]:
    """The package adds headers from the environment, which are for another server and may hold its key."""
    custom = [line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    names = ["OpenAI-Organization", "OpenAI-Project", *custom]
    omitted = {name: openai.Omit() for name in names if name.lower() not in ("", "authorization")}
    return omitted | {"Authorization": f"Bearer {key}"}


def _base_url(url: str, key_variable: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/chat/completions")
    if _SECRET_IN_URL.search(url):  # messages would show it
        raise InputError(f"The URL must hold no password and no ?query. Put the key in {key_variable}.")
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    raise InputError(f"{url!r} is not a server's URL. Write it as in http://localhost:8000/v1.")

"""Asking a chat model: a local one, or one behind an OpenAI-compatible server."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import httpx
import torch
from jinja2 import TemplateError
from transformers import AutoTokenizer

from gencner import hardware
from gencner.errors import EngineError, InputError
from gencner.generator.model import load_base_model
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


class LocalChat:
    """A model without a chat template gets the turns as lines, and answers with one line."""

    def __init__(self, model: Pretrained) -> None:
        self._model = load_base_model(model, hardware.generator_dtype())
        self._tokenizer = model.load(AutoTokenizer, padding_side="left")
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token

    def __call__(self, conversations: Sequence[Conversation]) -> list[Reply]:
        batches = (conversations[at : at + LOCAL_BATCH] for at in range(0, len(conversations), LOCAL_BATCH))
        return [reply for batch in batches for reply in self._answer(batch)]

    @torch.inference_mode()
    def _answer(self, conversations: Sequence[Conversation]) -> list[Reply]:
        tokenizer, is_chat = self._tokenizer, bool(self._tokenizer.chat_template)
        if is_chat:
            try:
                prompts = tokenizer.apply_chat_template(
                    conversations, add_generation_prompt=True, tokenize=False
                )
            except TemplateError as error:
                raise InputError(
                    f"The chat template refused the prompt ({error}). Name a model that has a system role."
                ) from error
        else:
            prompts = ["".join(f"{turn['content']}\n" for turn in turns) for turns in conversations]
        inputs = tokenizer(prompts, padding=True, add_special_tokens=not is_chat, return_tensors="pt")
        stops = {} if is_chat else {"eos_token_id": tokenizer.encode("\n", add_special_tokens=False)[-1]}
        output = self._model.generate(
            input_ids=inputs["input_ids"].to(self._model.device),
            attention_mask=inputs["attention_mask"].to(self._model.device),
            do_sample=False,
            max_new_tokens=MAX_TOKENS,
            pad_token_id=tokenizer.pad_token_id,
            **stops,
        )
        return [
            Reply(tokenizer.decode(row, skip_special_tokens=True), int((row != tokenizer.pad_token_id).sum()))
            for row in output[:, inputs["input_ids"].shape[1] :]
        ]


class RemoteChat:
    def __init__(self, url: str, model: str) -> None:
        self._url, self._model = f"{url.rstrip('/')}/chat/completions", model

    def __call__(self, conversations: Sequence[Conversation]) -> list[Reply]:
        key = os.environ.get(API_KEY_VARIABLE)
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        with (
            httpx.Client(headers=headers, timeout=TIMEOUT_SECONDS) as client,
            ThreadPoolExecutor(PARALLEL_REQUESTS) as pool,
        ):
            return list(pool.map(partial(self._answer, client), conversations))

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

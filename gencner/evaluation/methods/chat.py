"""Asking a local chat model."""

from collections.abc import Generator, Sequence
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer

from gencner.errors import InputError
from gencner.evaluation.methods.empty_adapter import load_empty_adapter
from gencner.generator.engines.interface import Request, Tokens
from gencner.generator.engines.local import LocalEngine
from gencner.llm.chat import Conversation, Reply, assistant_turn, user_turn
from gencner.store.pretrained import Pretrained

LOCAL_BATCH = 16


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

    def __init__(self, model: Pretrained, max_tokens: int) -> None:
        self._engine, self._tokenizer = LocalEngine(model), model.load(AutoTokenizer)
        self._adapter = load_empty_adapter(self._engine)
        self._stop, self._max_tokens = end_of_answer(self._tokenizer), max_tokens

    def __call__(self, opening: Conversation, questions: Sequence[str]) -> Generator[Reply, None, None]:
        prompts = [self._prompt([*opening, user_turn(question)]) for question in questions]
        for at in range(0, len(prompts), LOCAL_BATCH):
            yield from self._answer(prompts[at : at + LOCAL_BATCH])

    def _prompt(self, turns: Conversation) -> Tokens:
        if not self._tokenizer.chat_template:
            return tuple(self._tokenizer.encode("".join(f"{turn['content']}\n" for turn in turns)))
        return tuple(self._tokenizer.encode(_rendered(self._tokenizer, turns), add_special_tokens=False))

    def _answer(self, prompts: Sequence[Tokens]) -> list[Reply]:
        # Below one root, the engine's tree shares whatever the prompts begin with.
        requests = [
            Request(self._adapter, prompt[:1], prompt[1:], self._stop, self._max_tokens) for prompt in prompts
        ]
        with self._engine.session() as complete:
            return [
                Reply(
                    self._tokenizer.decode(done.tokens, skip_special_tokens=True),
                    len(prompt),
                    len(done.tokens),
                )
                for prompt, done in zip(prompts, complete(requests), strict=True)
            ]

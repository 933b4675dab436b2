"""Conversations with a chat model, wherever it runs."""

from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

PARALLEL_REQUESTS = 8
SHOTS = 8  # examples in a prompt

Conversation = list[dict[str, str]]


class Reply(NamedTuple):
    """Not every server counts tokens. With a `fault`, `text` is not a whole answer."""

    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float = 0.0
    fault: str | None = None
    cached: bool = False


Chat = Callable[[Conversation, Sequence[str]], Generator[Reply, None, None]]
"""Given the opening turns and several questions, the reply to each question on its own, in order.

Closing the generator stops the asking.
"""


def user_turn(question: str) -> dict[str, str]:
    return {"role": "user", "content": question}


def assistant_turn(answer: str) -> dict[str, str]:
    return {"role": "assistant", "content": answer}

"""What the two-step decoding needs from whatever runs the base model."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

Tokens = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Adapter:
    """`name` holds a hash of the weights, so no cache can confuse two versions of a task."""

    name: str
    path: Path
    rank: int


@dataclass(frozen=True, slots=True)
class Request:
    """Continue `text + branch` greedily, up to and including `stop`, or for `max_tokens`.

    `allowed` restricts the choice of tokens. `drafts` are guesses at what will follow `text`, in this
    request or later ones: an engine may compute them early, but they never change an answer.
    """

    adapter: Adapter
    text: Tokens
    branch: Tokens
    stop: int
    max_tokens: int
    allowed: Tokens | None = None
    drafts: tuple[Tokens, ...] = ()


@dataclass(frozen=True, slots=True)
class Completion:
    """`logprobs` are over the whole vocabulary, whatever was allowed."""

    tokens: Tokens
    logprobs: tuple[float, ...]


Complete = Callable[[Sequence[Request]], list[Completion]]


class Engine(Protocol):
    """One caller at a time."""

    @property
    def session_tokens(self) -> int:
        """About how many tokens of text one session should take on."""

    def session(self) -> AbstractContextManager[Complete]:
        """Rounds of requests on the same texts. What the engine keeps of them goes when it ends."""

    def load(self, adapters: Iterable[Adapter]) -> None:
        """Make the adapters usable, where they are not yet."""

    def unload(self, adapters: Iterable[Adapter]) -> None: ...

    def close(self) -> None: ...

"""Engines that stand in front of another, to watch its requests or to change how they are sent."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from gencner.generator.engines.interface import Adapter, Complete, Completion, Engine, Request


class RelayEngine(ABC):
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.session_tokens = engine.session_tokens

    @abstractmethod
    def relay(self, complete: Complete, requests: Sequence[Request]) -> list[Completion]: ...

    @contextmanager
    def session(self) -> Iterator[Complete]:
        with self.engine.session() as complete:
            yield partial(self.relay, complete)

    def load(self, adapters: Iterable[Adapter]) -> None:
        self.engine.load(adapters)

    def unload(self, adapters: Iterable[Adapter]) -> None:
        self.engine.unload(adapters)

    def close(self) -> None:
        self.engine.close()


class MeteredEngine(RelayEngine):
    """Counts the tokens that are generated."""

    _tokens = _sequences = 0

    def relay(self, complete: Complete, requests: Sequence[Request]) -> list[Completion]:
        completions = complete(requests)
        self._tokens += sum(len(completion.tokens) for completion in completions)
        # A request with `allowed` carries on a sequence that is being repaired.
        self._sequences += sum(request.allowed is None for request in requests)
        return completions

    def take_usage(self) -> dict[str, int]:
        """What was generated since the last call."""
        usage = {"tokens": self._tokens, "sequences": self._sequences}
        self._tokens = self._sequences = 0
        return usage

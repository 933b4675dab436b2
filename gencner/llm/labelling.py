"""From texts to a chat model's mentions in them."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice

from gencner.corpus.documents import Mention
from gencner.errors import EngineError
from gencner.llm.answers import Unaligned, align, read_answer
from gencner.llm.chat import Chat, Conversation, Reply
from gencner.llm.passages import split_passages

TRIAL_TEXTS = 20

OnProgress = Callable[[int, int], None]
"""Told how many requests have been answered, and how many there are."""


@dataclass(slots=True)
class Labelled:
    """One text's result. Each of the `faults` is a passage whose answer was of no use."""

    mentions: list[Mention] = field(default_factory=list)
    unaligned: list[Unaligned] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Usage:
    """`cached` of the `requests` were answered earlier, and count as they did then.

    The tokens are None unless the server counted those of every request.
    """

    requests: int
    cached: int
    input_tokens: int | None
    output_tokens: int | None

    @classmethod
    def of(cls, results: Iterable[Labelled]) -> "Usage":
        replies = [reply for result in results for reply in result.replies]
        return cls(
            len(replies),
            sum(reply.cached for reply in replies),
            _total([reply.input_tokens for reply in replies]),
            _total([reply.output_tokens for reply in replies]),
        )

    def __str__(self) -> str:
        tokens = "The server did not count the tokens."
        if self.input_tokens is not None and self.output_tokens is not None:
            tokens = f"Tokens: {self.input_tokens:,} in and {self.output_tokens:,} out."
        return f"Requests: {self.requests:,}, with {self.cached:,} answered from the cache. {tokens}"


def label_texts(
    chat: Chat,
    opening: Conversation,
    labels: Sequence[str],
    texts: Sequence[str],
    *,
    nested: bool = False,
    on_progress: OnProgress | None = None,
) -> Iterator[Labelled]:
    """The model reads each text as it was written, a long one in several passages."""
    passages = [split_passages(text) for text in texts]
    questions = [text[start:end] for text, own in zip(texts, passages, strict=True) for start, end in own]
    trial = sum(map(len, passages[:TRIAL_TEXTS]))
    with closing(_in_rounds(chat, opening, questions[:trial], questions[trial:])) as replies:
        numbered = enumerate(replies, start=1)
        for own in passages:
            result = Labelled()
            for (start, _), (done, reply) in zip(own, numbered, strict=False):
                result.replies.append(reply)
                if fault := fault_of(reply):
                    result.faults.append(fault)
                else:
                    named = read_answer(reply.text) or ()
                    found, unaligned = align(questions[done - 1], named, labels, nested=nested)
                    result.mentions += [Mention(start + m.start, start + m.end, m.label) for m in found]
                    result.unaligned += unaligned
                if on_progress:
                    on_progress(done, len(questions))
            yield result


def unless_hopeless(answers: Iterator[Labelled], texts: int, model: str) -> list[Labelled]:
    """All of them. If the first few all fail, the rest are not worth paying for."""
    tried = list(islice(answers, TRIAL_TEXTS))
    if texts > TRIAL_TEXTS and all(result.faults and not result.mentions for result in tried):
        raise EngineError(
            f"{model} gave no usable answer for the first {TRIAL_TEXTS} texts ({tried[-1].faults[0]}). "
            "Try a larger model, --examples, or a higher --max-tokens."
        )
    return [*tried, *answers]


def fault_of(reply: Reply) -> str | None:
    if reply.fault or read_answer(reply.text) is not None:
        return reply.fault
    return f"the answer is not a JSON list of mentions: {reply.text[:80]!r}"


def _in_rounds(chat: Chat, opening: Conversation, *rounds: Sequence[str]) -> Generator[Reply, None, None]:
    """A chat asks ahead while one reply is slow, so a round starts only when its first reply is wanted."""
    for questions in rounds:
        yield from chat(opening, questions)


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))

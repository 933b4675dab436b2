"""Checking given spans in one pass, where decoding takes a pass for the count and more for the mentions."""

import math
from collections.abc import Iterator, Sequence

from gencner.generator.answers import Check
from gencner.generator.batching import in_sessions
from gencner.generator.engines.interface import Engine, Request
from gencner.generator.prompts import Prompts

INDICES = 2  # the filter may have missed a mention before the span


def checked(checks: Sequence[Check], engine: Engine, prompts: Prompts) -> list[list[float]]:
    """For each span, the probability that the generator would write it as that mention or the next."""
    ways = [[list(_ways(check, span, prompts)) for span in check.spans] for check in checks]
    distinct = dict.fromkeys(r for own in ways for of_span in own for way in of_span for r in way)
    logprobs: dict[Request, float] = {}
    for batch in in_sessions(distinct, engine.session_tokens, lambda r: (r.adapter, r.text)):
        with engine.session() as complete:
            logprobs |= {r: done.logprobs[0] for r, done in zip(batch, complete(batch), strict=True)}
    return [
        [min(1.0, sum(math.exp(sum(map(logprobs.__getitem__, way))) for way in of_span)) for of_span in own]
        for own in ways
    ]


def _ways(check: Check, span: tuple[int, int], prompts: Prompts) -> Iterator[list[Request]]:
    """A request for each token of the span, which is the only one that it allows."""
    question = check.question
    words = prompts.words(question.words)
    text, mention = prompts.text(words, question.lead_in), prompts.mention(words[slice(*span)])
    for index in range(check.index, check.index + INDICES):
        branch = prompts.ask_mention(question.label, index, index)
        yield [
            Request(question.adapter, text, branch + mention[:at], prompts.stop, 1, allowed=(token,))
            for at, token in enumerate(mention)
        ]

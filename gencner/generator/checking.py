"""Checking given spans in one pass, where decoding takes a pass for the count and more for the mentions."""

import math
from collections.abc import Sequence

from gencner.generator.answers import Check
from gencner.generator.batching import in_sessions
from gencner.generator.engines.interface import Engine, Request
from gencner.generator.prompts import Prompts
from gencner.text.windows import Span


def checked(checks: Sequence[Check], engine: Engine, prompts: Prompts) -> list[list[float]]:
    """For each span, the probability that the generator names the label when asked what the span is."""
    steps = [[_steps(check, span, prompts) for span in check.spans] for check in checks]
    distinct = dict.fromkeys(request for own in steps for of_span in own for request in of_span)
    logprobs: dict[Request, float] = {}
    for batch in in_sessions(distinct, engine.session_tokens, lambda r: (r.adapter, r.text)):
        with engine.session() as complete:
            logprobs |= {r: done.logprobs[0] for r, done in zip(batch, complete(batch), strict=True)}
    return [[math.exp(sum(map(logprobs.__getitem__, of_span))) for of_span in own] for own in steps]


def _steps(check: Check, span: Span, prompts: Prompts) -> list[Request]:
    """A request for each token of the answer, which is the only one that it allows."""
    words = prompts.words(check.words)
    text, branch, answer = (
        prompts.text(words),
        prompts.ask_label(words[slice(*span)]),
        prompts.label(check.label),
    )
    return [
        Request(check.adapter, text, branch + answer[:at], prompts.stop, 1, allowed=(token,))
        for at, token in enumerate(answer if check.starts_another else answer[:-1])
    ]

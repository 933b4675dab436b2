"""Two-step decoding, written once for every engine.

Each (sentence, label) pair is a coroutine that yields the requests it needs next and is sent their
completions. `Generator` runs many of them in step, so that an engine sees whole rounds at once.
"""

import math
from collections.abc import Generator as Coroutine
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from gencner.generator.answers import LIKELY_SCORE, Answer, Check, Generated, Question
from gencner.generator.batching import in_sessions
from gencner.generator.checking import checked
from gencner.generator.engines.interface import Completion, Engine, Request, Tokens
from gencner.generator.halves import halves, is_crowded
from gencner.generator.prompts import Prompts
from gencner.generator.wordrun import WordRun

MAX_COUNT_TOKENS = 4
MAX_MENTION_TOKENS = 128
MIN_PROBABILITY = 0.05
HEDGED_SCORES = (0.02, 0.95)
SURE = 0.8  # of an answer's first token

Outcome = TypeVar("Outcome")
Rounds = Coroutine[list[Request], list[Completion], Outcome]


@dataclass(frozen=True, slots=True)
class Generator:
    engine: Engine
    prompts: Prompts

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        pairs = [_Pair(question, self.prompts) for question in questions]
        for batch in in_sessions(
            pairs,
            self.engine.session_tokens,
            reads=lambda pair: (pair.question.adapter, pair.text),
            own_tokens=lambda pair: len(self.prompts.ask_count(pair.question.label)),
        ):
            with self.engine.session() as complete:
                rounds = _in_step([pair.decode() for pair in batch])
                try:
                    requests = next(rounds)
                    while True:
                        requests = rounds.send(complete(requests))
                except StopIteration:
                    pass
        if crowded := [(pair, half) for pair in pairs if pair.is_crowded for half in halves(pair.question)]:
            answers = self([half.of(pair.question) for pair, half in crowded])
            for (pair, half), answer in zip(crowded, answers, strict=True):
                half.add_to(pair.answer, answer, pair.question)
        return [pair.answer for pair in pairs]

    def check(self, checks: Sequence[Check]) -> list[list[float]]:
        return checked(checks, self.engine, self.prompts)


def _in_step(coroutines: Sequence[Rounds[Outcome]]) -> Rounds[list[Outcome]]:
    """Run coroutines side by side, merging their requests round by round."""
    outcomes: dict[int, Outcome] = {}
    waiting: dict[int, list[Request]] = {}

    def resume(index: int, completions: list[Completion] | None) -> None:
        try:
            coroutine = coroutines[index]
            waiting[index] = next(coroutine) if completions is None else coroutine.send(completions)
        except StopIteration as stop:
            waiting.pop(index, None)
            outcomes[index] = stop.value

    for index in range(len(coroutines)):
        resume(index, None)
    while waiting:
        replies = iter((yield [request for requests in waiting.values() for request in requests]))
        for index, requests in list(waiting.items()):
            resume(index, list(islice(replies, len(requests))))
    return [outcomes[index] for index in range(len(coroutines))]


class _Pair:
    def __init__(self, question: Question, prompts: Prompts) -> None:
        self.question, self.answer = question, Answer()
        self._prompts = prompts
        self._words = prompts.words(question.words)
        self.text = prompts.text(self._words, question.lead_in)
        self.is_crowded = False
        self._rejected = 0
        self._longest = min(MAX_MENTION_TOKENS, sum(map(len, self._words)) + 1)

    def decode(self) -> Rounds[None]:
        label = self.question.label
        (counted,) = yield [
            self._request(self._prompts.ask_count(label), MAX_COUNT_TOKENS, drafts=self._drafts())
        ]
        count = self._prompts.read_count(counted.tokens)
        if count is None:
            self.answer.readable = False
            self.answer.warnings.append(f"the generator's count of {label!r} mentions was unreadable")
            return
        if is_crowded(self.question, count):
            self.is_crowded = True
            return
        most = 2 * len(self._words)  # nested mentions can outnumber the words
        if count > most:
            self.answer.warnings.append(
                f"the generator counted {count} {label!r} mentions; {most} were decoded"
            )
            count, self.answer.cut_short = most, True
        if count or self._is_doubtful(counted):
            yield from self._decode_mentions(count, most)
        if self._rejected:
            self.answer.warnings.append(
                f"rejected {self._rejected} generated {label!r} mention(s) not in the text or cut short"
            )

    def _decode_mentions(self, count: int, most: int) -> Rounds[None]:
        """Small models undercount, so ask for one mention more, and go on while that finds a new one."""
        open_ended = not self._prompts.mentions_see_count
        indices = range(1, count + open_ended + 1)
        while True:
            decoded = yield from _in_step([self._decode_mention(count, index) for index in indices])
            self.answer.mentions += [mention for mention, _ in decoded if mention]
            self.answer.runners_up += [runner_up for _, runner_up in decoded if runner_up]
            last, _ = decoded[-1]
            if not (open_ended and last and self.answer.has_room_for(last) and indices[-1] < most):
                return
            indices = range(indices.stop, indices.stop + 1)

    def _decode_mention(self, count: int, index: int) -> Rounds[list[Generated | None]]:
        """The mention with this index, and its runner-up."""
        branch = self._prompts.ask_mention(self.question.label, count, index)
        (free,) = yield [self._request(branch, self._longest)]
        return (yield from _in_step([self._in_text(branch, free), self._runner_up(branch, free)]))

    def _in_text(self, branch: Tokens, free: Completion) -> Rounds[Generated | None]:
        """What the generator wrote, repaired from the first token that leaves the text."""
        is_empty = free.tokens == (self._prompts.stop,)
        if is_empty and not self._is_doubtful(free):
            return None
        run, probability = WordRun(self._words, self._prompts.stop), 1.0
        for token, logprob in zip(free.tokens, free.logprobs, strict=True):
            if token not in run.allowed():
                break
            run.extend(token)
            probability *= math.exp(logprob)
        if run.spans:
            return Generated(tuple(run.spans), probability)
        ran_out = run.tokens == free.tokens
        if not (repaired := (yield from self._forced(branch, run, probability, run.allowed()))):
            self._rejected += not is_empty
            self.answer.cut_short |= ran_out
        return repaired

    def _runner_up(self, branch: Tokens, free: Completion) -> Rounds[Generated | None]:
        """The best mention with another first token. A small model often gives two the same index."""
        if not (self.question.runner_up and self._is_doubtful(free)):
            return None
        run, winner = WordRun(self._words, self._prompts.stop), free.tokens[0]
        if winner not in run.allowed():
            return None
        return (yield from self._forced(branch, run, 1.0, tuple(t for t in run.allowed() if t != winner)))

    def _forced(
        self, branch: Tokens, run: WordRun, probability: float, allowed: Tokens
    ) -> Rounds[Generated | None]:
        """Finish a mention along the text. It keeps the model's probabilities, so a guess scores low."""
        while allowed and probability >= MIN_PROBABILITY and len(run.tokens) < self._longest:
            (forced,) = yield [self._request(branch + run.tokens, 1, allowed=allowed)]
            if forced.tokens[0] not in allowed:
                break
            run.extend(forced.tokens[0])
            probability *= math.exp(forced.logprobs[0])
            if run.spans and probability >= MIN_PROBABILITY:
                return Generated(tuple(run.spans), probability)
            allowed = run.allowed()
        return None

    def _is_doubtful(self, answer: Completion) -> bool:
        """An answer that only just won, even a "none", hides a likely mention."""
        return not self._prompts.mentions_see_count and math.exp(answer.logprobs[0]) < SURE

    def _drafts(self) -> tuple[Tokens, ...]:
        """The branches that decoding will visit if the generator agrees with the filter."""
        prompts, label = self._prompts, self.question.label
        spans = sorted(span for span, score in self.question.hints.items() if score >= LIKELY_SCORE)
        if is_crowded(self.question, len(spans)):
            return ()
        mentions = [prompts.mention(self._words[first:end]) for first, end in spans]
        if not prompts.mentions_see_count:
            mentions.append(prompts.mention([]))
        answers = [prompts.ask_count(label) + prompts.count(len(spans))]
        answers += [prompts.ask_mention(label, len(spans), i) + m for i, m in enumerate(mentions, start=1)]
        drafts = [answer[:-1] for answer in answers]  # nothing is read after the stop token
        return (*drafts, *self._hedges(len(spans)))

    def _hedges(self, count: int) -> Iterator[Tokens]:
        """Where the filter has doubts, a token or two prepare for a count that is off by one."""
        prompts, label = self._prompts, self.question.label
        if any(HEDGED_SCORES[0] < score < HEDGED_SCORES[1] for score in self.question.hints.values()):
            for other in {max(0, count - 1), count + 1}:
                yield prompts.ask_count(label) + prompts.count(other)[:-1]
            if not prompts.mentions_see_count:
                yield prompts.ask_mention(label, count, count + 2)

    def _request(
        self, branch: Tokens, max_tokens: int, allowed: Tokens | None = None, drafts: tuple[Tokens, ...] = ()
    ) -> Request:
        return Request(
            self.question.adapter, self.text, branch, self._prompts.stop, max_tokens, allowed, drafts
        )

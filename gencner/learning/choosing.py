"""Choosing, from a stream of scored texts, the few that would teach a task most."""

import heapq
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from gencner.entities import Entity

UNMARKED_EVERY = 10  # a task that never sees what it overlooks would go on overlooking it
UNMARKED_WORTH = 0.02
FULL_LENGTH_WORDS = 12
REPEATED_MENTION = (1.0, 0.4, 0.15)  # what is left of a mention's worth, by how often it has been seen
LEAST_NOVELTY = 0.01
SPARE_CANDIDATES = 500

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}\p{N}]+")
_DIGITS = regex.compile(r"\d+")


def essence(text: str) -> str:
    """The same for texts that differ only in case, spacing and punctuation."""
    return " ".join(_WORD.findall(text.casefold()))


@dataclass(frozen=True, slots=True)
class Candidate:
    """`guesses` do not overlap, and include spans that score far too low to be reported."""

    id: object
    text: str
    guesses: Sequence[Entity]


class Chooser:
    """It holds a few times `count` texts, however many it is offered. `known` are mentions with a label."""

    def __init__(self, count: int, known: Iterable[str] = ()) -> None:
        self._count, self._known = count, Counter(map(_shape, known))
        self._marked: dict[str, Candidate] = {}
        self._unmarked: dict[str, Candidate] = {}
        self._expected: dict[str, float] = {}  # by label, the sum of the scores

    def offer(self, candidate: Candidate) -> None:
        for guess in candidate.guesses:
            self._expected[guess.label] = self._expected.get(guess.label, 0) + guess.score
        pool = self._marked if candidate.guesses else self._unmarked
        pool.setdefault(essence(candidate.text), candidate)
        if len(pool) > 3 * self._count + SPARE_CANDIDATES:
            kept = self._best(list(pool.values()), 2 * self._count)
            pool.clear()
            pool.update((essence(each.text), each) for each in kept)

    def chosen(self) -> list[Candidate]:
        """The best first, but every tenth is a text in which the task sees nothing."""
        unmarked = [candidate for key, candidate in self._unmarked.items() if key not in self._marked]
        unmarked, share = self._best(unmarked, self._count), self._count // UNMARKED_EVERY
        reserved, spare = unmarked[:share], unmarked[share:]
        chosen = self._best([*self._marked.values(), *spare], self._count - len(reserved))
        for number, candidate in enumerate(reserved, start=1):
            chosen.insert(number * UNMARKED_EVERY - 1, candidate)
        return chosen

    def _best(self, candidates: Sequence[Candidate], count: int) -> list[Candidate]:
        """Each in turn is the one that adds most. A choice only lowers the others, so few are rescored."""
        pairs = [set(pairwise(["", *_shape(candidate.text).split(), ""])) for candidate in candidates]
        seen_pairs, seen_mentions = set[tuple[str, str]](), self._known.copy()

        def gain(at: int) -> float:
            novelty = len(pairs[at] - seen_pairs) / len(pairs[at])
            return self._worth(candidates[at], seen_mentions) * max(novelty**2, LEAST_NOVELTY)

        queue = sorted((-gain(at), at) for at in range(len(candidates)))
        best: list[Candidate] = []
        while queue and len(best) < count:
            _, at = heapq.heappop(queue)
            if queue and (now := (-gain(at), at)) > queue[0]:
                heapq.heappush(queue, now)
                continue
            best.append(candidates[at])
            seen_pairs |= pairs[at]
            seen_mentions.update(_shape(guess.text) for guess in candidates[at].guesses)
        return best

    def _worth(self, candidate: Candidate, seen: Counter[str]) -> float:
        """The best guess counts most, so that length alone does not win. A rarer label counts for more."""
        if not candidate.guesses:
            words = essence(candidate.text)
            chance = 0.5 + zlib.crc32(words.encode()) / 2**33
            return UNMARKED_WORTH * chance * min(1, len(words.split()) / FULL_LENGTH_WORDS)
        commonest = max(self._expected.values())
        worths = [
            _worth_of_checking(guess.score)
            * ((1 + commonest) / (1 + self._expected[guess.label])) ** 0.5
            * REPEATED_MENTION[min(seen[_shape(guess.text)], len(REPEATED_MENTION) - 1)]
            for guess in candidate.guesses
        ]
        return float(sum(worth / 2**rank for rank, worth in enumerate(sorted(worths, reverse=True))))


def _worth_of_checking(score: float) -> float:
    """A doubtful span teaches most. A sure one still gives an example, which a rare label lacks."""
    return 4 * score * (1 - score) * 0.6 + score * 0.4


def _shape(text: str) -> str:
    return _DIGITS.sub("0", essence(text))

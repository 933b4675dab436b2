"""Holding a generated mention to a run of the text's own words."""

from collections.abc import Sequence
from itertools import accumulate

from gencner.generator.engines.interface import Tokens
from gencner.text.windows import Span


class WordRun:
    """Follows a mention's tokens through the text. `spans` is filled when it stops at a word's end."""

    def __init__(self, words: Sequence[Tokens], stop: int) -> None:
        self._text = [token for word in words for token in word]
        self._stop = stop
        self._word_at = {start: word for word, start in enumerate(accumulate(map(len, words), initial=0))}
        self._starts = list(self._word_at)[:-1]
        self.tokens: Tokens = ()
        self.spans: list[Span] = []

    def allowed(self) -> Tokens:
        ends = [start + len(self.tokens) for start in self._starts]
        onward = {self._text[end] for end in ends if end < len(self._text)}
        may_stop = self.tokens and any(end in self._word_at for end in ends)
        return tuple(sorted(onward | {self._stop} if may_stop else onward))

    def extend(self, token: int) -> None:
        length = len(self.tokens)
        if token == self._stop:
            whole = [start for start in self._starts if start + length in self._word_at]
            self.spans = [(self._word_at[start], self._word_at[start + length]) for start in whole]
        else:
            self._starts = [s for s in self._starts if self._text[s + length : s + length + 1] == [token]]
            self.tokens += (token,)

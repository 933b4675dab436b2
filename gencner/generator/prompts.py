"""Prompts and answers as tokens.

Words are tokenised one by one, so a mention's tokens are exactly those that it has in the text.
"""

import tomllib
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from gencner.generator.engines.interface import Tokens
from gencner.store.manifest import Template
from gencner.system.bundled import PROMPTS
from gencner.text.words import is_unspaced

MAX_WORD_TOKENS = 16
# A model parks its spare attention on its first token, and hardly sees the word there. So where neither the
# tokenizer nor the template puts anything before the text, the end of an earlier sentence stands there.
LEAD_IN = "."


def read_template(name: str) -> Template:
    return Template(**tomllib.loads((PROMPTS / f"{name}.toml").read_text(encoding="utf-8")))


class Prompts:
    def __init__(self, tokenizer: Any, template: Template) -> None:
        self._tokenizer, self._template = tokenizer, template
        self._encode = lru_cache(maxsize=1 << 13)(self._tokenize)
        opening, closing = template.text.split("{text}")
        has_bos = tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id
        self._opening = (tokenizer.bos_token_id,) * has_bos + self._encode(opening)
        self._led_opening = self._opening or self._encode(LEAD_IN)
        self._closing = self._encode(closing)
        # The last token, because SentencePiece puts a word marker before a lone character.
        self.stop = self._encode("\n")[-1]
        self._digits = [self._encode(digit)[-1] for digit in "0123456789"]

    @property
    def mentions_see_count(self) -> bool:
        """If not, the generator also learns that the mention after the last one is empty."""
        return "{count}" in self._template.mention

    def words(self, words: Sequence[str]) -> list[Tokens]:
        return [self._encode(w if is_unspaced(w) else f" {w}")[:MAX_WORD_TOKENS] for w in words]

    def text(self, words: Sequence[Tokens], lead_in: bool = True) -> Tokens:
        return (
            *(self._led_opening if lead_in else self._opening),
            *chain.from_iterable(words),
            *self._closing,
        )

    def word_starts(self, words: Sequence[Tokens]) -> list[int]:
        """Where each word starts in `text(words)`, and then where the last one ends."""
        starts = [len(self._led_opening)]
        for word in words:
            starts.append(starts[-1] + len(word))
        return starts

    def ask_count(self, label: str) -> Tokens:
        return self._encode(self._template.label.format(label=label))

    def ask_mention(self, label: str, count: int, index: int) -> Tokens:
        before, has_count, after = self._template.mention.replace("{index}", str(index)).partition("{count}")
        answered = self.count(count) if has_count else ()
        return self.ask_count(label) + self._encode(before) + answered + self._encode(after)

    def ask_label(self, words: Sequence[Tokens]) -> Tokens:
        before, after = self._template.check.split("{span}")
        return (*self._encode(before), *chain.from_iterable(words), *self._encode(after))

    def label(self, label: str) -> Tokens:
        """Empty for a span that is no mention."""
        return (*(self._encode(f" {label}") if label else ()), self.stop)

    def count(self, count: int) -> Tokens:
        return (*(self._digits[int(digit)] for digit in str(count)), self.stop)

    def mention(self, words: Sequence[Tokens]) -> Tokens:
        return (*chain.from_iterable(words), self.stop)

    def read_count(self, answer: Tokens) -> int | None:
        *digits, last = answer
        if last != self.stop or not digits or any(token not in self._digits for token in digits):
            return None
        return int("".join(str(self._digits.index(token)) for token in digits))

    def _tokenize(self, text: str) -> Tokens:
        return tuple(self._tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"])

"""What a text's script says about its language."""

from collections import Counter

import regex

SAMPLE_CHARS = 2000

# The sentence splitter's rules for the commonest language of each script.
_LANGUAGES = {"Cyrillic": "ru", "Greek": "el", "Arabic": "ar", "Armenian": "hy", "Devanagari": "hi"}
_LANGUAGES |= {"Bengali": "bn", "Gujarati": "gu", "Tamil": "ta", "Ethiopic": "am", "Myanmar": "my"}
_LANGUAGES |= {"Hiragana": "ja", "Han": "zh", "Latin": "en"}
_LETTER = regex.compile(
    "|".join(rf"(?P<{code}>\p{{Script={script}}})" for script, code in _LANGUAGES.items())
)
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Script=Latin}]", regex.V1)


def language_of(text: str) -> str:
    if text.isascii():
        return "en"
    counts = Counter(letter.lastgroup for letter in _LETTER.finditer(text[:SAMPLE_CHARS]))
    return max(counts, key=counts.__getitem__, default=None) or "en"


def share_not_latin(text: str) -> float:
    """Of its letters."""
    return len(_NOT_LATIN.findall(text)) / max(1, sum(map(str.isalpha, text)))

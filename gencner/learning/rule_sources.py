"""Reading the terms and patterns that a user gives a task."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from gencner.corpus.labels import normal_label
from gencner.corpus.problems import excerpt
from gencner.errors import InputError
from gencner.extraction.rules import Patterns
from gencner.learning.term_tables import Naming, terms_in_file, terms_in_table
from gencner.store.manifest import TERMS
from gencner.system.disk import write_atomically
from gencner.system.tables import table_of

ByLabel = dict[str, tuple[str, ...]]
GivenTerms = str | PathLike[str] | Mapping[str, str | Iterable[str]] | Iterable[str]
"""A file, the terms of each label, the terms of one label, or a data frame."""
GivenPatterns = str | Iterable[str] | Mapping[str, str | re.Pattern[str] | Iterable[str | re.Pattern[str]]]

_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


def read_terms(source: GivenTerms, naming: Naming, encoding: str, warn: Callable[[str], None]) -> ByLabel:
    if isinstance(source, str | PathLike):
        if not (path := Path(source)).is_file():
            raise InputError(f"{path} is not a file. After --terms, name a table of term and label.")
        return _by_label(terms_in_file(path, naming, encoding, warn), str(path))
    if isinstance(source, Mapping):
        return _by_label(_pairs(source), "`terms`")
    if hasattr(source, "columns") and hasattr(source, "to_dict"):
        return _by_label(terms_in_table(table_of(source.to_dict("records")), "`terms`", naming), "`terms`")
    if not naming.default:
        raise InputError("A list of terms takes one label. Name one, or give a dictionary of lists by label.")
    return _by_label(_pairs({naming.default: source}), "`terms`")


def read_patterns(given: GivenPatterns) -> ByLabel:
    pairs = _pairs(given) if isinstance(given, Mapping) else map(_pattern, _listed(given))
    patterns = _by_label(((_as_text(pattern), label) for pattern, label in pairs), "`patterns`")
    Patterns(patterns)
    return patterns


def write_terms(terms: ByLabel, folder: Path) -> None:
    write_atomically(folder / TERMS, json.dumps(terms, indent=0).encode())


def _pattern(text: object) -> tuple[str, str]:
    label, _, pattern = text.partition("=") if isinstance(text, str) else ("", "", "")
    if not pattern:
        raise InputError(
            rf"Write a pattern as LABEL=EXPRESSION, as in 'ticket=INC-\d{{6}}', unlike {text!r}."
        )
    return pattern, label.strip()


def _as_text(pattern: object) -> object:
    """A compiled pattern is stored as its source, with its flags written into it."""
    if not (isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str)):
        return pattern
    flags = "".join(letter for letter, flag in _FLAGS.items() if pattern.flags & flag)
    return f"(?{flags}){pattern.pattern}" if flags else pattern.pattern


def _listed(items: object) -> Iterable[object]:
    return items if isinstance(items, Iterable) and not isinstance(items, str | bytes) else [items]


def _pairs(given: Mapping[Any, object]) -> Iterator[tuple[object, object]]:
    return ((item, label) for label, items in given.items() for item in _listed(items))


def _by_label(pairs: Iterable[tuple[object, object]], source: str) -> ByLabel:
    grouped: dict[str, dict[str, None]] = defaultdict(dict)
    for item, label in pairs:
        if not isinstance(item, str) or not isinstance(label, str):
            raise InputError(f"{source} takes text alone, unlike {excerpt(item)} for the label {label!r}.")
        if item.strip():
            grouped[normal_label(label)][item] = None
    if not grouped:
        raise InputError(f"There is nothing to match in {source}.")
    return {label: tuple(items) for label, items in grouped.items()}

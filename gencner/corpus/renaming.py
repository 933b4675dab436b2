"""The rules of --map, which rename a file's labels."""

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from gencner.corpus.labels import normal_label
from gencner.errors import InputError

DROPPED = "O"


class LabelMap:
    """In a rule's old name, `*` matches any text. An exact name wins, and then the first that fits."""

    def __init__(self, rules: str | Mapping[str, str] | None) -> None:
        pairs = _parse(rules) if isinstance(rules, str) else list((rules or {}).items())
        self._rules: dict[str, str] = {}
        self._kept: set[str] = set()
        for old, new in (map(normal_label, pair) for pair in pairs):
            if not old or not new or "=" in new or "*" in new:
                raise InputError(
                    f"Cannot read the --map rule for {old or new!r}. Write OLD=NEW, with * only in OLD, "
                    "as in 'PER=person,location-*=location'."
                )
            if self._rules.setdefault(old, new) != new:
                raise InputError(f"--map renames {old!r} to both {self._rules[old]!r} and {new!r}. Keep one.")

    def rename(self, label: str) -> str:
        label = normal_label(label)
        if label in self._rules:
            return self._rules[label]
        if label in self._kept:
            return label
        return next((new for old, new in self._rules.items() if _fits(label, old)), label)

    def keep(self, labels: Iterable[str]) -> None:
        """These came from the rules for numbered tags, so a pattern such as *=O has had its turn."""
        self._kept.update(labels)

    def unused(self, labels: Collection[str]) -> list[str]:
        if self._kept:  # a file need not use every numbered tag
            return []
        return [old for old in self._rules if not any(_fits(normal_label(x), old) for x in labels)]


def _parse(rules: str) -> list[tuple[str, str]]:
    parts = [rule.partition("=") for rule in rules.split(",") if rule.strip()]
    return [(old.strip(), new.strip()) for old, _, new in parts]


def _fits(label: str, pattern: str) -> bool:
    return fnmatchcase(label, re.sub(r"[?\[]", r"[\g<0>]", pattern))  # only * is special

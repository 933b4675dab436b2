"""A task's terms, patterns and built-in recognisers at work."""

from collections.abc import Callable, Iterable, MutableMapping
from typing import Any

from gencner.entities import Entity, Source
from gencner.errors import StoreError
from gencner.extraction.rules import Found, Patterns, Terms
from gencner.store.manifest import Folder, Task
from gencner.store.store import Store


class RuleFinder:
    """`in_use` holds the term lists that other versions of the store have loaded."""

    def __init__(self, store: Store, task: Task, in_use: MutableMapping[str, Any]) -> None:
        assert task.rules
        self.labels = task.labels
        self._finders: list[tuple[Source, Callable[[str], Iterable[Found]]]] = []
        if folder := task.rules.terms:
            terms = in_use[folder.path] = in_use.get(folder.path) or _read_terms(store, folder)
            self._finders.append(("terms", terms.find))
        if task.rules.patterns:
            self._finders.append(("pattern", Patterns(task.rules.patterns).find))
        self._finders += [("pattern", _recogniser(label)) for label in task.rules.recognisers]

    def __call__(self, text: str) -> list[Entity]:
        return [
            Entity(start, end, text[start:end], label, 1.0, source)
            for source, find in self._finders
            for start, end, label in find(text)
        ]


def _read_terms(store: Store, folder: Folder) -> Terms:
    by_label = store.terms_in(folder)
    return Terms((term, label) for label, terms in by_label.items() for term in terms)


def _recogniser(label: str) -> Callable[[str], Iterable[Found]]:
    from gencner.extraction.recognisers import RECOGNISERS

    if label not in RECOGNISERS:
        raise StoreError(f"This gencner has no recogniser for {label!r}. Upgrade it to open the store.")
    return lambda text: ((start, end, label) for start, end in RECOGNISERS[label](text))

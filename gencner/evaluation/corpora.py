"""Finding, checking and reading the files that a spec names."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from gencner.corpus.documents import Document
from gencner.corpus.huggingface import HUB_PREFIX
from gencner.corpus.reading import Corpus, read_labelled
from gencner.errors import InputError
from gencner.system.disk import sha256
from gencner.system.files import numbered_lines, open_text


class DataFolder:
    def __init__(self, root: Path, checksums: Mapping[str, str]) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder. Give --data the folder that holds the spec's files.")
        self._root, self._checksums = root, checksums
        self._corpora: dict[tuple[str, str | None], Corpus] = {}

    def read(self, name: str, label_map: str | None) -> Corpus:
        if (name, label_map) not in self._corpora:
            source = name if name.startswith(HUB_PREFIX) else self._checked(name)
            corpus = read_labelled(source, label_map=label_map)
            corpus.raise_errors()
            self._corpora[name, label_map] = corpus
        return self._corpora[name, label_map]

    def warnings(self) -> list[str]:
        """Of the files read so far."""
        lines = (line for corpus in self._corpora.values() for line in corpus.describe(corpus.problems))
        return list(dict.fromkeys(lines))

    def stored_task_ids(self, name: str, documents: Sequence[Document], tasks: int) -> list[int] | None:
        """The `task_id` of each sentence, if this is one of SpanKL's `_task` files."""
        if not name.endswith("_task.jsonl"):
            return None
        path = self._checked(name)
        with open_text(path) as stream:
            lines = dict(numbered_lines(stream, name))
        ids = [json.loads(lines[document.line]).get("task_id") for document in documents]
        for document, task_id in zip(documents, ids, strict=True):
            if task_id not in range(tasks):
                raise InputError(
                    f"{path}:{document.line}: task_id is {task_id}, and the spec has tasks 0 to {tasks - 1}. "
                    "To have the sentences shared out anew, name the file without _task."
                )
        return ids

    def slices(self, name: str, setting: str, steps: int, sentences: int) -> list[list[int]]:
        path = self._checked(name)
        if not path.is_file():
            raise InputError(f"{path} does not exist. Check `slices` in the spec, and --data.")
        try:
            slices: list[list[int]] = json.loads(path.read_bytes())[setting]
            if len(slices) == steps and all(type(p) is int and 0 <= p < sentences for s in slices for p in s):
                return slices
        except (OSError, ValueError, KeyError, TypeError):
            pass
        raise InputError(
            f'{path} must be JSON whose "{setting}" holds {steps} lists of training sentences\' positions, '
            f"from 0 to {sentences - 1}. To slice greedily instead, remove `slices` from the spec."
        )

    def _checked(self, name: str) -> Path:
        # SpanKL's archive may unpack with a folder `data` at its top.
        places = [self._root / name, self._root / "data" / name]
        path = next(filter(Path.exists, places), places[0])
        expected = self._checksums.get(name)
        if expected and path.is_file() and (found := sha256(path)) != expected:
            raise InputError(
                f"{path} is not the file that the spec was written for: its SHA-256 is {found}, not "
                f"{expected}. Fetch it again, or remove [sha256] and [published] from a copy of the spec."
            )
        return path

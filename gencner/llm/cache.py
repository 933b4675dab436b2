"""Replies that have been paid for, kept on disk so that none is asked for twice."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Lock
from weakref import WeakValueDictionary

from platformdirs import user_cache_path

from gencner.errors import InputError
from gencner.llm.chat import Reply

LOCK_SECONDS = 60


class ReplyCache:
    """A request is stored as its hash alone. A reply that `reuse` turns down is asked for again."""

    def __init__(self, reuse: Callable[[Reply], bool]) -> None:
        self._reuse = reuse
        self._folder = Path(os.environ.get("GENCNER_CACHE") or user_cache_path("gencner")) / "llm"
        self._asking: WeakValueDictionary[str, Lock] = WeakValueDictionary()
        self._execute("CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, reply TEXT)")
        self._execute("CREATE TABLE IF NOT EXISTS outputs (sha256 TEXT PRIMARY KEY)")

    def reply(self, request: object, ask: Callable[[], Reply]) -> Reply:
        key = hashlib.sha256(json.dumps(request).encode()).hexdigest()
        with self._asking.setdefault(key, Lock()):  # a text that repeats waits for its first answer
            for (stored,) in self._execute("SELECT reply FROM replies WHERE request = ?", key):
                if self._reuse(reply := Reply(*json.loads(stored))):
                    return reply._replace(cached=True)
            reply = ask()
            self._execute("REPLACE INTO replies VALUES (?, ?)", key, json.dumps(reply))
            return reply

    def note_output(self, sha256: str) -> None:
        """A file that was made from these replies, and so can be made again."""
        self._execute("REPLACE INTO outputs VALUES (?)", sha256)

    def has_output(self, sha256: str) -> bool:
        return bool(self._execute("SELECT sha256 FROM outputs WHERE sha256 = ?", sha256))

    def _execute(self, statement: str, *values: str) -> list[tuple[str]]:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # replies quote the user's text
            with (
                closing(sqlite3.connect(self._folder / "replies.sqlite", LOCK_SECONDS)) as database,
                database,
            ):
                return database.execute(statement, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot keep the model's answers in {self._folder} ({error}). Free some space, delete that "
                "folder if it is damaged, or set GENCNER_CACHE to another."
            ) from error

"""Telling the texts that nobody has opened from those with no mention, in exports that mark neither."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from gencner.corpus.documents import Document
from gencner.corpus.problems import Problem

MAX_CHANCE = 0.01
MIN_LAST_RUN = 3
MIN_EARLIER_RUN = 20
DOUBTFUL_EMPTY_SHARE = 0.8


def without_unreviewed(documents: Sequence[Document], remedy: str) -> Iterator[Document | Problem]:
    """People label texts in order and stop. That leaves a run of empty ones, too long to be chance."""
    runs = [list(run) for _, run in groupby(documents, key=lambda document: bool(document.mentions))]
    empty = sum(not document.mentions for document in documents)
    kept: list[Document] = []
    for run in runs:
        empty_share_elsewhere = (empty - len(run) + 1) / (len(documents) - len(run) + 2)
        # Any of the earlier runs might be long by chance, and only one run is the last.
        shortest, tries = (MIN_LAST_RUN, 1) if run is runs[-1] else (MIN_EARLIER_RUN, len(runs))
        if run[0].mentions or len(run) < shortest or tries * empty_share_elsewhere ** len(run) >= MAX_CHANCE:
            kept += run
            continue
        message = (
            f"{len(run):,} texts in a row from here have no mention, so it seems that nobody reviewed them. "
            f"They are left out. If they were reviewed, {remedy}."
        )
        yield Problem("warning", "not reviewed", run[0].line, message, origin=run[0].origin)
    empty = sum(not document.mentions for document in kept)
    if empty >= max(MIN_EARLIER_RUN, DOUBTFUL_EMPTY_SHARE * len(kept)):
        message = (
            f"{empty:,} of {len(kept):,} texts have no mention, and none is marked as reviewed. "
            "Each is learned as a text without entities, so remove any that nobody reviewed."
        )
        yield Problem("warning", "not reviewed", None, message)
    yield from kept

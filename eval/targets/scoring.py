"""What the sections share."""

from collections.abc import Sequence
from typing import Any

import gencner
from gencner.corpus.documents import Document
from gencner.corpus.metrics import mentions_of, score

Row = Sequence[object]


def f1_of(
    extractor: gencner.Extractor, documents: Sequence[Document], scored: Sequence[str], **options: Any
) -> float:
    results = extractor.pipe((document.text for document in documents), **options)
    return score((d.mentions for d in documents), map(mentions_of, results), scored).micro.f1

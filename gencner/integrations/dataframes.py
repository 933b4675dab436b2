"""Results as a pandas DataFrame."""

from collections.abc import Iterable

from pandas import DataFrame

from gencner.entities import Result
from gencner.errors import InputError

_ENTITY_COLUMNS = {
    "start": "int64",
    "end": "int64",
    "text": "string",
    "label": "string",
    "score": "float64",
    "source": "string",
}


def to_dataframe(results: Result | Iterable[Result]) -> DataFrame:
    """A row for each entity. Its `document` is the position of its result, counted from 0."""
    rows = []
    for document, result in enumerate([results] if isinstance(results, Result) else results):
        if not isinstance(result, Result):
            raise InputError(
                f"Expected results, as from `extractor.pipe(texts)`, and got {type(result).__name__}."
            )
        rows += [(document, *(getattr(e, name) for name in _ENTITY_COLUMNS)) for e in result.entities]
    columns = {"document": "int64", **_ENTITY_COLUMNS}
    return DataFrame(rows, columns=list(columns)).astype(columns)

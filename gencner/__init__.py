"""Entity extraction that learns new types one at a time.

The names in `__all__` are the public API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from gencner.entities import Entity, Result
from gencner.errors import GencnerError

if TYPE_CHECKING:
    from gencner.extraction.extractor import Extractor
    from gencner.integrations.dataframes import to_dataframe
    from gencner.learning.add import add
    from gencner.learning.export import export
    from gencner.learning.learn import learn
    from gencner.learning.suggest import suggest
    from gencner.llm.annotate import annotate
    from gencner.llm.compare import compare

__all__ = [
    "Entity",
    "Extractor",
    "GencnerError",
    "Result",
    "add",
    "annotate",
    "compare",
    "export",
    "learn",
    "suggest",
    "to_dataframe",
]

# Imported on first use, so that commands which need no model start at once.
_LAZY = {
    "Extractor": "gencner.extraction.extractor",
    "add": "gencner.learning.add",
    "annotate": "gencner.llm.annotate",
    "compare": "gencner.llm.compare",
    "export": "gencner.learning.export",
    "learn": "gencner.learning.learn",
    "suggest": "gencner.learning.suggest",
    "to_dataframe": "gencner.integrations.dataframes",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'gencner' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)

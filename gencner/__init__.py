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
    from gencner.learning.learn import learn
    from gencner.llm.annotate import annotate
    from gencner.llm.compare import compare

__all__ = ["Entity", "Extractor", "GencnerError", "Result", "annotate", "compare", "learn", "to_dataframe"]

# Imported on first use, so that commands which need no model start at once.
_LAZY = {
    "Extractor": "gencner.extraction.extractor",
    "annotate": "gencner.llm.annotate",
    "compare": "gencner.llm.compare",
    "learn": "gencner.learning.learn",
    "to_dataframe": "gencner.integrations.dataframes",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'gencner' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)

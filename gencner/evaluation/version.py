"""The version of the code that shapes a figure. A release number would miss every edit between releases."""

import hashlib
from functools import cache
from pathlib import Path

from gencner.store.store import MANIFEST
from gencner.system.bundled import PROMPTS, STARTER

PACKAGE = Path(__file__).parents[1]

# No run goes through these. The last four only lay out the figures that runs have stored.
_WITHOUT_EFFECT = (
    *("batch/", "cli/", "integrations/", "server/"),
    *(f"evaluation/{name}.py" for name in ("markdown", "plots", "report", "summary")),
)


@cache
def code_version() -> str:
    """A hash of the source, the background text, the prompts, and the manifest of the shipped weights."""
    modules = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    paths = [
        *(path for name, path in sorted(modules.items()) if not name.startswith(_WITHOUT_EFFECT)),
        *sorted((PACKAGE / "learning" / "texts").glob("*.txt")),
        *sorted(path for path in PROMPTS.rglob("*") if path.suffix in (".toml", ".txt")),
        STARTER / MANIFEST,
    ]
    texts = (path.read_text(encoding="utf-8") for path in paths)  # as text, so that line ends do not count
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]

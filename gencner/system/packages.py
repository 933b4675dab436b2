"""The optional packages."""

from importlib.util import find_spec


def is_installed(package: str) -> bool:
    """A mere folder of that name, such as a clone beside a script, can be imported too, and holds nothing."""
    spec = find_spec(package)
    return spec is not None and spec.origin is not None

"""Failures that a user can mend. Each message names the cause and the remedy."""


class GencnerError(Exception):
    """The base of every error that gencner raises on purpose."""


class InputError(GencnerError):
    """A file, a text or an option cannot be used as given."""


class MissingExtraError(GencnerError):
    """A file needs an optional library that is not installed."""


class StoreError(GencnerError):
    """A store is damaged, does not fit its models, or cannot take the change."""


class EngineError(GencnerError):
    """The engine that runs the generator is missing, unreachable or has refused a request."""


class GateError(GencnerError):
    """A task was trained, missed a quality gate, and did not go live."""

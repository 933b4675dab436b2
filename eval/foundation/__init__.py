"""The recipe of the foundation and of the starter. docs/foundation.md says how to run it."""

"""The product's accuracy under its defaults, measured through the public API. See docs/results.md."""

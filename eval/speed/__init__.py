"""The speed benchmark. docs/speed.md has the method."""

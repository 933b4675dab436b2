"""Plumbing that knows nothing of entities: files, the cache, hardware and memory."""

"""From text to entities. `pipeline.py` shows the whole way."""

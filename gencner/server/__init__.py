"""The HTTP service.

All of its state lives on the event loop. The models, the splitting of texts and the reading of a new
version of the store each run on another thread, so health checks answer whatever the load.
"""

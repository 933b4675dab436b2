"""`gencner serve`."""

import os
from typing import Annotated

from typer import Option

from gencner.cli import options
from gencner.server.limits import DEFAULT_GRACE_SECONDS, DEFAULT_MAX_BODY_BYTES, DEFAULT_MAX_QUEUE, Limits


def serve(
    adapters: options.ReadStore = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    mode: options.ModeOption = "cascade",
    engine: options.EngineOption = "auto",
    budget: options.Budget = None,
    precision: options.PrecisionOption = "auto",
    max_body_bytes: Annotated[int, Option(min=1, help="The largest request.")] = DEFAULT_MAX_BODY_BYTES,
    max_queue: Annotated[int, Option(min=1, help="The most requests to hold at once.")] = DEFAULT_MAX_QUEUE,
    grace_seconds: Annotated[
        float, Option(min=0, help="How long accepted requests may take after SIGTERM or Ctrl-C.")
    ] = DEFAULT_GRACE_SECONDS,
    allow_no_key: Annotated[
        bool, Option("--allow-no-key", help="Listen beyond this machine although no API key is set.")
    ] = False,
) -> None:
    """Serve a store over HTTP, and follow its changes. Set GENCNER_API_KEY to require a key."""
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # they would litter the log at each switch
    from gencner.server import process
    from gencner.server.service import Settings
    from gencner.store.store import Store

    api_key = os.environ.get("GENCNER_API_KEY", "").strip() or None
    limits = Limits(max_body_bytes, max_queue, grace_seconds)
    settings = Settings(Store.open(adapters).root, mode, engine, budget, limits, api_key, precision)
    process.serve(settings, host, port, allow_no_key=allow_no_key)

"""The service as a process: its socket, its log and its signals."""

import asyncio
import ipaddress
import logging
import signal
import socket
from types import FrameType

import uvicorn

from gencner.errors import InputError
from gencner.generator.engines import check_engine_name
from gencner.server.app import create_app
from gencner.server.errors import log
from gencner.server.service import Service, Settings

# Longer than a proxy's usual 60, so that the proxy closes first and never sends on a closing connection.
KEEP_ALIVE_SECONDS = 75


class Server(uvicorn.Server):
    """On a signal, uvicorn stops listening and waits for the requests that it has accepted."""

    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_app(service),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # a URL can hold a user's text
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self.service = service
        self._dropping = False

    async def serve_on(self, listener: socket.socket) -> None:
        """The health checks answer while the models load. If they cannot be loaded, this raises why."""
        models = asyncio.create_task(self.service.run())
        models.add_done_callback(lambda _: self._stop(dropping=True))  # nothing would answer the rest
        try:
            await self.serve([listener])
            if models.done():
                models.result()
        finally:
            models.cancel()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, it does not raise the signal again later, so a drained server exits with 0."""
        self._stop(dropping=self.should_exit and sig == signal.SIGINT)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn's `force_exit` would not do: from Python 3.12 on, it waits for open connections too."""
        if not self._dropping:
            log.info("Finishing the accepted requests. Ctrl-C drops them.")
        closing = asyncio.create_task(super().shutdown(sockets))
        while not closing.done():
            if self._dropping:
                for connection in list(self.server_state.connections):
                    connection.transport.abort()
            await asyncio.wait([closing], timeout=0.1)
        closing.result()

    def _stop(self, *, dropping: bool) -> None:
        self._dropping |= dropping
        self.service.draining = self.should_exit = True


def serve(settings: Settings, host: str, port: int) -> None:
    check_engine_name(settings.engine)
    _start_log()
    with listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        warn_if_open(address, settings.api_key)
        log.info("Listening on http://%s:%d. Loading the models.", f"[{host}]" if ":" in host else host, port)
        asyncio.run(Server(Service(settings)).serve_on(listener))


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Try another --host or --port."
        ) from error
    # Connections inherit this. Without it, each small response would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def warn_if_open(address: str, api_key: str | None) -> None:
    if not api_key and not ipaddress.ip_address(address).is_loopback:
        log.warning(
            "Listening beyond this machine with no API key: anyone who reaches the port can use the "
            "service. Set GENCNER_API_KEY."
        )


def _start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    for logger, level in ((log, logging.INFO), (logging.getLogger("uvicorn"), logging.WARNING)):
        logger.addHandler(handler)
        logger.setLevel(level)
        logger.propagate = False

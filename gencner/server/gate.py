"""What a request passes before a route sees it: the API key and the limits. It is timed here too."""

import asyncio
import base64
import hmac
import time
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gencner.server.errors import Refusal, unexpected
from gencner.server.limits import UPLOAD_SECONDS, Limits
from gencner.server.responses import refuse
from gencner.server.service import Service

HEALTH_ROUTES = ("/health", "/health/live")
CLIENT_GONE = 499  # as nginx records it


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._settings, self._metrics = app, service.settings, service.metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.monotonic(), CLIENT_GONE

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, await self._admit(Request(scope, receive)), send_noting_status)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = error if isinstance(error, Refusal) else unexpected(error)
            await refuse(refusal)(scope, receive, send_noting_status)
        finally:
            route = scope["route"].path if "route" in scope else "none"
            self._metrics.request_seconds.labels(route, int(status)).observe(time.monotonic() - started)

    async def _admit(self, request: Request) -> Receive:
        """Raises Refusal, or returns where the route can read the body."""
        if request.scope["path"] not in HEALTH_ROUTES and not has_key(
            request.headers, self._settings.api_key
        ):
            # Given the Basic challenge, a browser would open its login box at each of the page's polls.
            scheme = "Bearer" if "x-requested-with" in request.headers else "Basic"
            raise Refusal(
                HTTPStatus.UNAUTHORIZED,
                "This server needs its API key, as `Authorization: Bearer KEY`. "
                "In a browser, give the key as the password, with any user name.",
                {"WWW-Authenticate": f'{scheme} realm="gencner", charset="UTF-8"'},
            )
        if request.method != "POST":
            return request.receive
        body = await _read_body(request, self._settings.limits)
        unsent: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unsent.pop() if unsent else await request.receive()

        return replay


def has_key(headers: Headers, key: str | None) -> bool:
    """A browser can only be asked for Basic credentials, so their password counts too."""
    if not key:
        return True
    scheme, _, credentials = headers.get("authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            credentials = base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return False
    elif scheme.lower() != b"bearer":
        return False
    return hmac.compare_digest(credentials.strip(), key.encode(errors="surrogateescape"))


async def _read_body(request: Request, limits: Limits) -> bytes:
    limits.check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                limits.check_size(len(body))
    except TimeoutError:
        message = f"The body did not arrive within {UPLOAD_SECONDS:g} seconds. Send it again."
        raise Refusal(HTTPStatus.REQUEST_TIMEOUT, message, {"Connection": "close"}) from None
    return bytes(body)


async def require_json(request: Request) -> None:
    """A form on another site cannot send this type, so it cannot put a visitor's server to work."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            "Send the body with the header `Content-Type: application/json`.",
        )

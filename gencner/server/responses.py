"""JSON responses, and one shape for every error."""

import json
from http import HTTPStatus
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from gencner.errors import InputError
from gencner.server.errors import Refusal

MAX_MESSAGE_CHARS = 2000
MAX_CAUSES = 5


class AsciiJson(JSONResponse):
    """With escapes, a lone surrogate goes back as it came. As UTF-8 it could not be sent at all."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


def refuse(refusal: Refusal) -> AsciiJson:
    message = str(refusal)
    if len(message) > MAX_MESSAGE_CHARS:  # it quotes the request; the cause is first and the remedy last
        message = f"{message[: MAX_MESSAGE_CHARS // 4]} ... {message[-MAX_MESSAGE_CHARS * 3 // 4 :]}"
    return AsciiJson({"error": message}, refusal.status, refusal.headers)


EXPECTED_ERRORS = (Refusal, InputError, RequestValidationError, HTTPException)


async def respond_to_error(request: Request, error: Exception) -> AsciiJson:
    return refuse(_as_refusal(error))


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            causes = "; ".join(_describe(cause) for cause in error.errors()[:MAX_CAUSES])
            return Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, f"{causes}. /openapi.json describes the body.")
        case HTTPException(status_code=HTTPStatus.BAD_REQUEST):  # FastAPI's word for JSON that Python refuses
            return Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, _why_unparsed(error.__cause__))
        case HTTPException():
            message = f"{error.detail}. /openapi.json lists the routes."
            return Refusal(HTTPStatus(error.status_code), message, error.headers)
        case _:
            return Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))


def _why_unparsed(cause: BaseException | None) -> str:
    match cause:
        case RecursionError():
            return "The JSON is nested too deeply. Send the texts as a flat list."
        case UnicodeDecodeError():
            return f"The body is not UTF-8, from byte {cause.start}. Encode it so."
        case _:
            return "The JSON holds a number with thousands of digits."


def _describe(cause: dict[str, Any]) -> str:
    _, *path = cause["loc"]
    if cause["type"] == "json_invalid":
        fault = cause["ctx"]["error"].removesuffix(" at").removesuffix(" starting")
        return f"The body is not valid JSON, at character {path[0]}: {fault}"
    field = ".".join(map(str, path)) or "body"
    if cause["type"] == "too_long":
        return f"{field}: over the limit of {cause['ctx']['max_length']:,} items. Send several requests"
    return f"{field}: {cause['msg']}"

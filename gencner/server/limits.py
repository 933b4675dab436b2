"""How much one request may hold, how much may wait, and for how long at shutdown."""

from dataclasses import dataclass
from http import HTTPStatus

from gencner.server.errors import Refusal

DEFAULT_MAX_BODY_BYTES = 1_000_000
DEFAULT_MAX_QUEUE = 256
DEFAULT_GRACE_SECONDS = 25.0  # within the 30 that Kubernetes gives
MAX_TEXTS = 1000
UPLOAD_SECONDS = 30.0
QUEUED_BODIES = 4
SMALL_REQUEST_CHARS = 10_000


@dataclass(frozen=True, slots=True)
class Limits:
    max_body_bytes: int = DEFAULT_MAX_BODY_BYTES
    max_queue: int = DEFAULT_MAX_QUEUE
    grace_seconds: float = DEFAULT_GRACE_SECONDS

    def has_room(self, chars: int, queued_requests: int, queued_chars: int) -> bool:
        """Only large requests share a budget of text, so they cannot shut the small ones out."""
        fits = chars <= SMALL_REQUEST_CHARS or queued_chars + chars <= QUEUED_BODIES * self.max_body_bytes
        return fits and queued_requests < self.max_queue

    def check_size(self, body_bytes: int) -> None:
        if body_bytes > self.max_body_bytes:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The body is over the limit of {self.max_body_bytes:,} bytes. "
                "Split it into several requests, or raise the server's --max-body-bytes.",
            )

"""An OpenAI-compatible server on loopback that knows the toy names, or says what a test tells it to."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import toy

LABELS = {name: label for label, names in toy.NAMES.items() for name in names}


def completion(content, finish_reason="stop", **more):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 50, "completion_tokens": 7}} | more


def naming(*mentions):
    listed = json.dumps([{"text": text, "label": label} for text, label in mentions])
    return completion(f"```json\n{listed}\n```")


def toy_names(request):
    """The names in the question that have one of the instruction's labels."""
    instruction, question = request["messages"][0]["content"], request["messages"][-1]["content"]
    found = re.findall("|".join(LABELS), question)
    return naming(*((name, LABELS[name]) for name in found if LABELS[name] in instruction))


class ChatServer(ThreadingHTTPServer):
    """It gives its `replies` first, and then what `answer` makes of a request: status, body and headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url, self.answer = f"{self.root}/v1", toy_names
        self.replies, self.requests, self.keys, self.header_values = [], [], set(), set()

    @property
    def questions(self):
        return [request["messages"][-1]["content"] for request in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(404, {})

    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self.send(404, {})
        server.requests.append(request)
        server.keys.add(self.headers["Authorization"])
        self.send(*(server.replies.pop(0) if server.replies else server.answer(request)))

    def send(self, status, body, headers=None):
        self.server.header_values.update(self.headers.values())
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()

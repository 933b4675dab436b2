import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


@pytest.fixture
def replies():
    """Statuses and bodies that the endpoint gives before its usual answer."""
    return []


@pytest.fixture
def endpoint(replies):
    """A chat server that names Ines, and the requests that it has had."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.headers["Authorization"], body))
            message = {"content": '```json\n{"person": ["Ines"]}\n```'}
            usual = {"choices": [{"message": message}], "usage": {"completion_tokens": 7}}
            status, reply = replies.pop(0) if replies else (200, usual)
            self.send_response(status if self.path == "/v1/chat/completions" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()

"""A web server that takes webhooks, and verifies them as a user's program would."""

import base64
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a key for the tests, 32 bytes ..").decode()


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        with suppress(ConnectionError):  # The sender may have given up, or been killed.
            self.end_headers()
            self.wfile.write(body)


@contextmanager
def serving(handle, methods=("POST",)):
    """Call `handle(request)` for each request, and yield the server's address."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (QuietHandler,), {}))
    for method in methods:
        setattr(server.RequestHandlerClass, f"do_{method}", lambda request: handle(request))
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


class Receiver:
    """Answers with each of `statuses` in turn, and then with 200. Waits while `open` is clear."""

    def __init__(self):
        self.url, self.statuses = "", []
        self.ids, self.bodies = [], []
        self.open = threading.Event()
        self.open.set()

    def __call__(self, request):
        self.bodies.append(Webhook(SECRET).verify(request.body(), dict(request.headers)))
        self.ids.append(request.headers["webhook-id"])
        self.open.wait(60)
        status = self.statuses.pop(0) if self.statuses else 200
        request.answer(status, headers={"Location": f"{self.url}/elsewhere"})

    @property
    def types(self):
        return [body["type"] for body in self.bodies]


@contextmanager
def receiving():
    receiver = Receiver()
    with serving(receiver) as receiver.url:
        try:
            yield receiver
        finally:
            receiver.open.set()

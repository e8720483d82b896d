"""An HTTP receiver on loopback that records requests and misbehaves on demand."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from types import SimpleNamespace

HANG, TRICKLE = "hang", "trickle"


class Receiver(ThreadingHTTPServer):
    """Answers from `script` (a status, a status with headers, HANG or TRICKLE), then with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}"
        self.script = deque()
        self.requests = []
        self.reply = b"ok"
        self.closing = threading.Event()

    def accepted(self):
        return [json.loads(request.body) for request in self.requests if request.answer == 200]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.script.popleft() if self.server.script else 200
        self.server.requests.append(
            SimpleNamespace(
                path=self.path, headers=self.headers, body=body, answer=answer, time=monotonic()
            )
        )
        if answer == HANG:
            self.server.closing.wait()
        elif answer == TRICKLE:
            self.trickle()
        else:
            status, headers = answer if isinstance(answer, tuple) else (answer, {})
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(self.server.reply)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(self.server.reply)

    do_GET = do_PUT = do_POST

    def trickle(self):
        try:
            while not self.server.closing.wait(0.02):
                self.wfile.write(b"H")
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass

"""The read-only HTTP server of `--listen`: `/metrics`, `/healthz` and any pages it is given."""

import ipaddress
import logging
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from streamnovelty.connectors.web.metrics import StatsCollector
from streamnovelty.errors import SettingsError
from streamnovelty.monitor.stats import Stats

log = logging.getLogger(__name__)
STALLED_AFTER = 120.0
MAX_CLIENTS = 64
CLIENT_TIMEOUT = 10.0
_HOST = r"\[[0-9A-Fa-f:.]+\]|[\w.-]*"


@dataclass(frozen=True, slots=True)
class Response:
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


Route = Callable[[Mapping[str, str]], Response]
"""Answers a GET, given its query. It runs on the client's thread, beside the stream."""


class WebServer:
    """Serves from construction until `close()`. `listen` is `[HOST:]PORT`; port 0 is any."""

    def __init__(
        self, listen: str | int, stats: Stats, routes: Mapping[str, Route] | None = None
    ) -> None:
        parts = re.fullmatch(rf"(?:({_HOST}):)?([0-9]{{1,5}})", str(listen))
        if not parts or int(parts[2]) > 65535:
            raise SettingsError("listen takes PORT or HOST:PORT, with a port up to 65535")
        host, port = parts[1] or "127.0.0.1", int(parts[2])
        self._given_host = (parts[1] or "").strip("[]").lower()
        self._stats, self._pages = stats, dict(routes or {})
        self._probes: dict[str, Route] = {"/metrics": self._metrics, "/healthz": self._health}
        self._registry = CollectorRegistry()
        self._registry.register(StatsCollector(stats))
        ProcessCollector(registry=self._registry)
        try:
            self._listener = _Listener(host, port, self._respond)
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or "that is no host name"
            raise SettingsError(f"cannot listen on {host}:{port}: {reason}") from error
        self._bound, self.port = self._listener.socket.getsockname()[:2]
        self.url = f"http://{host}:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown()
        self._listener.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _respond(self, target: str, host: str) -> Response:
        path, _, query = target.partition("?")
        # Whoever names an address to listen on may have it scraped under any DNS name.
        open_to_all = self._given_host and path in self._probes
        if not open_to_all and not is_own_host(host, self._given_host, self._bound):
            return Response(b"Unknown host: use this server's IP address.\n", status=403)
        if route := self._probes.get(path) or self._pages.get(path):
            return route(dict(parse_qsl(query)))
        return Response(b"Not found: try /metrics or /healthz.\n", status=404)

    def _metrics(self, _: Mapping[str, str]) -> Response:
        return Response(generate_latest(self._registry), "text/plain; version=0.0.4; charset=utf-8")

    def _health(self, _: Mapping[str, str]) -> Response:
        silence = time.monotonic() - self._stats.heartbeat
        problem = f"stalled for {silence:.0f} s" if silence > STALLED_AFTER else self._stats.problem
        return Response(f"{problem}\n".encode(), status=503) if problem else Response(b"ok\n")


def is_own_host(header: str, given_host: str, bound_address: str) -> bool:
    """Whether a Host header is ours, and not a name that another site has pointed at us."""
    if not (parts := re.fullmatch(rf"({_HOST})(?::[0-9]+)?", header)) or not parts[1]:
        return False
    name, public = parts[1].strip("[]").lower(), not ipaddress.ip_address(bound_address).is_loopback
    try:
        return ipaddress.ip_address(name).is_loopback or public
    except ValueError:
        return name in ("localhost", given_host) or (
            public and name == socket.gethostname().lower()
        )


class _Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = MAX_CLIENTS
    allow_reuse_address = os.name == "posix"  # On Windows it would let two servers share a port.

    def __init__(self, host: str, port: int, respond: Callable[[str, str], Response]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.respond = respond
        self._clients: dict[socket.socket, None] = {}
        super().__init__((host.strip("[]").encode("idna").decode(), port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        # Hanging up on the oldest bounds the threads, and idle clients cannot lock out a probe.
        for oldest in list(self._clients)[: 1 - MAX_CLIENTS]:
            try:
                oldest.shutdown(socket.SHUT_RDWR)
            except OSError:
                continue
        self._clients[request] = None
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._clients.pop(request, None)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            log.exception("a request to the web server failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = CLIENT_TIMEOUT

    def do_GET(self) -> None:
        response = self.server.respond(self.path, self.headers.get("Host", "localhost"))
        self.send_response(response.status)
        headers = {
            "Content-Type": response.content_type,
            "Content-Length": str(len(response.body)),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            **response.headers,
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(response.body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "streamnovelty"

    def log_message(self, format: str, *args: Any) -> None:
        """A line per scrape would bury the messages that matter."""

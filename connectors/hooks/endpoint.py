"""One HTTP address of a receiver. Its errors never quote the URL, which may hold a secret."""

import base64
import string
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from urllib.error import URLError
from urllib.parse import SplitResult, quote, unquote_to_bytes
from urllib.request import HTTPErrorProcessor, Request, build_opener

from streamnovelty.errors import SettingsError
from streamnovelty.monitor.courier import Gone
from streamnovelty.monitor.ports import Refused, RetryLater

TIMEOUT = 10.0
MAX_ANSWER = 1 << 22
# These blame the alert itself. A 401 or 404 blames the set-up, which someone may yet mend.
FINAL_STATUSES = frozenset({400, 413, 415, 422})


class _AnyStatus(HTTPErrorProcessor):
    """Takes the place of the handler that would follow redirects and raise on other statuses."""

    def http_response(self, request: Request, response: HTTPResponse) -> HTTPResponse:
        return response

    https_response = http_response


class Endpoint:
    def __init__(self, url: SplitResult) -> None:
        try:
            if not (url.hostname or "").encode("idna") or url.port == 0 or " " in url.netloc:
                raise ValueError
        except ValueError:
            raise SettingsError("its host or port is not valid") from None
        self._headers = {"User-Agent": "streamnovelty", "Content-Type": "application/json"}
        if url.username is not None:
            login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        path, query = (quote(part, string.punctuation) for part in (url.path, url.query))
        self._url = SplitResult(url.scheme, url.netloc.rpartition("@")[2], path, query, "").geturl()
        self._opener = build_opener(_AnyStatus)

    def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        self._exchange(Request(self._url, body, {**self._headers, **(headers or {})}), 0)

    def get(self) -> bytes:
        return self._exchange(Request(self._url, headers=self._headers), MAX_ANSWER)

    def _exchange(self, request: Request, read: int) -> bytes:
        try:
            with self._opener.open(request, timeout=TIMEOUT) as response:
                if 200 <= response.status < 300:
                    return bytes(response.read(read))
                raise failure(response.status, _seconds(response.headers.get("Retry-After", "")))
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, TimeoutError):
                raise RetryLater(f"no answer within {TIMEOUT:g} s") from None
            raise RetryLater(getattr(cause, "strerror", None) or type(cause).__name__) from None


def failure(status: int, retry_after: float | None = None) -> Refused | RetryLater:
    if status == 410:
        return Gone("HTTP 410")
    if status in FINAL_STATUSES:
        return Refused(f"HTTP {status}")
    remark = ", and redirects are not followed" if 300 <= status < 400 else ""
    return RetryLater(f"HTTP {status}{remark}", retry_after)


def _seconds(retry_after: str) -> float | None:
    """The header is a number of seconds or a date."""
    try:
        if retry_after[:1].isdigit():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None

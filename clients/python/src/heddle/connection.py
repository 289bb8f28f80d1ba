"""HTTP calls to a gateway or to a node's proxy, repeated through an outage."""

import json
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, TypeVar
from urllib.parse import quote, urlencode

import urllib3

from .errors import HeddleError

T = TypeVar("T")

# Longer than any poll, and than a server waits for the committer.
SILENCE_SECONDS = 45
LONGEST_BACK_OFF_SECONDS = 2
KEPT_CONNECTIONS = 256


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: Callable[[], str] | None
    """Asked before each call, so that a session can be renewed. None for the routes that need no token."""
    ca: str | None = None
    """A PEM file to trust instead of the system's certificates."""

    def __post_init__(self) -> None:
        if not re.match(r"https?://[^\s/]+\S*$", self.url, re.IGNORECASE):
            raise HeddleError("INVALID", f"{self.url!r} is not an address such as http://127.0.0.1:7400")


def application_path(application: str) -> str:
    return f"/v1/applications/{quote(application, safe='')}"


class Connection:
    """Safe to share between threads. `locate` is asked again after each failure, since a server can move."""

    def __init__(self, locate: Callable[[], Endpoint], patience: float) -> None:
        self.endpoint = locate()
        self.locate = locate
        self.patience = patience
        self._pools = urllib3.PoolManager(maxsize=KEPT_CONNECTIONS, retries=False)
        self._was_reached = False

    def close(self) -> None:
        self._pools.clear()

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The JSON of a success, or of a committer's answer whatever its status. The call must be safe to repeat."""
        return self.retrying(lambda: self.call_once(method, path, **options))

    def call_once(self, method: str, path: str, **options: Any) -> Any:
        with self._exchange(method, path, **options) as response:
            return self._json_of(response)

    def items(self, path: str, query: Mapping[str, object]) -> Iterator[Any]:
        cursor = None
        while True:
            page = self.call("GET", path, query={**query, "cursor": cursor})
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return

    def download(self, path: str, target: IO[bytes], query: Mapping[str, object] | None = None) -> None:
        """Replaces what `target` holds, and leaves it at its start."""

        def attempt() -> None:
            target.seek(0)
            target.truncate()
            with self._exchange("GET", path, query=query) as response:
                if response.status != 200:
                    self._json_of(response)
                for chunk in response.stream(2**16):
                    target.write(chunk)

        self.retrying(attempt)
        target.seek(0)

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Tries for `patience` seconds while the cluster is away, but fails at once if it was never reached."""
        deadline = time.monotonic() + self.patience
        delay = 0.1
        tried: set[str] = set()
        while True:
            tried.add(self.endpoint.url)
            try:
                return attempt()
            except HeddleError as error:
                if not error.is_outage or time.monotonic() >= deadline:
                    raise
                self._relocate()
                if not self._was_reached and self.endpoint.url in tried:
                    raise
            time.sleep(delay * random.uniform(0.5, 1))
            delay = min(2 * delay, LONGEST_BACK_OFF_SECONDS)

    def _relocate(self) -> None:
        try:
            self.endpoint = self.locate()
        except HeddleError:
            return  # A `heddle dev` that restarts has no address for a moment.

    @contextmanager
    def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | bytes | IO[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        endpoint = self.endpoint
        headers = dict(headers or {})
        if endpoint.token:
            headers["authorization"] = _bearer(endpoint.token())
        if isinstance(body, Mapping):
            headers["content-type"] = "application/json"
            body = json.dumps(body).encode()
        given = {name: _query_text(value) for name, value in (query or {}).items() if value is not None}
        try:
            url = urllib3.util.parse_url(f"{endpoint.url}{path}?{urlencode(given)}".removesuffix("?"))
            pool = self._pools.connection_from_url(url.url, {"ca_certs": endpoint.ca})
            response = pool.urlopen(
                method, url.request_uri, body, headers, redirect=False, timeout=SILENCE_SECONDS, preload_content=False
            )
            self._was_reached = True
            try:
                yield response
            except BaseException:
                response.close()
                raise
            finally:
                response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            reason = "TLS" if isinstance(error, urllib3.exceptions.SSLError) else "UNREACHABLE"
            # A call that got past connecting may have taken effect, so its caller must learn the answer.
            self._was_reached |= not isinstance(error, urllib3.exceptions.ConnectTimeoutError)
            raise HeddleError(reason, f"cannot reach {endpoint.url}: {error.__cause__ or error}") from error

    def _json_of(self, response: urllib3.BaseHTTPResponse) -> Any:
        content = response.read()
        value = json.loads(content) if content and "json" in response.headers.get("content-type", "") else None
        if isinstance(value, dict):
            if response.status < 300 or "type" in value:
                return value
            if "reason" in value:
                raise HeddleError(value["reason"], value["message"])
        # A load balancer in front of a gateway that is away answers in its own words.
        reason = "UNAVAILABLE" if 502 <= response.status <= 504 else "NOT_HEDDLE"
        raise HeddleError(reason, f"{self.endpoint.url} answered with status {response.status}, and not as Heddle does")


def _bearer(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise HeddleError("INVALID", "the token is empty, or is not one word")
    return f"Bearer {token.strip()}"


def _query_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)

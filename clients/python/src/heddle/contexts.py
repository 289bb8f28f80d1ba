"""The clusters that `heddle context` and `heddle login` have saved, and the renewal of their sessions."""

import json
import os
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .connection import Connection, Endpoint
from .errors import HeddleError
from .folder_lock import locked

DEV = "dev"


@dataclass(frozen=True)
class Context:
    name: str
    url: str
    ca: str | None
    credentials: dict[str, Any] | None = field(repr=False)


def current_name() -> str:
    path = _config_folder() / "current-context"
    return path.read_text().strip() if path.exists() else DEV


def read_context(name: str) -> Context:
    if name not in (names := _names()):
        raise HeddleError("NO_CLUSTER", f"there is no context {name}; there are {', '.join([DEV, *names])}")
    try:
        saved = json.loads(_file_of(name).read_bytes())
        return Context(name, saved["url"], saved["ca"], saved["credentials"])
    except (ValueError, KeyError, TypeError):
        cure = f'Run "heddle context remove {name}", and add it again.'
        raise HeddleError("NO_CLUSTER", f"{_file_of(name)} is damaged. {cure}") from None


def context_at(url: str) -> Context | None:
    """The current one, if several have that address."""
    matches = [context for context in map(read_context, _names()) if context.url == url]
    return min(matches, key=lambda context: context.name != current_name(), default=None)


class Session:
    """Gives a context's token, and renews it first when that is due."""

    def __init__(self, context: Context, ca: str | None) -> None:
        self._name = context.name
        self._server = Endpoint(context.url, None, ca)
        self._credentials = _credentials_in(context)
        self._lock = threading.Lock()

    def token(self) -> str:
        with self._lock:
            if _is_due(self._credentials):
                self._renew()
            return str(self._credentials["token"])

    def _renew(self) -> None:
        # One program renews at a time, because a provider may take the second use of a refresh token for its theft.
        path = _file_of(self._name)
        with locked(path.parent):
            context = read_context(self._name)
            if context.url != self._server.url:
                raise HeddleError("UNAUTHENTICATED", f"the context {self._name} now names another cluster")
            self._credentials = _credentials_in(context)
            if _is_due(self._credentials):
                self._credentials = self._renewed(self._credentials)
                _replace_file(path, {**json.loads(path.read_bytes()), "credentials": self._credentials})

    def _renewed(self, credentials: dict[str, Any]) -> dict[str, Any]:
        renewal = credentials["renewal"]
        connection = Connection(lambda: self._server, patience=0)
        try:
            session = connection.call_once("POST", "/v1/sign-in/renew", body={"renewal": renewal["secret"]})
        except HeddleError as error:
            if not error.is_outage:
                raise HeddleError(error.reason, f'your session has ended ({error}); run "heddle login"') from None
            if _now_ms() < renewal["expiresAtMs"]:
                return credentials
            raise
        finally:
            connection.close()
        times = {"dueAtMs": _now_ms() + session["lifetimeMs"] / 2, "expiresAtMs": _now_ms() + session["lifetimeMs"]}
        return {"token": session["token"], "renewal": session["renewal"] and {"secret": session["renewal"], **times}}


def _credentials_in(context: Context) -> dict[str, Any]:
    if context.credentials is None:
        raise HeddleError("UNAUTHENTICATED", f'you are not signed in to {context.name}; run "heddle login"')
    return context.credentials


def _is_due(credentials: dict[str, Any]) -> bool:
    return credentials["renewal"] is not None and _now_ms() >= credentials["renewal"]["dueAtMs"]


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "heddle")


def _file_of(name: str) -> Path:
    return _config_folder() / "contexts" / name / "context.json"


def _names() -> list[str]:
    return sorted(path.parent.name for path in _config_folder().glob("contexts/*/context.json"))


def _replace_file(path: Path, value: object) -> None:
    """Another program may be reading it. The new file is private."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as partial:
        print(json.dumps(value), file=partial, flush=True)
        os.fsync(partial.fileno())
    Path(partial.name).replace(path)

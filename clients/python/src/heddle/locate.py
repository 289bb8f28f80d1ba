"""Which cluster to talk to, and as whom. It follows services/cli/account/locate.ts, with arguments for flags."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from . import contexts
from .connection import Endpoint
from .errors import HeddleError


@dataclass(frozen=True, repr=False)
class ClusterChoice:
    url: str | None = None
    token: str | None = None
    ca: str | None = None
    data: str | None = None
    context: str | None = None


def locator(given: ClusterChoice) -> Callable[[], Endpoint]:
    """Finds the cluster. Later calls follow a `heddle dev` to a new port, but no change of the current context."""
    choice = _with_variables(given)
    ca = str(Path(choice.ca).absolute()) if choice.ca else None
    if context := _selected_context(choice):
        ca = _existing(ca or context.ca)
        endpoint = Endpoint(context.url, _fixed(choice.token) or contexts.Session(context, ca).token, ca)
        return lambda: endpoint
    folder = Path(choice.data or "~/.heddle").expanduser().absolute()
    return lambda: _without_context(choice, folder, _existing(ca))


def _with_variables(given: ClusterChoice) -> ClusterChoice:
    """An argument beats a variable, so `data` or `context` also sets aside the variables that name another cluster."""
    set_aside = ("url", "token", "data") if (given.data or given.context) and not given.url else ()
    return ClusterChoice(
        **{
            name: value or (None if name in set_aside else os.environ.get(f"HEDDLE_{name.upper()}"))
            for name, value in asdict(given).items()
        }
    )


def _selected_context(choice: ClusterChoice) -> contexts.Context | None:
    if choice.data:
        return None
    if choice.url:
        return contexts.context_at(_plain(choice.url))
    name = choice.context or contexts.current_name()
    return None if name == contexts.DEV else contexts.read_context(name)


def _without_context(choice: ClusterChoice, folder: Path, ca: str | None) -> Endpoint:
    if choice.url and choice.token:
        return Endpoint(_plain(choice.url), _fixed(choice.token), ca)
    dev_url = _read_if_there(folder / "url")
    url = _plain(choice.url or dev_url)
    if not url:
        raise HeddleError(
            "NO_CLUSTER",
            f'no cluster runs in {folder}. Start one with "heddle dev", sign in to one with "heddle login URL", '
            "or name one with url= or data=.",
        )
    # The folder's token is not sent to some other address unless the folder was named for that.
    token = choice.token or (_read_if_there(folder / "token") if choice.data or url == dev_url else None)
    if not token:
        raise HeddleError(
            "UNAUTHENTICATED",
            f'a token is needed for {url}: run "heddle login", or set HEDDLE_TOKEN to one from "heddle token issue"',
        )
    return Endpoint(url, _fixed(token), ca)


def _fixed(token: str | None) -> Callable[[], str] | None:
    return (lambda: token) if token else None


def _plain(url: str) -> str:
    return url.strip().rstrip("/")


def _existing(ca: str | None) -> str | None:
    if ca and not Path(ca).is_file():
        raise HeddleError("INVALID", f"{ca}: no such file")
    return ca


def _read_if_there(path: Path) -> str:
    try:
        return path.read_text().strip()
    except FileNotFoundError:
        return ""

"""The master protocol over HTTP, as docs/http.md describes it."""

import itertools
import math
import os
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any, Self

from .client import Client
from .connection import Connection, Endpoint, application_path
from .errors import ClosedError, FencedError, HeddleError

Record = dict[str, Any]
"""A record of requests.avsc or replies.avsc. A member of a union names itself in "type"."""

POLL_MS = 5_000
REGISTER_SECONDS = 60
RESEND_SECONDS = 3


class Master:
    """One attempt of an application. It registers at once, and a thread keeps it alive. Threads may share one.

    Registering the same `application` again takes it over, and fences the attempt before. In a container the default
    is the job that started it, through the node's proxy. The application ends after `timeout` seconds without a master.

    A call returns once it is in the log, and raises `HeddleError` if it is refused. Leaving a `with` block finishes
    the application, as failed if an exception leaves it.
    """

    def __init__(
        self,
        application: str | None = None,
        *,
        name: str = "",
        queue: str = "default",
        priority: int = 0,
        tags: Sequence[str] = (),
        timeout: float = 600,
        client: Client | None = None,
    ) -> None:
        self.application = application or os.environ.get("HEDDLE_APPLICATION") or f"master-{uuid.uuid4()}"
        self._path = application_path(self.application)
        self._connection = Connection(_locator(client), patience=REGISTER_SECONDS)
        self._changed = threading.Condition()
        self._end: HeddleError | None = None
        register = {
            "nonce": uuid.uuid4().hex,
            "sentAtMs": time.time_ns() // 1_000_000,
            "settings": {"name": name, "queue": queue, "priority": priority, "tags": list(tags)},
            "timeoutMs": round(timeout * 1000),
        }
        registered = self._answer_to("register", register)
        _raise_refusal(registered)
        self._connection.patience = math.inf

        self.attempt: int = registered["attempt"]
        """1 for the master that opened the application."""
        self.inherited_requests: list[Record] = registered["requests"]
        """What earlier attempts had asked for and not been granted when this one registered."""
        self._containers: dict[int, Record] = {}
        for held in registered["containers"]:
            started = held.pop("phase") == "RUNNING"
            self._containers[held["id"]] = {**held, "started": started}
        # The containers came with the registration, and already reflect the notices up to this number.
        self._as_of: int = registered["asOf"]
        # The notices up to `_position` have come, and the program has moved on from those up to `_received`.
        self._position: int = registered["acknowledged"]
        self._received = self._position
        self._unread: deque[Record] = deque()
        self._calling = threading.Lock()
        self._sequence: int = registered["nextSequence"]
        # An Allocate whose caller was interrupted. It may have used its number, so it is settled before the next.
        self._unanswered: Record | None = None
        self._polled_answers: dict[int, Record] = {}
        threading.Thread(target=self._poll, name=f"heddle-{self.application}", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._end is None:
            self.finish(succeeded=error is None, message="" if error is None else type(error).__name__)

    @property
    def containers(self) -> dict[int, Record]:
        """What the application holds now, by id, including what earlier attempts were granted."""
        with self._changed:
            return dict(self._containers)

    def notices(self, timeout: float | None = None) -> Iterator[Record]:
        """What happens to the application, in order and once each. After a `break`, a new loop carries on.

        A notice is acknowledged when the loop moves on from it, and a later attempt gets the others again. The loop
        ends with the application or with `detach`. It raises `FencedError` if another attempt takes over, and
        `TimeoutError` if nothing happens for `timeout` seconds.
        """
        while True:
            with self._changed:
                self._received = self._position - len(self._unread)
                if not self._changed.wait_for(lambda: self._unread or self._end, timeout):
                    raise TimeoutError(f"nothing has happened to {self.application} for {timeout} s")
                if self._end and self._end.reason not in ("CLOSED", "DETACHED"):
                    raise self._end
                if not self._unread or (self._end and self._end.reason == "DETACHED"):
                    return
                notice = self._unread.popleft()
            yield notice

    def allocate(self, **changes: Sequence[object]) -> None:
        """Several changes in one call, taken whole or refused whole. The names are the fields of `Allocate`."""
        with self._calling:
            if self._unanswered:
                self._settle(self._unanswered)
            call = {**changes, "attempt": self.attempt, "sequence": self._sequence, "received": self._received}
            _raise_refusal(self._settle(call))

    def ask(self, *requests: Mapping[str, Any]) -> None:
        """Each has the fields of `Request`. Those with a default may be left out."""
        self.allocate(requests=requests)

    def adjust(self, request: str, by: int) -> None:
        self.allocate(adjust=[{"request": request, "by": by}])

    def cancel(self, *requests: str) -> None:
        self.allocate(cancel=requests)

    def launch(self, container: int, launch: Mapping[str, Any]) -> None:
        self.allocate(launch=[{"container": container, "launch": launch}])

    def release(self, *containers: int) -> None:
        self.allocate(release=containers)

    def promote(self, *containers: int) -> None:
        self.allocate(promote=containers)

    def demote(self, *containers: int) -> None:
        self.allocate(demote=containers)

    def avoid(self, *nodes: str) -> None:
        self.allocate(avoid=nodes)

    def unavoid(self, *nodes: str) -> None:
        self.allocate(unavoid=nodes)

    def finish(self, *, succeeded: bool = True, message: str = "") -> str:
        """Ends the application and stops its containers. Gives the outcome, since it may have ended otherwise first."""
        try:
            with self._calling:
                answer = self._answer_to(
                    "finish", {"attempt": self.attempt, "succeeded": succeeded, "message": message}
                )
        except ClosedError as closed:
            return closed.outcome
        raise HeddleError(answer["reason"], answer["message"])

    def detach(self) -> None:
        """Stops this master and leaves the application running, for another attempt to take over."""
        self._stop(HeddleError("DETACHED", "this master was detached"))

    def _settle(self, call: Record) -> Record:
        self._unanswered = call
        try:
            answer = self._answer_to("allocate", call)
        except (HeddleError, TypeError) as error:
            if isinstance(error, TypeError) or error.reason in ("INVALID", "TOO_LARGE"):
                self._unanswered = None  # It never reached the bus, so its number is free.
            raise
        self._sequence = answer.get("expectedSequence") or call["sequence"] + 1
        self._unanswered = None
        return answer

    def _answer_to(self, route: str, call: Record) -> Record:
        """Repeats the call until the committer has answered. An answer that ends this master is raised."""
        while True:
            answer = self._call("POST", route, body=call)
            if answer["type"] == "Forwarded":
                answer = self._polled_answer_to(call) or answer
            self._heed(answer)
            self._raise_if_stopped()
            if answer["type"] != "Forwarded":
                return answer

    def _polled_answer_to(self, call: Record) -> Record | None:
        """A proxy that has granted containers itself does not wait for the committer, whose answer comes to a poll."""
        with self._changed:
            self._changed.wait_for(lambda: call["sequence"] in self._polled_answers or self._end, RESEND_SECONDS)
            return self._polled_answers.get(call["sequence"])

    def _call(self, method: str, route: str, **options: Any) -> Record:
        def attempt() -> Any:
            self._raise_if_stopped()
            return self._connection.call_once(method, f"{self._path}/{route}", **options)

        return dict(self._connection.retrying(attempt))

    def _poll(self) -> None:
        try:
            while True:
                query = {"attempt": self.attempt, "after": self._position, "received": self._received}
                result = self._call("GET", "notices", query={**query, "waitMs": POLL_MS})
                with self._changed:
                    if result["after"] <= self._position:
                        for notice in result["notices"][self._position - result["after"] :]:
                            self._take(notice)
                    for answer in result["answers"]:
                        self._heed(answer)
                        if answer.get("sequence") == self._sequence:
                            self._polled_answers = {self._sequence: answer}
                    self._changed.notify_all()
        except Exception as error:
            self._stop(error if isinstance(error, HeddleError) else HeddleError("INTERNAL", repr(error)))
        self._connection.close()

    def _take(self, notice: Record) -> None:
        self._position += 1
        self._unread.append(notice)
        if self._position > self._as_of:
            _apply(notice, self._containers)
        if notice["type"] == "Finished":
            self._stop(ClosedError(notice["outcome"], notice["message"]))

    def _heed(self, answer: Record) -> None:
        if answer["type"] == "Closed":
            self._stop(ClosedError(answer["outcome"], answer["message"]))
        elif answer["type"] == "Refused" and answer["reason"] == "FENCED":
            self._stop(FencedError(answer["message"]))
        elif answer["type"] == "Refused" and answer["reason"] == "UNKNOWN_APPLICATION":
            self._stop(HeddleError(answer["reason"], answer["message"]))

    def _stop(self, error: HeddleError) -> None:
        with self._changed:
            self._end = self._end or error
            self._changed.notify_all()

    def _raise_if_stopped(self) -> None:
        if self._end:
            raise self._end


def _raise_refusal(answer: Record) -> None:
    if answer["type"] == "Refused":
        raise HeddleError(answer["reason"], answer["message"])


def _apply(notice: Record, containers: dict[int, Record]) -> None:
    match notice["type"]:
        case "Granted":
            shared = {key: notice[key] for key in ("request", "role", "opportunistic")}
            for grant in notice["containers"]:
                containers[grant["id"]] = {**grant, **shared, "started": False, "ports": []}
        case "Started" if held := containers.get(notice["container"]):
            containers[held["id"]] = {**held, "started": True, "ports": notice["ports"]}
        case "ExecutionChanged" if held := containers.get(notice["container"]):
            containers[held["id"]] = {**held, "opportunistic": notice["opportunistic"]}
        case "Ended":
            containers.pop(notice["container"], None)
        case "Finished":
            containers.clear()


def _locator(client: Client | None) -> Callable[[], Endpoint]:
    """In a container: the node's proxy, and then any gateways in turn."""
    token = os.environ.get("HEDDLE_MASTER_TOKEN")
    if client or not token:
        return (client or Client())._connection.locate
    urls = re.findall(r"[^\s,]+", f"{os.environ['HEDDLE_MASTER_URL']},{os.environ.get('HEDDLE_URL', '')}")
    return itertools.cycle([Endpoint(url.rstrip("/"), lambda: token) for url in urls]).__next__

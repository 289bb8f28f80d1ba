"""The gateway's answers, with the names that they have in /v1/openapi.json. Answers may hold further fields."""

from typing import Any, Literal, TypedDict

Outcome = Literal["SUCCEEDED", "FAILED", "KILLED"]


class Amounts(TypedDict):
    cpuMilli: int
    memoryMiB: int
    gpuMilli: int


class Port(TypedDict):
    name: str
    port: int


class ApplicationSummary(TypedDict):
    id: str
    name: str
    user: str
    queue: str
    priority: int
    tags: list[str]
    state: Literal["WAITING", "HELD", "RUNNING", "CRASHING", "STOPPING", "FINISHED"]
    outcome: Outcome | None
    exitCode: int | None
    message: str
    openedAtMs: int
    finishedAtMs: int | None
    open: int
    live: int
    used: Amounts


class RequestProgress(TypedDict):
    id: str
    role: str
    count: int
    open: int
    live: int
    retrying: int
    succeeded: int
    failed: int
    rejected: int
    skipped: int
    spec: dict[str, Any]


class Application(ApplicationSummary):
    attempt: int
    requests: list[RequestProgress]
    moreRequests: int
    pruned: bool


class Container(TypedDict):
    id: int
    application: str
    request: str
    role: str
    index: int
    run: int
    node: str
    host: str
    phase: Literal["LEASED", "STARTING", "RUNNING", "STOPPING", "ENDED"]
    launched: bool
    size: Amounts
    gpus: list[int]
    ports: list[Port]
    grantedAtMs: int
    startedAtMs: int | None
    endedAtMs: int | None
    endReason: str | None
    exitCode: int | None
    message: str
    retried: bool

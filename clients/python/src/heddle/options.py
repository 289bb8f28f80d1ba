"""The keys of a job file, as keyword arguments. The gateway checks their values."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from .job import Job

if TYPE_CHECKING:
    from _typeshed import StrPath

Duration = str | timedelta
"""A text has its unit, as in "10m"."""

Upstream = Job | str | Sequence[Job | str]


class ContainerOptions(TypedDict, total=False):
    """Where a job's containers run, and with what."""

    name: str
    queue: str
    priority: int
    app_tags: Sequence[str]
    cpu: float | str
    memory: str
    gpu: float | str
    resources: Mapping[str, int]
    pool: str
    where: str
    constraint: str
    tags: Sequence[str]
    max_per_node: int
    max_per_rack: int
    prefer: Mapping[str, Any]
    algorithm: str
    execution: Literal["guaranteed", "opportunistic"]
    image: str
    mounts: str | Sequence[str]
    env: Mapping[str, object]
    secrets: Mapping[str, str]
    artifacts: Sequence[Mapping[str, str]]
    retries: int | Literal["always"]
    time_limit: Duration
    kill_grace: Duration
    signal: str | Mapping[str, Any]


class JobOptions(ContainerOptions, total=False):
    count: int
    indexes: str | Sequence[int]
    max_running: int
    gang: str
    role: str
    cwd: "StrPath"
    cwd_optional: bool
    upload: "StrPath | Sequence[str]"
    outputs: str | Sequence[str]
    ports: Sequence[str]
    health: Mapping[str, Any]
    after: Upstream
    after_any: Upstream
    begin: str | datetime
    schedule: str
    time_zone: str
    overlap: Literal["skip", "allow"]


_OF_THE_JOB = {"name", "queue", "priority", "after", "after_any", "begin", "schedule", "time_zone", "overlap"}


def job_of(options: Mapping[str, Any], requests: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A job file's content. The options that are not the job's own go into each request."""
    given = {name: value for name, value in options.items() if value is not None}
    job = {_key_of(name): given.pop(name) for name in _OF_THE_JOB & set(given)}
    if "app_tags" in given:
        job["tags"] = given.pop("app_tags")
    shared = {_key_of(name): value for name, value in given.items()}
    return {**job, "requests": [{**shared, **request} for request in requests]}


def as_written(value: object) -> object:
    """How a job file gives a value that JSON has no form for."""
    match value:
        case Job():
            return value.id
        case timedelta():
            return f"{round(value / timedelta(milliseconds=1))}ms"
        case datetime():
            return value.astimezone().isoformat(timespec="seconds")
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return dict(value)
        case range() | set() | frozenset():
            return sorted(value)
    raise TypeError(f"a job cannot hold {value!r}, which is of type {type(value).__name__}")


def _key_of(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)

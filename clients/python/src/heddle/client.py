import json
import os
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, Unpack, cast

from .connection import Connection
from .errors import NeverFitsWarning
from .job import Job
from .job_file import read_job_file
from .locate import ClusterChoice, locator
from .options import JobOptions, as_written, job_of
from .uploads import upload_files, upload_folder
from .views import ApplicationSummary

# A node puts the programs of the environments that these name first.
ENVIRONMENT_VARIABLES = ("CONDA_PREFIX", "VIRTUAL_ENV")


class Client:
    """A cluster, found as the `heddle` command finds it. Threads may share one.

    The arguments are that command's flags, and default to the same HEDDLE_ variables. Once the cluster has been
    reached, a call that finds it away is repeated for `patience` seconds, and takes effect once.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        context: str | None = None,
        data: str | Path | None = None,
        ca: str | Path | None = None,
        patience: float = 600,
    ) -> None:
        choice = ClusterChoice(url, token, str(ca or ""), str(data or ""), context)
        self._connection = Connection(locator(choice), patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drops the idle connections. Jobs run on."""
        self._connection.close()

    @property
    def url(self) -> str:
        return self._connection.endpoint.url

    def submit(
        self, command: str | Sequence[str | Path], *, id: str | None = None, **options: Unpack[JobOptions]
    ) -> Job:
        """Submits one request. A list is the program and its arguments, and a string is for `sh -c`.

        The options are a job file's keys, with `time_limit` for `timeLimit`. `cwd` and `upload` may be relative.
        """
        words = command.split() if isinstance(command, str) else command
        name = Path(words[0]).name[:64] if words else ""
        return self.submit_job(job_of({"name": name, **options}, [{"id": "main", "command": command}]), id=id)

    def submit_job(self, job: Mapping[str, Any], *, id: str | None = None) -> Job:
        """Submits what a job file would hold. Its folders are taken from the current one."""
        uploaded: dict[str, list[str]] = {}

        def with_folders(request: Mapping[str, Any]) -> Mapping[str, Any]:
            request = dict(request)
            if request.get("cwd") is not None:
                request["cwd"] = os.path.abspath(Path(request["cwd"]).expanduser())  # noqa: PTH100 (keeps links)
            if request.get("cwd") is not None and not request.get("image"):
                request["env"] = with_active_environment(request.get("env") or {})
            source = request.get("upload")
            if isinstance(source, str | os.PathLike) and not (folder := str(source)).startswith("sha256:"):
                request["upload"] = uploaded[folder] = uploaded.get(folder) or self.upload(folder)
            return request

        whole = {**job, "requests": [with_folders(request) for request in job.get("requests", [])]}
        return self._send(json.dumps(whole, default=as_written).encode(), id)

    def submit_file(self, path: str | Path, *, id: str | None = None) -> Job:
        """Submits a job file, in YAML or JSON. Its folders are taken from the file's own."""
        return self._send(read_job_file(Path(path), self.upload), id)

    def upload(self, folder: str | Path) -> list[str]:
        """Sends a folder without what its .gitignore and .heddleignore name. The result is a value for `upload`."""
        return upload_folder(self._connection, Path(folder).expanduser())

    def upload_files(self, files: Mapping[str, bytes | Path]) -> list[str]:
        """Sends contents or files, by the names that they will have. The result is a value for `upload`."""
        return [upload_files(self._connection, files)]

    def job(self, id: str) -> Job:
        """An application that was submitted earlier, by any means."""
        return Job(self._connection, id)

    def applications(
        self, *, user: str | None = None, queue: str | None = None, state: str | None = None, search: str | None = None
    ) -> Iterator[ApplicationSummary]:
        """Newest first. `state` is LIVE, a state such as WAITING, or an outcome such as FAILED."""
        query = {"user": user, "queue": queue, "state": state, "search": search}
        return self._connection.items("/v1/applications", query)

    def get(self, path: str, **query: object) -> dict[str, Any]:
        """The answer of any other route that reads, such as /v1/cluster or /v1/queues."""
        return cast(dict[str, Any], self._connection.call("GET", path, query=query))

    def _send(self, job_file: bytes, id: str | None) -> Job:
        headers = {"content-type": "application/yaml", "idempotency-key": uuid.uuid4().hex}
        answer = self._connection.call("POST", "/v1/jobs", query={"id": id}, body=job_file, headers=headers)
        for unfit in answer["neverFits"]:
            message = f"{answer['application']} waits for a node that can hold {unfit['request']}: {unfit['message']}"
            warnings.warn(message, NeverFitsWarning, stacklevel=3)
        return self.job(answer["application"])


def with_active_environment(env: Mapping[str, object]) -> Mapping[str, object]:
    """As in `heddle run`, a PATH or an environment of the user's own decides by itself."""
    if any(name in env for name in ("PATH", *ENVIRONMENT_VARIABLES)):
        return env
    return {**{name: os.environ[name] for name in ENVIRONMENT_VARIABLES if os.environ.get(name)}, **env}

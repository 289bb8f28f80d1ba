import io
import math
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal, Self, cast
from urllib.parse import quote

from .connection import Connection, application_path
from .errors import HeddleError, JobFailedError
from .outputs import move_into, unpack
from .views import Application, Container, Outcome

POLL_SECONDS = 20
# Of the standard error that a failure quotes.
QUOTED_BYTES = 4_000


class Job:
    """An application on the cluster. It holds only the id, so each method gives the present state."""

    def __init__(self, connection: Connection, id: str) -> None:
        self.id = id
        self._connection = connection
        self._path = application_path(id)

    def __repr__(self) -> str:
        return f"Job({self.id!r})"

    def status(self) -> Application:
        return cast(Application, self._connection.call("GET", self._path))

    @property
    def outcome(self) -> Outcome | None:
        """None until the job stops."""
        return self.status()["outcome"]

    def why(self) -> str:
        """What it waits for, in words."""
        why = self._connection.call("GET", f"{self._path}/why")
        return "\n".join([why["summary"], *(reason["message"] for reason in why["reasons"])])

    def wait(self, timeout: float | None = None) -> Self:
        """Returns when the job has ended in any way. After `timeout` seconds it raises, and the job runs on."""
        for _ in self.changes(timeout):
            pass
        return self

    def check(self) -> Self:
        """Waits, and raises `JobFailedError` unless the job has succeeded."""
        status = self.wait().status()
        if status["outcome"] == "SUCCEEDED":
            return self
        failed = self._containers(lastRun=True, failed=True)
        cause = self.describe_end(first) if (first := next(failed, None)) else status["message"]
        raise JobFailedError(self.id, f"{self.id} ended as {status['outcome']}{cause and f': {cause}'}")

    def changes(self, timeout: float | None = None) -> Iterator[Container]:
        """Each container as it changes, until the job has ended. Changes that come close together are given as one."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        cursor = 0
        while True:
            wait_ms = math.ceil(1000 * min(POLL_SECONDS, max(0, deadline - time.monotonic())))
            page = self._connection.call("GET", f"{self._path}/changes", query={"cursor": cursor, "waitMs": wait_ms})
            yield from page["containers"]
            cursor = page["cursor"]
            if page["more"]:
                continue
            if page["application"]["state"] == "FINISHED":
                return
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{self.id} has not ended within {timeout} s")

    def kill(self) -> Self:
        """Starts to stop its containers. Nothing happens to a job that has ended."""
        self._connection.call("POST", f"{self._path}/kill")
        return self

    def containers(self, *, request: str | None = None, index: int | None = None) -> list[Container]:
        """The latest run of each index, in the order of the requests and then of the indexes."""
        places = {each["id"]: place for place, each in enumerate(self.status()["requests"])}
        found = self._containers(lastRun=True, request=request, index=index)
        return sorted(found, key=lambda each: (places.get(each["request"], math.inf), each["request"], each["index"]))

    def logs(
        self, *, request: str | None = None, index: int | None = None, stream: Literal["stdout", "stderr"] = "stdout"
    ) -> str:
        """What `containers` have written so far, one after another. Each starts on a new line."""
        started = (each for each in self.containers(request=request, index=index) if each["startedAtMs"] is not None)
        texts = [text for each in started if (text := self._log(each, stream=stream))]
        return "".join([text if text.endswith("\n") else f"{text}\n" for text in texts[:-1]] + texts[-1:])

    def describe_end(self, container: Container) -> str:
        """How a container ended, with the end of its standard error."""
        status = "" if container["exitCode"] is None else f" with status {container['exitCode']}"
        message = container["message"] and f" ({container['message']})"
        try:
            error_output = self._log(container, stream="stderr", tailBytes=QUOTED_BYTES)
        except HeddleError as error:
            error_output = f"Its output cannot be read: {error}"
        name = f"{container['request']}[{container['index']}] on {container['node']}"
        text = f"{name} ended as {container['endReason']}{status}{message}\n{error_output}".rstrip()
        # It will be shown on a terminal, which must not obey what the container wrote.
        return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)

    def fetch(
        self, folder: str | Path = ".", *, request: str | None = None, index: int | None = None, force: bool = False
    ) -> list[Path]:
        """Copies the `outputs` of the containers that have ended into a folder, and gives their paths.

        Several containers get INDEX/ or REQUEST/INDEX/ in it. Without `force`, a file that differs from one that is
        there raises `FileExistsError`, and nothing is written.
        """
        status = self.status()
        specs = {each["id"]: each["spec"] for each in status["requests"]}
        has_several_requests = request is None and len(specs) + status["moreRequests"] > 1
        target = Path(folder)
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".heddle-fetch-", dir=target) as staging:
            for container in self._containers(lastRun=True, request=request, index=index):
                spec = specs.get(container["request"])
                has_run = container["phase"] == "ENDED" and container["startedAtMs"] is not None
                if not has_run or (spec and spec["launch"] and not spec["launch"]["outputs"]):
                    continue
                place = Path(staging)
                if has_several_requests:
                    place /= re.sub(r"^\.", "%2E", quote(container["request"], safe=""))
                if index is None and not (spec and spec["count"] == 1 and container["index"] == 0):
                    place /= str(container["index"])
                with self.open_outputs(container) as archive:
                    unpack(archive, place)
            return move_into(Path(staging), target, overwrite=force)

    def open_outputs(self, container: Container) -> IO[bytes]:
        """One container's outputs, as a tar archive in a temporary file."""
        archive = tempfile.SpooledTemporaryFile(max_size=2**20)  # noqa: SIM115 (the caller closes it)
        self._connection.download(f"{self._path}/containers/{container['id']}/outputs", archive)
        return archive

    def remove_files(self) -> None:
        """Removes the outputs, kept logs and upload of a job that has ended from the cluster."""
        self._connection.call("DELETE", f"{self._path}/files")

    def _containers(self, **query: object) -> Iterator[Container]:
        return self._connection.items(f"{self._path}/containers", query)

    def _log(self, container: Container, **query: object) -> str:
        content = io.BytesIO()
        self._connection.download(f"{self._path}/containers/{container['id']}/log", content, query)
        return content.getvalue().decode(errors="replace")

import concurrent.futures
import contextlib
import math
import pickle
import tarfile
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any, ParamSpec, TypeVar, Unpack

import cloudpickle

from . import run_calls
from .client import Client
from .errors import HeddleError, JobFailedError
from .interpreter import VERSION, own_module_files, python_command
from .job import Job
from .options import ContainerOptions, job_of
from .views import Container

P = ParamSpec("P")
T = TypeVar("T")
Call = tuple[tuple[Any, ...], dict[str, Any]]

JOBS_AT_ONCE = 256
# Without a chunksize, a map has so many containers for each worker or core, so that slow chunks even out.
CONTAINERS_PER_WORKER = 4
# A map of up to so many calls gives each its own container, however small the cluster.
FEWEST_CONTAINERS = 64
# Each container unpacks the arguments of its whole request, so larger ones are divided among several requests.
REQUEST_BYTES = 4 * 2**20
MOST_REQUESTS = 256


class RemoteTraceback(Exception):
    """The `__cause__` of an exception that a call raised in its container."""


@dataclass(frozen=True)
class _Result:
    value: Any = None
    error: BaseException | None = None

    def get(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Executor(concurrent.futures.Executor):
    """Runs functions in containers. Functions, arguments and results travel through the gateway.

    Each `submit` and each `map` is a job, with the given options. `max_workers` bounds the jobs at once, and the
    containers of each. `upload` is a folder that the calls run in a copy of, and `python` is the nodes' interpreter.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        client: Client | None = None,
        upload: str | Path | None = None,
        python: str | None = None,
        **options: Unpack[ContainerOptions],
    ) -> None:
        for name in options.keys() - ContainerOptions.__optional_keys__:
            raise TypeError(f"Executor() has no option {name!r}")
        jobs_at_once = JOBS_AT_ONCE if max_workers is None else max_workers
        self._threads = concurrent.futures.ThreadPoolExecutor(jobs_at_once, "heddle-executor")
        self._client = client or Client()
        self._max_workers = max_workers
        self._options = options
        self._command = [*python_command(python), f"{run_calls.FOLDER}/run_calls.py", VERSION]
        self._folder_archives = [] if upload is None else self._client.upload(upload)
        self._unfinished: set[_Batch] = set()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        """Waits for the calls. Ctrl-C, in the block or during that wait, kills their jobs instead."""
        try:
            if not isinstance(error, KeyboardInterrupt):
                self.shutdown()
        finally:
            self.kill()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        batch = _Batch(fn, [[(args, kwargs)]])

        def call() -> Any:
            self._run(batch)
            return batch.chunks[0].result()[0].get()

        return self._start(batch, call)

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int | None = None,
    ) -> Iterator[T]:
        """Each container makes `chunksize` calls. By default a few containers for each core share the calls.

        With a `time_limit`, which is a container's, the default is 1. The job is killed if the results are not read to
        their end, as after an exception.
        """
        if chunksize is not None and chunksize < 1:
            raise ValueError("chunksize must be at least 1")
        deadline = None if timeout is None else time.monotonic() + timeout
        calls: list[Call] = [(args, {}) for args in zip(*iterables, strict=False)]
        if not calls:
            return iter([])
        size = chunksize or self._chunk_size(len(calls))
        batch = _Batch(fn, [calls[start : start + size] for start in range(0, len(calls), size)])
        self._start(batch, lambda: self._run(batch))
        return batch.values(deadline)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` cancels the calls whose job has not been submitted yet."""
        self._threads.shutdown(wait, cancel_futures=cancel_futures)

    def kill(self) -> None:
        """Shuts down, and kills the jobs that have not ended."""
        self.shutdown(wait=False, cancel_futures=True)
        for batch in self._unfinished.copy():
            batch.kill()

    def _chunk_size(self, calls: int) -> int:
        if calls <= FEWEST_CONTAINERS or self._options.get("time_limit"):
            return 1
        workers = self._max_workers or self._client.get("/v1/cluster")["capacity"]["cpuMilli"] // 1000
        return math.ceil(calls / max(FEWEST_CONTAINERS, CONTAINERS_PER_WORKER * workers))

    def _start(self, batch: "_Batch", work: Callable[[], T]) -> Future[T]:
        def on_done(future: Future[T]) -> None:
            self._unfinished.discard(batch)
            batch.fail_rest(lambda: CancelledError() if future.cancelled() else future.exception())

        future = self._threads.submit(work)
        self._unfinished.add(batch)
        future.add_done_callback(on_done)
        return future

    def _run(self, batch: "_Batch") -> None:
        modules = own_module_files() | {
            f"cloudpickle/{path.name}": path for path in Path(cloudpickle.__file__).parent.glob("*.py")
        }
        program = {f"{run_calls.MODULES}/{name}": path.read_bytes() for name, path in sorted(modules.items())}
        program[f"{run_calls.FOLDER}/run_calls.py"] = Path(run_calls.__file__).read_bytes()
        archives = [*self._folder_archives, *self._client.upload_files(program)]
        archives += self._client.upload_files({run_calls.FUNCTION: batch.function})
        requests: list[dict[str, Any]] = []
        for id, chunks in batch.requests.items():
            calls = {f"{run_calls.CALLS}/{index}": batch.arguments.pop(chunk) for index, chunk in enumerate(chunks)}
            request = {"id": id, "count": len(chunks), "upload": archives + self._client.upload_files(calls)}
            if self._max_workers and len(batch.chunks) > self._max_workers:
                request |= {"maxRunning": self._max_workers, "afterAny": [each["id"] for each in requests[-1:]]}
            requests.append(request)
        options = {"name": batch.name, **self._options, "command": self._command, "outputs": [run_calls.RESULTS]}
        batch.run(lambda: self._client.submit_job(job_of(options, requests)))


class _Batch:
    """The calls of one job, in chunks of which each is for one container."""

    def __init__(self, function: Callable[..., Any], chunks: Sequence[Sequence[Call]]) -> None:
        self.name: str = getattr(function, "__name__", type(function).__name__)[:64]
        # They are pickled at once, so that the caller can go on to change them.
        self.function: bytes = cloudpickle.dumps(function)
        self.arguments: dict[int, bytes] = dict(enumerate(map(cloudpickle.dumps, chunks)))
        self.requests = _requests_of([len(content) for content in self.arguments.values()])
        self.chunks: list[Future[list[_Result]]] = [Future() for _ in chunks]
        self._lengths = [len(chunk) for chunk in chunks]
        self._lock = threading.Lock()
        self._job: Job | None = None
        self._is_killed = False

    def run(self, submit: Callable[[], Job]) -> None:
        with self._lock:
            if self._is_killed:
                raise CancelledError()
            job = self._job = submit()
        try:
            for container in job.changes():
                if container["phase"] == "ENDED" and not container["retried"] and not self._is_killed:
                    chunk = self.requests[container["request"]][container["index"]]
                    if not self.chunks[chunk].done():
                        self.chunks[chunk].set_result(_results_of(job, container, self._lengths[chunk]))
        except BaseException:
            self.kill()
            raise
        if not all(chunk.done() for chunk in self.chunks):
            status = job.status()
            cause = status["message"] and f": {status['message']}"
            raise JobFailedError(job.id, f"{job.id} ended as {status['outcome']} before the call did{cause}")

    def values(self, deadline: float | None) -> Generator[Any, None, None]:
        try:
            for chunk in self.chunks:
                results = chunk.result(None if deadline is None else deadline - time.monotonic())
                results.reverse()
                while results:
                    yield results.pop().get()
        finally:
            self.kill()

    def kill(self) -> None:
        with self._lock:
            self._is_killed = True
        if self._job and not all(chunk.done() for chunk in self.chunks):
            # A failure to kill must not hide why the job was given up.
            with contextlib.suppress(HeddleError):
                self._job.kill()

    def fail_rest(self, error: Callable[[], BaseException | None]) -> None:
        for chunk in self.chunks:
            if not chunk.done():
                chunk.set_exception(error())


def _requests_of(sizes: Sequence[int]) -> dict[str, range]:
    """The chunks of each request, by its id."""
    most_bytes = max(REQUEST_BYTES, sum(sizes) / MOST_REQUESTS)
    starts, request_bytes = [0], 0
    for chunk, size in enumerate(sizes):
        if request_bytes >= most_bytes:
            starts.append(chunk)
            request_bytes = 0
        request_bytes += size
    spans = map(range, starts, [*starts[1:], len(sizes)])
    return {f"calls-{place}" if len(starts) > 1 else "calls": span for place, span in enumerate(spans)}


def _results_of(job: Job, container: Container, calls: int) -> list[_Result]:
    """A call that left no record fails with how its container ended."""
    results: list[_Result] = []
    problem = ""
    try:
        with job.open_outputs(container) as archive, tarfile.open(fileobj=archive, mode="r:") as tar:
            records = tar.extractfile(run_calls.RESULTS)
            while records and len(results) < calls:
                results.append(_result_of(*pickle.load(records)))
    except HeddleError as error:
        if error.reason != "NOT_FOUND":
            raise
        problem = f"\n{error}" if container["endReason"] == "COMPLETED" else ""
    except (KeyError, EOFError, pickle.UnpicklingError, tarfile.ReadError):
        problem = ""  # It ended before it had written them all.
    if len(results) == calls:
        return results
    failure = JobFailedError(job.id, f"a call of {job.id} has no result: {job.describe_end(container)}{problem}")
    return results + [_Result(error=failure)] * (calls - len(results))


def _result_of(traceback: str | None, content: bytes) -> _Result:
    try:
        value = pickle.loads(content)
    except Exception as error:
        # As when its class is of a package that only the node has.
        value, traceback = error, traceback or "The call returned a value that cannot be unpickled here."
    if traceback is None:
        return _Result(value)
    value.__cause__ = RemoteTraceback(f"\n{traceback.rstrip()}")
    return _Result(error=value)

"""A Dask cluster whose scheduler runs in this process, and whose workers are Heddle jobs."""

import asyncio
import logging
import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from distributed import Scheduler, Security, SpecCluster
from distributed.core import Status
from distributed.deploy.cluster import Cluster
from distributed.deploy.spec import ProcessInterface
from distributed.utils import get_ip
from tornado.ioloop import PeriodicCallback
from urllib3.util import parse_url

from .client import Client
from .errors import HeddleError
from .interpreter import own_module_files, python_command
from .job import Job
from .options import ContainerOptions, job_of

logger = logging.getLogger(__name__)

FOLDER = ".heddle"
CHECK_SECONDS = 2
# A worker that cannot reach its scheduler for so long exits, so that none is left behind by a program that died.
DEATH_TIMEOUT_SECONDS = 60
# Dask is told the container's memory as the node counts it. The keys and modules come with the upload.
START_SCRIPT = (
    f'export PYTHONPATH="$PWD:$PWD/{FOLDER}/modules${{PYTHONPATH:+:$PYTHONPATH}}" && '
    'exec "$@" --memory-limit "${HEDDLE_MEMORY_MIB}MiB"'
)


class HeddleWorker(ProcessInterface):
    """One worker's job. SpecCluster reads `nthreads` and `memory` to scale by cores and by memory."""

    def __init__(
        self, scheduler: str, name: str, submit: Callable[[str, str], Job], nthreads: int, memory: str
    ) -> None:
        super().__init__()
        self.job: Job | None = None
        self._submit = lambda: submit(scheduler, name)

    async def start(self) -> None:
        self.job = await asyncio.to_thread(self._submit)
        await super().start()

    async def close(self) -> None:
        if self.job and self.status != Status.closed:
            # Not in a thread: Dask also closes its clusters while the interpreter exits, when none can start.
            self.job.kill()
        await super().close()


class HeddleCluster(SpecCluster):
    """Each worker is a container with `cpu` cores, a thread for each, and the other options of a job.

    Nodes must be able to reach this machine at `host`, by default its address on the way to the gateway. Scheduler and
    workers accept only one another and this program, by a certificate that is made for this cluster alone.
    `worker_args` are further flags of `dask worker`. `upload` and `python` are as for `heddle.Executor`.
    """

    def __init__(
        self,
        n_workers: int = 0,
        *,
        client: Client | None = None,
        host: str | None = None,
        upload: str | Path | None = None,
        python: str | None = None,
        worker_args: Sequence[str] = (),
        scheduler_options: Mapping[str, Any] | None = None,
        asynchronous: bool = False,
        **options: Unpack[ContainerOptions],
    ) -> None:
        self.status = Status.closed  # Until it has begun, so that a mistake below leaves nothing to close.
        for option in options.keys() - ContainerOptions.__optional_keys__:
            raise TypeError(f"HeddleCluster() has no option {option!r}")
        self._client = client or Client()
        self._id = f"dask-{uuid.uuid4().hex[:10]}"
        self._options: dict[str, Any] = {"name": "dask-worker", "memory": "1Gi", "retries": 3, **options}
        cpu = str(options.get("cpu", 1))
        threads = max(1, math.floor(float(cpu[:-1]) / 1000 if cpu.endswith("m") else float(cpu)))

        security = Security.temporary()
        # They go as files, because the log keeps a job's command and variables for ever, and others may read it.
        files = {
            f"{FOLDER}/cert.pem": security.tls_ca_file.encode(),
            f"{FOLDER}/key.pem": security.tls_worker_key.encode(),
        }
        files |= {f"{FOLDER}/modules/{name}": path.read_bytes() for name, path in own_module_files().items()}
        self._files = files
        self._archives = [] if upload is None else self._client.upload(upload)
        self._command = [
            *("sh", "-c", START_SCRIPT, "dask-worker", *python_command(python), "-m", "distributed.cli.dask_worker"),
            *("--nthreads", str(threads), "--death-timeout", str(DEATH_TIMEOUT_SECONDS)),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--tls-ca-file", f"{FOLDER}/cert.pem"),
            *("--tls-cert", f"{FOLDER}/cert.pem", "--tls-key", f"{FOLDER}/key.pem", *worker_args),
        ]

        scheduler = {
            "host": host or get_ip(str(parse_url(self._client.url).host).strip("[]")),
            "port": 0,
            "protocol": "tls",
            "security": security,
            "dashboard": True,
            "dashboard_address": "127.0.0.1:8787",
            **(scheduler_options or {}),
        }
        worker = {
            "cls": HeddleWorker,
            "options": {"submit": self._submit_worker, "nthreads": threads, "memory": self._options["memory"]},
        }
        self.status = Status.created
        super().__init__(
            workers={self._new_worker_name(number): worker for number in range(n_workers)},
            scheduler={"cls": Scheduler, "options": scheduler},
            worker=worker,
            security=security,
            asynchronous=asynchronous,
            name=self._id,
        )

    @property
    def jobs(self) -> list[Job]:
        """Of the present workers, whether they run or wait."""
        return [worker.job for worker in self.workers.copy().values() if worker.job]

    def _new_worker_name(self, worker_number: int) -> str:
        return f"{self._id}-{worker_number}"

    def _submit_worker(self, scheduler: str, name: str) -> Job:
        # The files are offered anew each time, since the gateway forgets an upload that no job has used for long.
        request = {
            "id": "worker",
            "command": [*self._command, "--name", name, scheduler],
            "upload": self._archives + self._client.upload_files(self._files),
        }
        tags = [*self._options.get("app_tags", []), self._id]
        return self._client.submit_job(job_of({**self._options, "app_tags": tags}, [request]))

    async def _start(self) -> None:
        self.periodic_callbacks["heddle"] = PeriodicCallback(self._drop_ended_workers, CHECK_SECONDS * 1000)
        await super()._start()

    async def _correct_state_internal(self) -> None:
        # SpecCluster passes names where the scheduler expects addresses, so what these workers hold would be lost.
        leaving = list(self.workers.keys() - self.worker_spec.keys())
        if leaving and self.worker_spec and self.scheduler_comm:
            await self.scheduler_comm.retire_workers(names=leaving, close_workers=True)
        await super()._correct_state_internal()

    def _update_worker_status(self, op: str, msg: Any) -> None:
        # SpecCluster would give up a worker that is away for 15 s, but one that was preempted comes back by itself.
        Cluster._update_worker_status(self, op, msg)

    async def _drop_ended_workers(self) -> None:
        """Says why a worker's job has failed, and forgets each that has ended, so that scaling makes up for it."""
        joined = {worker["name"] for worker in self.scheduler_info["workers"].values()}
        absent = {name: worker for name, worker in self.workers.items() if name not in joined and worker.job}
        if not absent:
            return
        live = await asyncio.to_thread(
            lambda: {each["id"] for each in self._client.applications(state="LIVE", search=self._id)}
        )
        for name, worker in absent.items():
            if worker.job.id in live or name not in self.worker_spec:
                continue
            del self.worker_spec[name]
            try:
                await asyncio.to_thread(worker.job.check)
            except HeddleError as error:
                logger.error("The Dask worker %s is gone: %s", name, error)
            await self._correct_state()

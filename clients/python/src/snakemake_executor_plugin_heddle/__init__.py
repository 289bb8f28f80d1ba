"""`snakemake --executor heddle`. Snakemake finds this package by its name. Each of its jobs is one Heddle job."""

import os
import shlex
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Optional

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.jobs import JobExecutorInterface
from snakemake_interface_executor_plugins.settings import CommonSettings, ExecutorSettingsBase

import heddle

# Snakemake itself runs in each container, however little its rule needs.
LEAST_MEMORY_MB = 256
FIRST_CHECK_SECONDS = 0.25
ENVIRONMENT_FILE = "environment.sh"


# Snakemake makes flags of these fields, and cannot read the form `str | None`.
@dataclass
class ExecutorSettings(ExecutorSettingsBase):  # type: ignore[misc]
    queue: Optional[str] = field(  # noqa: UP045
        default=None, metadata={"help": "The queue of the rules that have no heddle_queue resource."}
    )
    context: Optional[str] = field(  # noqa: UP045
        default=None, metadata={"help": "A cluster that `heddle context` lists. By default the current one."}
    )


common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=True,
    pass_default_storage_provider_args=True,
    pass_default_resources_args=True,
    pass_envvar_declarations_to_cmd=False,
    auto_deploy_default_storage_provider=False,
)


class Executor(RemoteExecutor):  # type: ignore[misc]
    next_seconds_between_status_checks: float

    def __post_init__(self) -> None:
        self._settings = self.executor_settings or ExecutorSettings()
        self._tag = f"snakemake-{uuid.uuid4().hex[:10]}"
        # Snakemake's own list is empty while it checks the jobs, so a Ctrl-C at that moment would leave them running.
        self._unfinished: dict[str, heddle.Job] = {}
        try:
            self._client = heddle.Client(context=self._settings.context)
        except heddle.HeddleError as error:
            raise WorkflowError(f"Heddle: {error}") from None

    def run_job(self, job: JobExecutorInterface) -> None:
        try:
            submitted = self._client.submit(**self._launch_of(job), **self._options_of(job))
        except heddle.HeddleError as error:
            self.report_job_error(SubmittedJobInfo(job), msg=f"Heddle did not take the job: {error}\n")
            return
        self._unfinished[submitted.id] = submitted
        self.logger.info(f"Job {job.jobid} is {submitted.id} on Heddle.")
        self.report_job_submission(SubmittedJobInfo(job, external_jobid=submitted.id))

    async def check_active_jobs(self, active_jobs: list[SubmittedJobInfo]) -> AsyncIterator[SubmittedJobInfo]:
        # The checks are frequent after an end, since short jobs come together, and slow down to the user's interval.
        longest = max(FIRST_CHECK_SECONDS, self.workflow.remote_execution_settings.seconds_between_status_checks)
        self.next_seconds_between_status_checks = min(longest, 1.25 * self.next_seconds_between_status_checks)
        if not active_jobs:
            self.next_seconds_between_status_checks = FIRST_CHECK_SECONDS
            return
        async with self.status_rate_limiter:
            live = {each["id"] for each in self._client.applications(state="LIVE", search=self._tag)}
        for info in active_jobs:
            job = self._unfinished[info.external_jobid]
            if job.id in live or job.status()["state"] != "FINISHED":
                yield info
                continue
            del self._unfinished[job.id]
            self.next_seconds_between_status_checks = FIRST_CHECK_SECONDS
            try:
                job.check()
            except heddle.JobFailedError as error:
                self.report_job_error(info, msg=f'{error}\nAll of its output: "heddle logs {job.id}"\n')
            else:
                self.report_job_success(info)

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        for job in self._unfinished.copy().values():
            job.kill()

    def _launch_of(self, job: JobExecutorInterface) -> dict[str, Any]:
        command = self.format_job_exec(job)
        shares_folder = self.workflow.storage_settings.assume_common_workdir
        folder = Path(self.workflow.workdir_init) if shares_folder else None
        env = {"PATH": os.environ["PATH"]} if shares_folder else {}
        if not (variables := self.envvars()):
            return {"command": command, "cwd": folder, "env": env}
        # These are often credentials, and the log keeps a job's command and variables for ever. So they go as a file.
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        steps = [f". ./{ENVIRONMENT_FILE}", *([f"cd {shlex.quote(str(folder))}"] if folder else []), command]
        upload = self._client.upload_files({ENVIRONMENT_FILE: os.fsencode(exports)})
        return {"command": " && ".join(steps), "upload": upload, "env": env}

    def _options_of(self, job: JobExecutorInterface) -> dict[str, Any]:
        resource = job.resources.get
        memory_mb, minutes, model = resource("mem_mb"), resource("runtime"), resource("gpu_model")
        conditions = [resource("heddle_where"), model and f"gpu.model={model}"]
        return {
            "name": job.name[:64],
            "app_tags": [self._tag],
            "queue": resource("heddle_queue") or self._settings.queue,
            "pool": resource("heddle_pool"),
            "where": " && ".join(f"({each})" for each in conditions if each) or None,
            "cpu": job.threads,
            "memory": f"{max(LEAST_MEMORY_MB, memory_mb)}MB" if isinstance(memory_mb, int | float) else None,
            "gpu": resource("gpu") or resource("gpus") or resource("nvidia_gpu"),
            "time_limit": f"{minutes}m" if minutes else None,
        }

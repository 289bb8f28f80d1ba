"""Runs commands and functions on a Heddle cluster, through a gateway's HTTP API."""

from .client import Client
from .errors import ClosedError, FencedError, HeddleError, JobFailedError, NeverFitsWarning
from .executor import Executor
from .job import Job
from .master import Master

__all__ = [
    "Client",
    "ClosedError",
    "Executor",
    "FencedError",
    "HeddleError",
    "Job",
    "JobFailedError",
    "Master",
    "NeverFitsWarning",
]

from typing import Any


class HeddleError(Exception):
    """The cluster said no, could not be reached, or could not be found."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        """A refusal's reason such as BAD_QUEUE, an HTTP failure's such as UNAUTHENTICATED, or UNREACHABLE."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The subclasses' constructors differ, so a copy is made without them.
        return type(self).__new__, (type(self), *self.args), self.__dict__

    @property
    def is_outage(self) -> bool:
        """Whether the same call may succeed later, or at another address."""
        return self.reason in ("UNREACHABLE", "UNAVAILABLE")


class JobFailedError(HeddleError):
    """A job has ended without success, or the container of an executor's call has ended without a result."""

    def __init__(self, application: str, message: str) -> None:
        super().__init__("JOB_FAILED", message)
        self.application = application


class FencedError(HeddleError):
    """A later attempt has registered for the application. This master must leave the containers to that one."""

    def __init__(self, message: str) -> None:
        super().__init__("FENCED", message)


class ClosedError(HeddleError):
    """A master's application has ended, or is ending."""

    def __init__(self, outcome: str, message: str) -> None:
        super().__init__("CLOSED", f"the application has ended as {outcome}{message and f': {message}'}")
        self.outcome = outcome


class NeverFitsWarning(UserWarning):
    """No node could hold a request even if it were empty. It waits for one that can."""

"""Watch, submit and control batch jobs: a terminal monitor, a command and a library."""

from oartui.cluster import Cluster
from oartui.cluster.opening import connect
from oartui.model.action import ActionResult
from oartui.model.errors import (
    InputError,
    OartuiError,
    RefusedError,
    SchedulerError,
    UnclearSubmissionError,
    WaitTimeoutError,
)
from oartui.model.job import Job, State
from oartui.model.node import Node
from oartui.model.spec import JobSpec, SubmitResult

__version__ = "0.1.0"
__all__ = [
    "ActionResult",
    "Cluster",
    "InputError",
    "Job",
    "JobSpec",
    "Node",
    "OartuiError",
    "RefusedError",
    "SchedulerError",
    "State",
    "SubmitResult",
    "UnclearSubmissionError",
    "WaitTimeoutError",
    "connect",
]

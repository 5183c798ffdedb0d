"""A job that is yet to be submitted."""

import os
from subprocess import list2cmdline
from typing import TYPE_CHECKING, Any

from oartui.model.errors import RefusedError
from oartui.oarpy import _oar
from oartui.oarpy.oarresource import Resource
from oartui.schedulers.oar.submit.receipt import parse_receipt

if TYPE_CHECKING:
    from oartui.oarpy.oarjob import Job

DEFAULT_LOG_BASE = "%jobname%.%jobid%"


class JobFactory:
    """What to submit. Other keywords make a `Resource`."""

    def __init__(
        self,
        command: str | None = None,
        resource: Resource | None = None,
        name: str | None = None,
        project: str | None = None,
        working_directory: str | None = None,
        log_directory: str | None = None,
        log_base: str | None = None,
        **resource_parameters: Any,
    ) -> None:
        if resource and resource_parameters:
            _oar.logger.warning("A resource is given, so these are ignored: %s", ", ".join(resource_parameters))
        self.command, self.project = command, project
        self.resource: Resource | None = resource or Resource(**resource_parameters)
        self.working_directory, self.log_directory = working_directory, log_directory
        self._name = name
        self.log_base = log_base

    @property
    def name(self) -> str | None:
        """`OAR` if there is none and the logs are named after it."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name or ("OAR" if "%jobname%" in self._log_base else name)

    @property
    def log_base(self) -> str:
        """The logs' name, less `.stdout` and `.stderr`."""
        return self._log_base

    @log_base.setter
    def log_base(self, base: str | None) -> None:
        self._log_base = base or DEFAULT_LOG_BASE
        self.name = self._name

    @property
    def cli_arguments(self) -> list[str]:
        """For `oarsub`."""
        logs = os.path.join(os.path.expanduser(self.log_directory or ""), self.log_base)
        options = {
            "-n": self.name,
            "--project": self.project,
            "-d": os.path.expanduser(self.working_directory or ""),
            "-O": f"{logs}.stdout",
            "-E": f"{logs}.stderr",
        }
        words = [word for flag, value in options.items() if value for word in (flag, str(value))]
        return [
            *words,
            *(self.resource.cli_arguments if self.resource else ()),
            *([self.command] if self.command else ()),
        ]

    @property
    def cli_string(self) -> str:
        """For display only: a shell would not read it as meant."""
        return list2cmdline(self.cli_arguments)

    def submit(self, hold: bool = False) -> "Job":
        """Raises `RuntimeError` with OAR's words."""
        from oartui.oarpy.oarjob import Job

        if not self.command:
            raise _oar.failure("Cannot submit a job without a command")
        arguments = self.cli_arguments
        if self.name:
            arguments[0] = "--name"  # OAR 3 has no -n
        with _oar.failing_as("Cannot submit job"):
            reply = _oar.change(["oarsub", *["--hold"] * bool(hold), *arguments])
            try:
                return Job(int(parse_receipt(reply).ids[0]))
            except RefusedError as error:
                about = f"Error={reply.status}:{_oar.status_name(reply.status)}"
                raise _oar.failure(f"Cannot submit job ({about})\n{reply.stderr or error}") from None

    def __str__(self) -> str:
        return self.cli_string

    def __eq__(self, other: object) -> bool:
        return self.cli_arguments == other.cli_arguments if isinstance(other, JobFactory) else NotImplemented

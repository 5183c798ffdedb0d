"""Which server of PBS Pro or Torque this is, and how it is set up."""

import re
from collections.abc import Callable
from contextlib import suppress

from oartui.model.errors import SchedulerError
from oartui.schedulers.common.values import whole_number
from oartui.schedulers.pbs.records import Fields, text_fields, text_records


class Site:
    def __init__(self, ask: Callable[[], str]) -> None:
        """`ask` gives the output of `qstat -B -f`."""
        self._ask = ask
        self._record: Fields | None = None
        self._name: str | None = None
        self._may_ask_for_name = True
        self._may_ask_for_setup = True

    def learn_from(self, job: Fields) -> None:
        """From a job that this server gave, so that a listing never waits for another call."""
        self._may_ask_for_name = False
        if self._name is None and job.get("job_state") != "M":  # one that moved may name its new server
            self._name = _short(job.get("server", ""))

    def name(self) -> str | None:
        """The server's host, without its domain, which only some replies have."""
        if self._name is None and self._may_ask_for_name:
            with suppress(SchedulerError):
                record = self._server_record()
                # A job's `server` is the host, where PBS Pro's own name for the server is an alias.
                self._name = self._name or _short(record.get("server_host") or record.get("Job_Id", ""))
            self._may_ask_for_name = False
        return self._name

    def id_suffix(self) -> str:
        """Job ids are shown without it, and the text of pbsnodes does not say which it is."""
        return self._server_record().get("Job_Id", "")

    def learn_setup(self) -> None:
        """Asks once, whatever comes of it."""
        if self._may_ask_for_setup:
            self._may_ask_for_setup = False
            with suppress(SchedulerError):
                self._server_record()

    @property
    def hides_others_jobs(self) -> bool:
        """As far as is known."""
        return (self._record or {}).get("query_other_jobs") == "False"

    @property
    def total_jobs(self) -> int:
        """When it was asked, and 0 if that is not known."""
        return whole_number((self._record or {}).get("total_jobs")) or 0

    def _server_record(self) -> Fields:
        if self._record is None:
            records = text_records(self._ask(), "Server")
            self._record = text_fields(records[0]) if records else {}
        return self._record


def _short(host: str) -> str | None:
    return re.split("[.:]", host)[0].lower() or None

"""PBS Pro, Torque and Moab on fixed replies, without any process."""

import pytest

from oartui.model.text import decode
from oartui.schedulers.pbs.moab.scheduler import Moab
from oartui.schedulers.pbs.pro import PbsPro
from oartui.schedulers.pbs.torque import Torque
from oartui.settings.values import Settings
from oartui.transport.base import Reply
from oartui.transport.local import LocalTransport
from tests.support.labs import ROOT
from tests.support.pbs_commands import as_showq, as_text, as_xml
from tests.support.pbs_standins import made_up_jobs

BACKENDS = {"pbspro": PbsPro, "torque": Torque, "moab": Moab}


class Answering(LocalTransport):
    """Gives its replies in turn, and the last one from then on. A reply is stdout, or status, stdout and stderr."""

    def __init__(self, replies):
        super().__init__()
        self.replies, self.calls = list(replies), []

    def has_command(self, program):
        return True

    def run(self, argv, **options):
        self.calls.append(list(argv))
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return Reply(argv[0], *((0, reply, "") if isinstance(reply, str) else reply))


def answering(flavour, *replies):
    return BACKENDS[flavour](Answering(replies), Settings())


def public(name):
    path = ROOT.parent / "shared" / "public" / name
    if not path.exists():
        pytest.skip("the public recordings are not beside the checkout")
    return decode(path.read_bytes())


def printed(flavour, jobs):
    """Fields by id, in the format that the back end asks for."""
    if flavour == "moab":
        return as_showq(jobs, ("active", "eligible", "blocked", "completed"))
    if flavour == "torque":
        return f"<Data>{''.join(as_xml(*job) for job in jobs.items())}</Data>\n"
    return "".join(as_text(*job) for job in jobs.items())


def made_up(flavour, jobs):
    """A made-up reply: each job has the usual fields, and those given."""
    usual = made_up_jobs(flavour, "/home/me")["*"]
    return printed(flavour, {job_id: usual | fields for job_id, fields in jobs.items()})

"""Grid Engine's commands replayed from recordings. Replies for fewer jobs are derived by leaving records out."""

import pytest

from oartui.transport.base import Reply
from tests.support.recorded_sge import Replayed, printed


def test_the_version_is_the_first_line_of_the_help():
    assert (Replayed().version(), Replayed().is_installed()) == ("8.1.9 (SGE)", True)


@pytest.mark.parametrize(
    ("made_up", "is_ours"),
    [
        (printed("OGS/GE 2011.11p1\nusage: qstat [options]\n"), True),
        (Reply("qstat", 2, "", "qstat: invalid option -- 'h'\nusage: \nqstat [-f] [-J] [-p]\n"), False),
        (printed("Usage:\n    qstat [-f] [-a|-i|-r] [-n [-1]]\n"), False),
    ],
)
def test_another_schedulers_qstat_is_not_taken_for_ours(made_up, is_ours):
    sge = Replayed()
    sge.transport.replies["qstat"] = made_up
    assert sge.is_installed() is is_ours

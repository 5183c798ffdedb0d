"""What a release has stored must open in every later one. Never change the samples in tests/data/stored."""

import shutil
import signal
import subprocess
import sys
from datetime import timedelta

from oartui.store.notes import Notes
from oartui.store.preferences import Preferences
from oartui.transport.local import LocalTransport
from tests.support.fake import NOW, Fake, job
from tests.support.labs import ROOT
from tests.support.terminal import environment

SAMPLE = ROOT / "tests" / "data" / "stored" / "state-1"
KILLED_WHILE_WRITING = """
import pathlib, signal, sys
from oartui.store.preferences import Preferences
preferences = Preferences(pathlib.Path(sys.argv[1]))
preferences.save(sort="id")
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[2]))
while True:
    preferences.save(theme="x" * 100_000)
"""


def test_format_1_opens_whole():
    shutil.copytree(SAMPLE, state := LocalTransport().state_folder)
    cluster = Fake().cluster()

    spec = cluster.recover(job(7, submitted=NOW + timedelta(seconds=1))).spec

    assert Preferences(SAMPLE).load() == {"sort": "name", "descending": True, "theme": "light", "progress": True}
    assert cluster.scheduler.notes.folder.is_relative_to(state)
    assert Notes(cluster.scheduler.notes.folder).recall("7", NOW) == {"stdout": "/data/%j.log"}
    assert (spec.template, spec.variables, spec.walltime, spec.array) == (
        "/data/t.j2",
        {"lr": "007"},
        "1:30:00",
        [3, 5],
    )


def test_a_writer_killed_at_any_moment_leaves_the_file_whole(tmp_path):
    for delay in (0.001, 0.002, 0.004, 0.007, 0.011):
        writer = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, tmp_path, str(delay)], env=environment())

        assert (writer.returncode, Preferences(tmp_path).load()["sort"]) == (-signal.SIGALRM, "id")

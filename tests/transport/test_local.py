import os
import subprocess
import sys

import pytest

from oartui import SchedulerError
from oartui.model.errors import CommandTimeoutError
from oartui.transport import processes
from oartui.transport.local import LocalTransport
from tests.support.terminal import environment
from tests.support.waiting import until


def test_arguments_arrive_intact_and_variables_can_be_set_or_removed(monkeypatch):
    monkeypatch.setenv("DROP_ME", "1")
    script = "import os, sys; print(sys.argv[1], os.environ.get('DROP_ME'), os.environ['NEW'], repr(sys.stdin.read()))"

    reply = LocalTransport().run([sys.executable, "-c", script, "a 'b' $c;"], env={"DROP_*": None, "NEW": "2"})

    assert reply.stdout == "a 'b' $c; None 2 ''\n"


def test_a_missing_program_is_named():
    with pytest.raises(SchedulerError, match="no-such-stat is not on the PATH"):
        LocalTransport().run(["no-such-stat"])


def test_a_command_that_cannot_be_killed_is_not_started_again_until_it_ends(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "killpg", refuse)
    transport = LocalTransport(timeout=0.1)
    hanging = ["sh", "-c", f"echo >> {tmp_path}/starts; until [ -e {tmp_path}/go ]; do sleep 0.05; done"]

    with pytest.raises(CommandTimeoutError):
        transport.run(hanging)
    with pytest.raises(SchedulerError, match="still hangs"):
        transport.run(hanging)
    (tmp_path / "go").touch()
    until(lambda: not transport._processes._children)

    assert (tmp_path / "starts").read_text() == "\n"
    assert [entry.outcome for entry in transport.command_log.entries()] == ["exit 0, late", "not started"]
    transport.timeout = 60
    assert transport.run(hanging).status == 0


def test_a_day_of_polling_does_not_push_a_change_out_of_the_log():
    command_log = LocalTransport().command_log
    command_log.begin(["oardel", "7"], changes=True)
    for _ in range(9000):
        command_log.begin(["oarstat"], changes=False)

    assert command_log.entries()[0].argv == ("oardel", "7")
    assert len(command_log.entries()) < 100


def test_a_reply_without_end_is_refused_with_advice(monkeypatch):
    monkeypatch.setattr(processes, "LARGEST_REPLY", 2 << 20)

    with pytest.raises(SchedulerError, match=r"over 2 MB.*Narrow the view"):
        LocalTransport().run(["yes"])


def test_a_change_that_outlives_us_is_not_cut_short_by_its_output(tmp_path):
    late = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo talk; touch {tmp_path}/done"
    program = f"""
import os, threading, time
from oartui.transport import processes
from oartui.transport.local import LocalTransport
transport = LocalTransport()
threading.Thread(target=transport.run, args=(["sh", "-c", {late!r}],), kwargs={{"changes": True}}).start()
while not transport._processes._children:
    time.sleep(0.01)
transport.close()
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", program], env=environment(), check=True)

    (tmp_path / "go").touch()

    assert until((tmp_path / "done").exists)

"""The first rows, while the import of Textual is held up."""

import signal
import sys
import termios

import pytest

from tests.support.terminal import Terminal, environment, run_oartui
from tests.support.waiting import until
from tests.ui.test_frames import look
from tests.ui.test_terminal import LEAVE_FULL_SCREEN

PROGRAM = """
import os, sys, time
def gate(event, details):
    while event == "import" and details[0] == "textual" and not os.path.exists(sys.argv[1]):
        time.sleep(0.01)
sys.addaudithook(gate)
from oartui.__main__ import main
sys.exit(main(["--scheduler", "shell"]))
"""


@pytest.fixture
def start(tmp_path):
    for name in ("first", "second"):
        run_oartui("submit", "--scheduler", "shell", "--hold", "--name", name, "--", "true", cwd=tmp_path)
    return lambda **env: Terminal([sys.executable, "-c", PROGRAM, tmp_path / "open"], env=environment(**env))


def echoes(terminal):
    return bool(termios.tcgetattr(terminal.master)[3] & termios.ECHO)


def cells(terminal):
    return [look(terminal.screen.buffer[y][x]) for y in (1, 2, 3) for x in range(80)]


@pytest.mark.parametrize("env", [{}, {"NO_COLOR": "1"}, {"LC_ALL": "C"}, {"TERM": "linux", "COLORTERM": ""}], ids=str)
def test_the_app_takes_over_the_same_rows_without_wiping_them(start, tmp_path, env):
    with start(**env) as terminal:
        terminal.shows("first", "second")
        previewed = cells(terminal)

        (tmp_path / "open").touch()
        terminal.shows("q Quit")

        assert [pair for pair in zip(previewed, cells(terminal), strict=True) if pair[0] != pair[1]] == []
        assert terminal.received.count(b"\x1b[?1049h") == 1


def test_keys_typed_meanwhile_are_not_echoed_and_not_lost(start, tmp_path):
    with start() as terminal:
        terminal.shows("first")
        terminal.press("/seco\r")
        assert not echoes(terminal)

        (tmp_path / "open").touch()
        terminal.shows("1 of 2 match")
        terminal.press("q")

        assert terminal.exit_status() == 0 and echoes(terminal)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ending_it_meanwhile_restores_the_terminal(start, number):
    with start() as terminal:
        terminal.shows("first")

        terminal.process.send_signal(number)

        assert terminal.exit_status() == 128 + number
        assert until(lambda: LEAVE_FULL_SCREEN in terminal.received) and echoes(terminal)

"""A shortened frame leaves an emulated terminal as the whole one does."""

import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oartui.ui.terminal.frames import Frames, erases_in_colour

WIDTH, HEIGHT = 60, 3
CODES = ("", "1", "3;31", "7", "1;4;97;104", "1;7", "38;5;252;48;5;233", "1;38;5;4;48;5;24", "38;2;1;0;48;48;2;0;38;5")
RUNS = st.tuples(st.sampled_from(CODES), st.text("ab─ ", max_size=6) | st.integers(1, 25).map(" ".__mul__))
PIECES = st.tuples(st.integers(1, HEIGHT), st.sampled_from([1, 1, 2, 20]), st.lists(RUNS, max_size=6))


def frame(*pieces):
    text = ""
    for line, column, runs in pieces:
        text += f"\x1b[{line};{column}H"
        room = WIDTH + 1 - column
        for codes, run in runs:
            text += f"\x1b[{codes}m{run[:room]}\x1b[0m" if codes else run[:room]
            room = max(room - len(run), 0)
    return text + "\x1b[1;1H"


def look(cell):
    """Of a plain blank, only the background shows."""
    return cell.bg if cell.data == " " and not (cell.reverse or cell.underscore) else cell


def picture(writes):
    screen = pyte.Screen(WIDTH, HEIGHT)
    pyte.Stream(screen).feed("\x1b[?7l" + "".join(writes))
    return [[look(screen.buffer[y][x]) for x in range(WIDTH)] for y in range(HEIGHT)], screen.cursor.attrs


@given(st.lists(st.lists(PIECES, max_size=4), max_size=6), st.booleans())
def test_any_frames_look_the_same_once_shortened(pieces, can_erase):
    frames, whole = Frames(can_erase), [*(frame(*each) for each in pieces), "\x1b[?1049l"]

    assert picture(map(frames.shortened, whole)) == picture(whole)


def test_only_what_changed_is_sent():
    frames = Frames(can_erase=True)
    frames.shortened(frame((2, 1, [("1", "4402 train"), ("32", "  1:42 / 2:00")])))
    later = frame((2, 1, [("1", "4402 train"), ("32", "  1:43 / 2:00")]))

    assert frames.shortened(later) == "\x1b[2;16H3"
    assert frames.shortened(later) == ""


@pytest.mark.parametrize("text", ["数", "e\u0301", "🙂"])
def test_a_row_whose_width_a_terminal_may_dispute_is_sent_whole_and_so_is_the_next(text):
    frames, plain = Frames(can_erase=True), frame((1, 1, [("", "some job")]))
    frames.shortened(plain)

    assert f"some {text}" in frames.shortened(frame((1, 1, [("", f"some {text}")])))
    assert "some job" in frames.shortened(plain)


def test_blanks_are_erased_only_where_that_keeps_their_colour(monkeypatch):
    blanks = frame((1, 1, [("44", " " * 50)]))
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("STY", raising=False)
    assert "\x1b[50X" in Frames(erases_in_colour()).shortened(blanks)

    monkeypatch.setenv("STY", "123.pts-0.frontend")
    assert " " * 50 in Frames(erases_in_colour()).shortened(blanks)


def test_other_output_passes_unchanged():
    assert Frames(can_erase=True).shortened("\x1b]52;c;eA==\a") == "\x1b]52;c;eA==\a"

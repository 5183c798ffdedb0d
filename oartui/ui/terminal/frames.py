"""Cutting each of Textual's frames down to the cells that differ from what the terminal already shows."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

from rich.cells import get_character_cell_size

_ERASE_IN_COLOUR = ("xterm", "tmux", "linux", "rxvt", "alacritty", "foot", "putty", "wezterm")
_MOVE = re.compile(r"\x1b\[([0-9]+);([0-9]+)H")
_STYLE = re.compile(r"\x1b\[([0-9;]*)m")
_CODE = re.compile(r"[34]8;5;[0-9]+|[34]8;2(?:;[0-9]+){3}|[0-9]+")
_UNSEEN_ON_A_BLANK = frozenset("123")  # bold, dim, italic
_BYTES_OF_A_JUMP = 4


class Pen(NamedTuple):
    """A cell's style, as the codes that the terminal takes."""

    effects: frozenset[str] = frozenset()
    colour: str = "39"
    background: str = "49"


Cell = tuple[str, Pen]
_PLAIN = Pen()
_BLANK = ""
"""Stands for a space of which only the background shows."""


def erases_in_colour() -> bool:
    """Whether the terminal erases in the current background colour. GNU screen does not, whatever TERM says."""
    return os.environ.get("TERM", "").startswith(_ERASE_IN_COLOUR) and "STY" not in os.environ


class Frames:
    """Tracks what the terminal shows. `can_erase` says that it erases in the current background colour."""

    def __init__(self, can_erase: bool) -> None:
        self._can_erase = can_erase
        self._rows: dict[int, list[Cell | None]] = {}
        self._out: list[str] = []
        self._pen = _PLAIN
        self._at: tuple[int, int] | None = None
        self._caret: tuple[int, int] | None = None

    def forget(self) -> None:
        """Forget what the terminal shows, because something else may have drawn on it."""
        self._rows.clear()

    def shortened(self, data: str) -> str:
        """Return shorter output with the same effect on the terminal. Anything but a frame is left as it is."""
        before, *pieces = _MOVE.split(data)
        self._out = []
        self._at = None
        if not pieces or before.strip("\n"):
            self._take(_PLAIN)  # reset the style, in case the app is ending
            if pieces:
                self.forget()
            return "".join([*self._out, data])
        if not self._rows:
            self._out = ["\x1b[m"]
            self._pen = _PLAIN
        for line, column, piece in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            self._draw(int(line) - 1, int(column) - 1, piece.rstrip("\n"))
        # The hidden cursor matters only while typing, to an input method, and then it keeps moving.
        if (caret := (int(pieces[-3]) - 1, int(pieces[-2]) - 1)) != self._caret:
            self._caret = caret
            self._jump(*caret)
        return "".join(self._out)

    def _draw(self, y: int, left: int, piece: str) -> None:
        cells = _cells(piece)
        if cells is None:
            # Terminals disagree on the width of some characters, so nothing is assumed about this row.
            self._take(_PLAIN)
            self._jump(y, left)
            self._out.append(piece)
            self._at = None
            self._rows[y] = []
            return
        row = self._rows.setdefault(y, [])
        right = left + len(cells)
        row += [None] * (right - len(row))
        old = row[left:right]
        row[left:right] = cells
        if old == cells:
            return
        changed = [x for x, (before, after) in enumerate(zip(old, cells, strict=True), left) if before != after]
        for x in self._after_erasing(y, row, changed) if self._can_erase else changed:
            self._write(y, x, row)

    def _after_erasing(self, y: int, row: list[Cell | None], changed: list[int]) -> list[int]:
        """Erases the changed stretch if that saves bytes. Returns the columns that are still to be written."""
        cells = (row[x] for x in reversed(changed))
        blank = next((cell for cell in cells if cell and cell[0] == _BLANK), None)
        stretch = range(changed[0], changed[-1] + 1)
        left_to_write = [x for x in stretch if row[x] != blank]
        if blank is None or len(left_to_write) + 3 * _BYTES_OF_A_JUMP >= len(changed):
            return changed
        first = row[left_to_write[0]] if left_to_write else None
        self._jump(y, stretch.start)
        self._take(first[1] if first and _blank_of(first[1]) == blank else self._pen_for(blank))
        self._out.append(f"\x1b[{len(stretch)}X")
        return left_to_write

    def _write(self, y: int, x: int, row: list[Cell | None]) -> None:
        if self._at != (y, x):
            gap = row[self._at[1] : x] if self._at and self._at[0] == y else []
            known = [cell for cell in gap[:_BYTES_OF_A_JUMP] if cell and self._pen_for(cell) == self._pen]
            if gap and len(known) == len(gap):
                self._out += (character or " " for character, _ in known)
            else:
                self._jump(y, x)
        if cell := row[x]:
            if cell[1] is not self._pen:
                self._take(self._pen_for(cell))
            self._out.append(cell[0] or " ")
        self._at = (y, x + 1)

    def _pen_for(self, cell: Cell) -> Pen:
        character, pen = cell
        return pen if character else _pen_for_blank(self._pen, pen.background)

    def _take(self, pen: Pen) -> None:
        if pen != self._pen:
            self._out.append(_change_of_pen(self._pen, pen))
            self._pen = pen

    def _jump(self, y: int, x: int) -> None:
        if self._at and self._at[0] == y and self._at[1] < x:
            self._out.append(f"\x1b[{x - self._at[1]}C")
        elif self._at != (y, x):
            self._out.append(f"\x1b[{y + 1};{x + 1}H" if x else f"\x1b[{y + 1}H")
        self._at = (y, x)


def _cells(piece: str) -> list[Cell | None] | None:
    """Split styled text into cells, or return None unless every character takes exactly one cell."""
    parts = ["0", *_STYLE.split(piece)]
    cells: list[Cell | None] = []
    pen = _PLAIN
    for codes, text in zip(parts[::2], parts[1::2], strict=True):
        pen = _pen_after(pen, codes)
        if not (text.isascii() and text.isprintable()) and not all(map(_takes_one_cell, set(text))):
            return None
        blank = _blank_of(pen)
        cells += [blank if character == " " else (character, pen) for character in text]
    return cells


def _takes_one_cell(character: str) -> bool:
    return character.isprintable() and character < "\u3000" and get_character_cell_size(character) == 1


@lru_cache(maxsize=512)
def _blank_of(pen: Pen) -> Cell:
    return (_BLANK, Pen(background=pen.background)) if pen.effects <= _UNSEEN_ON_A_BLANK else (" ", pen)


@lru_cache(maxsize=512)
def _pen_for_blank(held: Pen, background: str) -> Pen:
    return Pen(held.effects if held.effects <= _UNSEEN_ON_A_BLANK else frozenset(), held.colour, background)


@lru_cache(maxsize=512)
def _pen_after(pen: Pen, codes: str) -> Pen:
    """Apply style codes to a pen. Textual ends an effect only by a full reset, so no other ending is handled."""
    for code in _CODE.findall(codes or "0"):
        number = int(code.partition(";")[0])
        if number == 0:
            pen = _PLAIN
        elif number // 10 in (3, 9):
            pen = pen._replace(colour=code)
        elif number // 10 in (4, 10):
            pen = pen._replace(background=code)
        else:
            pen = pen._replace(effects=pen.effects | {code})
    return pen


@lru_cache(maxsize=512)
def _change_of_pen(old: Pen, new: Pen) -> str:
    if new == _PLAIN:
        return "\x1b[m"
    codes = []
    if old.effects - new.effects == {"1"} and "2" not in new.effects:
        codes.append("22")
    elif old.effects - new.effects:
        old = _PLAIN
        codes = ["0"]
    codes += sorted(new.effects - old.effects)
    codes += (after for before, after in zip(old[1:], new[1:], strict=True) if before != after)
    return f"\x1b[{';'.join(codes)}m"

"""The content of the text screens."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from oartui import __version__
from oartui.model.action import ActionResult
from oartui.model.text import shell_line
from oartui.model.times import from_epoch
from oartui.transport.journal import Entry
from oartui.ui.actions import COMMANDS, Keymap
from oartui.ui.spans import Line, fit, labelled, paragraph, span, wrap

_MOST_SCRIPT_LINES = 5000
_FILTER_HELP = (
    ("train", "in the id, name, user or hosts"),
    ("state:failed,timeout", "also name: user: queue: project: host:"),
    ("name:exp* !host:gpu*", "* is anything, a comma is or, ! is not"),
)


def help_lines(keymap: Keymap, width: int) -> list[Line]:
    groups = [
        (group, [(" ".join(keymap.all_shown(command.id)) or "(palette)", command.help) for command in commands])
        for group, commands in groupby(COMMANDS, lambda command: command.group)
    ]
    groups.sort(key=lambda group: group[0] not in ("Look", "Change"))
    blocks = [_key_block(title, rows) for title, rows in (*groups, ("Filters: all words must match", _FILTER_HELP))]
    intro = paragraph(f"oartui {__version__}. Lower case only looks; capitals change jobs.", width, "muted")
    if width < 130:
        return intro + [line for block in blocks for line in block]
    left, right = ([line for block in half for line in block] for half in (blocks[:3], blocks[3:]))
    rows = max(len(left), len(right))
    left, right = (half + [[]] * (rows - len(half)) for half in (left, right))
    return intro + [[*fit(one, 64), *other] for one, other in zip(left, right, strict=True)]


def _key_block(title: str, rows: Sequence[tuple[str, str]]) -> list[Line]:
    room = max(12, *(len(keys) for keys, _ in rows)) + 4
    return [[], [span(f" {title}", "strong")], *([*fit([span(f"  {k}", "key")], room), span(t)] for k, t in rows)]


def field_lines(raw: Mapping[str, Any], width: int) -> list[Line]:
    return labelled(((name, _field_text(name, raw[name])) for name in sorted(raw, key=str.lower)), width)


def _field_text(name: str, value: object) -> str:
    if isinstance(value, list):
        has_records = any(isinstance(item, dict) for item in value)
        return ("\n" if has_records else ", ").join(_field_text(name, item) for item in value)
    if isinstance(value, dict):
        return ", ".join(f"{key}={_field_text(key, item)}" for key, item in sorted(value.items()))
    is_dated = any(word in name.lower() for word in ("time", "date", "start"))
    if is_dated and str(value).isdecimal() and len(str(value)) == 10:
        return f"{value} ({from_epoch(int(str(value))).astimezone():%Y-%m-%d %H:%M:%S})"
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, default=str)


def script_lines(text: str, note: str, width: int) -> list[Line]:
    source = text[: 200 * _MOST_SCRIPT_LINES].rstrip("\n").split("\n")
    lines = paragraph(note, width, "muted")
    for number, line in enumerate(source[:_MOST_SCRIPT_LINES], 1):
        ink = "accent" if line.startswith("#") and line[1:2].strip() else "muted" if line.lstrip()[:1] == "#" else ""
        for part, piece in enumerate(wrap(line, width - 7)):
            lines.append([(f"{'' if part else number:>5} ", "faint"), (piece, ink)])
    if len(source) > _MOST_SCRIPT_LINES or len(text) > 200 * _MOST_SCRIPT_LINES:
        lines += paragraph("The rest is too long to show.", width, "warn")
    return lines


def command_lines(entries: Sequence[Entry], warnings: Sequence[str], width: int) -> list[Line]:
    lines: list[Line] = []
    for entry in entries:
        took = "" if entry.seconds is None else f", {entry.seconds:.1f} s"
        failed = entry.outcome not in ("exit 0", "running")
        command = shell_line(entry.argv)
        command = command if entry.changes or len(command) < 300 else command[:300] + "…"
        start = f" {from_epoch(entry.started).astimezone():%H:%M:%S} "
        for number, piece in enumerate(wrap(f"{command}  ({entry.outcome}{took})", width - 11)):
            ink = "bad" if failed else "strong" if entry.changes else "muted"
            lines.append([(" " * 10 if number else start, "muted"), (piece, ink)])
        if entry.output.strip():
            lines += [[(" " * 12 + piece, "")] for piece in wrap(entry.output.strip(), width - 13)]
    lines += [line for warning in warnings[:50] for line in paragraph(warning, width, "warn")]
    return lines or paragraph("No command has been run yet.", width, "muted")


def result_lines(results: Sequence[ActionResult], width: int) -> list[Line]:
    """Refusals first."""
    room = max(len(result.id) for result in results) + 5
    return [
        [
            *fit([span(f" {'✓' if result.ok else '✗'} {result.id}", "good" if result.ok else "bad")] * (not n), room),
            (piece, ""),
        ]
        for result in sorted(results, key=lambda result: result.ok)
        for n, piece in enumerate(wrap(result.message, width - room - 1))
    ]

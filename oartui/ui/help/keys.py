"""The keys in force, by group."""

from collections.abc import Mapping, Sequence
from itertools import groupby, zip_longest

from oartui import __version__
from oartui.settings.values import OwnCommand
from oartui.ui.kit.commands import COMMANDS
from oartui.ui.kit.keymap import Keymap
from oartui.ui.kit.spans import Line, fit, paragraph, span

_FILTER_HELP = (
    ("train", "in the id, name, user or hosts"),
    ("state:failed,timeout", "also name: user: queue: project: host: flag: step: cluster:"),
    ("name:exp* !host:gpu*", "* is anything, a comma is or, ! is not"),
)


def help_lines(keymap: Keymap, own: Mapping[str, OwnCommand], width: int) -> list[Line]:
    groups = [
        (group, [(" ".join(keymap.all_shown(command.id)) or "(palette)", command.help) for command in commands])
        for group, commands in groupby(COMMANDS, lambda command: command.group)
    ]
    groups.sort(key=lambda group: group[0] not in ("Look", "Change"))
    groups += [("Your commands", [(each.key or "(palette)", name) for name, each in own.items()])] if own else []
    blocks = [_key_block(title, rows) for title, rows in (*groups, ("Filters: all words must match", _FILTER_HELP))]
    intro = paragraph(f"oartui {__version__}. Lower case only looks; capitals change jobs.", width, "muted")
    if width < 130:
        return intro + [line for block in blocks for line in block]
    left = [line for block in blocks[:3] for line in block]
    right = [line for block in blocks[3:] for line in block]
    return intro + [[*fit(one, 64), *other] for one, other in zip_longest(left, right, fillvalue=())]


def _key_block(title: str, rows: Sequence[tuple[str, str]]) -> list[Line]:
    room = max(12, *(len(keys) for keys, _ in rows)) + 4
    return [[], [span(f" {title}", "strong")], *([*fit([span(f"  {k}", "key")], room), span(t)] for k, t in rows)]

"""The one table of actions. It feeds the keys, the footer, the help, the palette and docs/keys.md."""

import re
from dataclasses import dataclass

from oartui.model.wording import choices_hint
from oartui.settings.values import Settings

JOBS, NODES, LOG, TEXT = "jobs", "nodes", "log", "text"
EVERYWHERE = (JOBS, NODES, LOG, TEXT)


@dataclass(frozen=True, slots=True)
class Command:
    """A screen carries it out in its method `do_ID`."""

    id: str
    keys: tuple[str, ...]
    group: str
    help: str
    screens: tuple[str, ...]
    label: str | None = None
    """Its word in the footer."""
    changes: bool = False


def _group(
    group: str, screens: tuple[str, ...], *rows: tuple[str, str, str, str | None], changes: bool = False
) -> list[Command]:
    return [Command(id_, tuple(keys.split()), group, text, screens, label, changes) for id_, keys, text, label in rows]


COMMANDS = (
    *_group(
        "Move",
        EVERYWHERE,
        ("down", "down j", "Down", None),
        ("up", "up k", "Up", None),
        ("page_down", "pagedown", "Down a page", None),
        ("page_up", "pageup", "Up a page", None),
        ("top", "g home", "To the top", None),
        ("bottom", "G end", "To the bottom", None),
        ("right", "right", "Unfold an array; scroll a log or the timeline", None),
        ("left", "left", "Fold an array; scroll back", None),
    ),
    *_group(
        "Move",
        (JOBS, NODES),
        ("next_pane", "tab", "Next pane", None),
        ("last_pane", "shift+tab", "Previous pane", None),
    ),
    *_group("Move", (NODES,), ("jobs", "1", "The Jobs view", "All jobs")),
    *_group("Move", (JOBS,), ("nodes", "2", "The Nodes view", "Nodes")),
    *_group("Look", (JOBS,), ("log", "enter l", "Open the log, full screen", "Log")),
    *_group(
        "Look",
        (JOBS, LOG),
        ("stream", "e", "Switch between stdout and stderr", "Out/Err"),
        ("error", "x", "Jump to the log's last error; on an array, to a failed task's", "Error"),
    ),
    *_group(
        "Look",
        (JOBS,),
        ("fields", "i", "Show every field that the scheduler has", "Fields"),
        ("script", "v", "Show the job's script", "Script"),
        ("period", "t", "Go back a week, a month or to given dates, with totals", "History"),
        ("owner", "u", "Switch between my jobs and everyone's", "Mine/All"),
        ("progress", "p", "Show or hide each running job's progress or last line", None),
        ("copy", "y", "Copy the id, a path or the command", None),
    ),
    *_group(
        "Look",
        (JOBS, NODES),
        ("filter", "/", "Filter the rows", "Filter"),
        ("sort", "s", "Sort the rows", "Sort"),
        ("refresh", "r", "Refresh now", None),
    ),
    *_group(
        "Change",
        (JOBS,),
        ("mark", "space", "Mark or unmark", "Mark"),
        ("mark_all", "*", "Mark or unmark all that are shown", None),
    ),
    *_group(
        "Change",
        (JOBS,),
        ("new", "N", "Submit a new job", "New"),
        ("hold", "H", "Hold the job, the array or the marked jobs", "Hold"),
        ("resume", "R", "Resume them", "Resume"),
        ("delete", "D delete", "Delete them, after asking", "Delete"),
        ("again", "E", "Edit the job and submit it again; on an array, its failed tasks", "Again"),
        ("walltime", "W", "Ask for more walltime", "Walltime"),
        ("signal", "X", "Signal, checkpoint or suspend", None),
        ("shell", "C", "Open a shell in the running job", None),
        changes=True,
    ),
    *_group(
        "In the full-screen log",
        (LOG, TEXT),
        ("forward", "space f", "Down a page", "Page"),
        ("backward", "b", "Up a page", None),
        ("half_down", "d", "Down half a page", None),
        ("half_up", "u", "Up half a page", None),
    ),
    *_group(
        "In the full-screen log",
        (LOG,),
        ("follow", "F", "Follow the end, or stop following", "Follow"),
        ("search", "/", "Search; upwards if at the end", "Search"),
        ("next_match", "n", "Next match", None),
        ("last_match", "N", "Next match the other way", None),
        ("wrap", "w", "Wrap long lines, or scroll sideways", "Wrap"),
        ("next_job", "]", "The next job's log", "Next job"),
        ("last_job", "[", "The previous job's log", None),
        ("pager", "o", "Open it in $PAGER", "Pager"),
    ),
    *_group(
        "In the Nodes view",
        (NODES,),
        ("host_jobs", "enter", "Show the host's jobs", "Its jobs"),
        ("zoom_in", "+ =", "Zoom the timeline in", "In"),
        ("zoom_out", "-", "Zoom it out", "Out"),
    ),
    *_group("App", (JOBS,), ("commands", "@", "Show the commands run so far", None)),
    *_group(
        "App",
        (JOBS, NODES, LOG),
        ("palette", ": ctrl+p", "Find an action by name, or switch to another cluster", None),
        ("theme", "", "Switch between the dark and the light theme", None),
        ("help", "? f1", "Show the keys", "Help"),
    ),
    *_group(
        "App",
        EVERYWHERE,
        ("back", "escape", "Go back; clear the search, the filter or the marks", None),
        ("close", "q", "Quit, or leave the log or page", "Quit"),
        ("repaint", "ctrl+l", "Draw the screen again, after something else wrote on it", None),
        ("suspend", "ctrl+z", "Suspend to the shell; fg comes back", None),
        ("quit", "ctrl+c", "Quit from anywhere", None),
    ),
)
BY_ID = {command.id: command for command in COMMANDS}

_NAMED_KEY = re.compile(
    r"((ctrl|shift|alt)\+)*(up|down|left|right|home|end|pageup|pagedown|enter|escape|tab|space|delete|insert"
    r"|backspace|f[0-9]{1,2})|ctrl\+[a-z]"
)
_SHOWN = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "esc"}


class Keymap:
    """The keys in force. A key that the user gives to one action is taken from any other."""

    def __init__(self, settings: Settings) -> None:
        chosen = {name: self._checked(settings, name) for name in settings.keys}
        self._keys = {command.id: chosen.get(command.id, command.keys) for command in COMMANDS}
        self._commands: dict[tuple[str, str], Command] = {}
        for command in sorted(COMMANDS, key=lambda command: command.id in chosen):
            for place in ((screen, key) for screen in command.screens for key in self._keys[command.id]):
                if (other := self._commands.get(place)) and other is not command:
                    if other.id in chosen:
                        raise settings.error(f"keys.{command.id}", f"'{place[1]}' is also given to {other.id}.")
                    self._keys[other.id] = tuple(key for key in self._keys[other.id] if key != place[1])
                self._commands[place] = command

    @staticmethod
    def _checked(settings: Settings, name: str) -> tuple[str, ...]:
        if name not in BY_ID:
            raise settings.error(f"keys.{name}", f"no such action; {choices_hint(name, BY_ID)}")
        keys = tuple(key if len(key) == 1 else key.lower() for key in settings.keys[name])
        for key in keys:
            if len(key) > 1 and not _NAMED_KEY.fullmatch(key):
                raise settings.error(f"keys.{name}", f"'{key}' is not a key: write x, X, f5, delete or ctrl+x.")
        return keys

    def command(self, screen: str, key: str) -> Command | None:
        return self._commands.get((screen, key))

    def shown(self, command_id: str) -> str:
        """The action's first key, for a hint."""
        keys = self._keys[command_id]
        return _SHOWN.get(keys[0], keys[0]) if keys else "the palette"

    def all_shown(self, command_id: str) -> list[str]:
        return [_SHOWN.get(key, key) for key in self._keys[command_id]]

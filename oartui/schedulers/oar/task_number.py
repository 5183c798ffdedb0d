"""Giving each task of an array its number in `$OARTUI_TASK`, which takes a change to its command."""

import shlex
from contextlib import suppress

# Through env, since the user's login shell may be tcsh or fish.
_PREFIX = "env OARTUI_TASK=$OAR_ARRAY_INDEX "
_IN_SHELL = '"$SHELL" -c '


def with_task_number(command: str, is_shell_line: bool) -> str:
    return _PREFIX + (_IN_SHELL + shlex.quote(command) if is_shell_line else command)


def as_typed(command: str) -> str:
    if command.startswith(_PREFIX + _IN_SHELL):
        with suppress(ValueError):
            return " ".join(shlex.split(command.removeprefix(_PREFIX + _IN_SHELL)))
    return command.removeprefix(_PREFIX)

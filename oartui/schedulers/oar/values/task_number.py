"""Giving each task of an array its number in `$OARTUI_TASK`, which takes a change to its command."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress

# Through env, since the user's login shell may be tcsh or fish.
_COUNTED = "env OARTUI_TASK=$OAR_ARRAY_INDEX "
# OAR always counts from 1, so chosen numbers are looked up, and its own variables are made to agree.
_LOOK_UP = (
    "sh -c 'n=`echo $OARTUI_TASKS | cut -d, -f$OAR_ARRAY_INDEX`; "
    'exec env OARTUI_TASK=$n OAR_ARRAY_INDEX=$n OAR_ARRAYINDEX=$n "$@"\' - '
)
_CHOSEN = re.compile(r"env OARTUI_TASKS=([0-9,]+) " + re.escape(_LOOK_UP))
_IN_SHELL = '"$SHELL" -c '


def with_task_number(command: str, is_shell_line: bool, numbers: Sequence[int] = ()) -> str:
    prefix = f"env OARTUI_TASKS={','.join(map(str, numbers))} {_LOOK_UP}" if numbers else _COUNTED
    return prefix + (_IN_SHELL + shlex.quote(command) if is_shell_line else command)


def as_typed(command: str) -> str:
    chosen = _CHOSEN.match(command)
    inner = command[chosen.end() :] if chosen else command.removeprefix(_COUNTED)
    if inner != command and inner.startswith(_IN_SHELL):
        with suppress(ValueError):
            return " ".join(shlex.split(inner.removeprefix(_IN_SHELL)))
    return inner


def task_number(command: str | None, index: int | None) -> int | None:
    """The number that the task sees, given OAR's own index."""
    chosen = _CHOSEN.match(command or "")
    numbers = [number for number in chosen[1].split(",") if number] if chosen else []
    if index and 0 < index <= len(numbers):
        return int(numbers[index - 1][:18])
    return index


def is_numbered(command: str) -> bool:
    return as_typed(command) != command

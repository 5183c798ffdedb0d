"""The Python installations that a job's log names, as in a traceback or a warning."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from oartui.transport.base import Transport

_FOLDER = r"""(?<![\w./~-])(/[^\s"':=,()\[\]]+?)"""
_MENTIONS = re.compile(
    rf"""{_FOLDER}/(?:lib(?:64)?/python[0-9.]+t?/|bin/python[0-9.]*\b)"""
    r"""|\b(?:VIRTUAL_ENV|CONDA_PREFIX)["']?\s*[=:]\s*["']?(/[^\s"',]+)"""
)
_OF_THE_SYSTEM = re.compile(r"/usr(/local)?|.*/\.local")
_MOST_FOLDERS = 8


class Installation(NamedTuple):
    folder: str
    variable: str | None
    """The variable that names it while it is active. None if it is gone, or is no virtual or conda environment."""


def installations_named(lines: Iterable[str], transport: Transport) -> list[Installation]:
    """A traceback from a virtual environment also names the installation under it, which is then left out."""
    mentions = (match[1] or match[2] for line in lines for match in _MENTIONS.finditer(line))
    folders = [each for each in dict.fromkeys(map(posixpath.normpath, mentions)) if not _OF_THE_SYSTEM.fullmatch(each)]
    found = [Installation(folder, _variable_for(folder, transport)) for folder in folders[:_MOST_FOLDERS]]
    return [each for each in found if each.variable == "VIRTUAL_ENV"] or found


def _variable_for(folder: str, transport: Transport) -> str | None:
    if transport.exists(f"{folder}/pyvenv.cfg"):
        return "VIRTUAL_ENV"
    return "CONDA_PREFIX" if transport.exists(f"{folder}/conda-meta") else None

"""The `#$` lines of a script."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from oartui.model.errors import InputError
from oartui.model.text import excerpt
from oartui.schedulers.sge.log_paths import VARIABLE
from oartui.schedulers.sge.values.options import Options

PREFIX = "#$"
_WORD = re.compile(r"""(?:"[^"]*"?|'[^']*'?|[^\s"'])+""")
_QUOTED = re.compile(r""""([^"]*)"?|'([^']*)'?""")
_NEAR_MISS = re.compile(r"(\s+#\$|\s*#\s+\$)\s*-[A-Za-z]")
_FOREIGN = re.compile(r"#(SBATCH|PBS|OAR|MSUB|BSUB)\s")


@dataclass(slots=True)
class Directives:
    options: Options = field(default_factory=Options)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """The lines for which qsub would refuse the script."""


def scan(text: str) -> Directives:
    """Unlike most schedulers, qsub reads directives down to the script's last line."""
    found = Directives()
    for line in text.split("\n"):
        if line.startswith(PREFIX):
            _read_line(line, found)
        elif _NEAR_MISS.match(line):
            found.notes.append(f"{excerpt(line)} is ignored: a directive starts with #$ in the first column.")
        elif _FOREIGN.match(line) and f"\n{PREFIX}" not in f"\n{text}":
            found.notes.append(f"{excerpt(line)} is for another scheduler, and is ignored.")
    return found


def _read_line(line: str, found: Directives) -> None:
    text, comment, _ = line.removeprefix(PREFIX).partition("#")
    written = _WORD.findall(text)
    words = [_QUOTED.sub(lambda match: match[1] or match[2] or "", word) for word in written]
    try:
        replaced = found.options.read(words)
    except InputError as error:
        found.faults.append(f"qsub would refuse the line {excerpt(line)}: {error}")
        return
    problems = [f"it replaces the earlier {flag}" for flag in replaced]
    if comment and text[-1:].strip():
        problems.append("the # starts a comment, even within a word or quotes")
    if written[:-1] != words[:-1]:
        problems.append("qsub itself may take all that follows a quote as one value; oartui reads it as meant")
    for flag, value in pairwise(words):
        if "$" in (VARIABLE.sub("", value) if flag in ("-o", "-e", "-i", "-wd") else value):
            problems.append(f"Grid Engine does not expand the variable in {excerpt(value)}")
    found.notes += (f"{excerpt(line)}: {problem}." for problem in problems)

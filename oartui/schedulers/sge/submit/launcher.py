"""The script that qsub is given, which starts the user's own.

As packaged, Grid Engine ignores a script's `#!` line and hands its arguments to a shell once more.
"""

import posixpath
import shlex

from oartui.model.spec import Request, Script
from oartui.model.text import excerpt

_USUAL_SHELL = "/bin/bash"
_BOURNE_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_LONGEST_COPY = 1 << 20


def launcher(request: Request, chosen_shell: str | None, is_array: bool, notes: list[str]) -> tuple[str, str]:
    """The shell that is to read it, and its text. `chosen_shell` is the value of -S."""
    is_bourne = posixpath.basename(chosen_shell or "") in _BOURNE_SHELLS
    shell = chosen_shell if chosen_shell and is_bourne else _USUAL_SHELL
    lines = [f"#!{shell}"]
    if is_array:
        lines.append('export OARTUI_TASK="$SGE_TASK_ID"')
    if request.script and request.script.text:
        lines += _run_script(request.script, chosen_shell, notes)
    elif request.is_shell_line:
        lines.append(f"exec {shlex.join([chosen_shell or shell, '-c', request.line])}")
    else:
        lines.append(f"exec {request.line}")
    return shell, "\n".join(lines) + "\n"


def _run_script(script: Script, chosen_shell: str | None, notes: list[str]) -> list[str]:
    """The script travels inside, so that later edits do not count, as with qsub itself."""
    first_line = script.text.lstrip().partition("\n")[0]
    named = first_line[2:].strip().split(None, 1) if first_line.startswith("#!") else []
    if chosen_shell and named and posixpath.basename(chosen_shell) not in map(posixpath.basename, named):
        notes.append(f"'-S {chosen_shell}' does not run the script: its line {excerpt(first_line)} decides.")
    elif chosen_shell and not named:
        notes.append(f"'-S {chosen_shell}' decides what runs the script.")
    fallback = [chosen_shell] if chosen_shell else script.interpreter
    interpreter = shlex.join(named or fallback or [_USUAL_SHELL])
    args = shlex.join(script.args)
    if len(script.text) > _LONGEST_COPY or "\0" in script.text:
        notes.append("The script is too large to send along, or holds binary data: it is read when the job starts.")
        return [f"exec {interpreter} {shlex.quote(script.path)} {args}"]
    end = "END_OF_SCRIPT"
    while end in script.text:
        end += "_"
    copy = '"${TMPDIR:?}"/' + shlex.quote(posixpath.basename(script.path))
    return [
        f"cat >{copy} <<'{end}' && chmod u+x {copy} || exit",
        script.text.removesuffix("\n"),
        end,
        f"exec {interpreter} {copy} {args}".rstrip(),
    ]

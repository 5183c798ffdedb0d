"""The variables that a job took from its user's shell: noting them at submission, and giving them to a rerun."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from oartui.model.environment import Environment, Exports, is_set_anew, locating_variables
from oartui.model.job import Job
from oartui.model.secrets import is_secret
from oartui.model.spec import Rebuilt
from oartui.model.wording import listed
from oartui.submission.script_variables import ScriptVariables, script_variables
from oartui.submission.scripts import current_text
from oartui.submission.site_variables import set_by_the_user
from oartui.transport.base import Transport

VENV = "VIRTUAL_ENV"
_USUAL_VENVS = (".venv", "venv", "env")
_NOT_FOUND = 127


@dataclass(frozen=True, slots=True, kw_only=True)
class Inheritance:
    """What a past job took from the environment, as far as that matters to running it again."""

    exports: Exports = field(default_factory=Exports)
    read: tuple[str, ...] = ()
    """The variables that its script reads and does not set."""
    unknown: tuple[str, ...] = ()
    """The variables whose earlier value nothing tells, so that the user is asked for it."""
    search_path: str = ""
    """The present PATH, in front of which a virtual environment goes if the earlier PATH is not known."""
    guess: str | None = None
    """What is assumed about its Python, which a person may accept and a retry must not."""

    @property
    def question(self) -> str | None:
        """The unknown variables in words that read on from "Not recovered:"."""
        if not self.unknown:
            return None
        first = self.unknown[0]
        what = listed(self.unknown, 8)
        if self.unknown == (VENV,):
            return f"the virtual environment that it may have run in. Give its folder as {VENV} (--set {VENV}=FOLDER)"
        return f"the value of {what}, which it took from the shell that submitted it. Fill it in (--set {first}=VALUE)"

    def answered(self, names: Collection[str]) -> "Inheritance":
        settled = {*names, *([VENV] if "PATH" in names else []), *(["PATH"] if VENV in names else [])}
        unknown = tuple(name for name in self.unknown if name not in settled)
        return replace(self, unknown=unknown, guess=None if VENV in settled else self.guess)


class Recovered(NamedTuple):
    environment: Environment
    inheritance: Inheritance
    lost: Sequence[str] = ()
    remarks: Sequence[str] = ()


def variables_in(text: str, workdir: str, transport: Transport) -> ScriptVariables:
    found = script_variables(text, workdir, transport.home, lambda path: current_text(path, transport))
    found.read = {name: None for name in found.read if not is_set_anew(name)}
    return found


def worth_keeping(read: Collection[str], exports: Exports, changes: Environment, transport: Transport) -> Environment:
    """Return the variables of a submission that its script reads, or that locate its software."""
    sent = {name: value for name, value in {**transport.environment, **changes}.items() if value is not None}
    names = [*read, *exports.names, *locating_variables(sent)]
    return {name: sent.get(name) for name in names if exports.includes(name) or name in changes}


def recover_environment(
    job: Job, script: ScriptVariables, rebuilt: Rebuilt, noted: Environment | None, transport: Transport
) -> Recovered:
    """`noted` is oartui's own record, which outranks what the scheduler has kept."""
    exports = rebuilt.exports
    kept = rebuilt.kept_environment
    now = transport.environment
    wanted = [name for name in (*script.read, *exports.names) if exports.includes(name)]
    environment: dict[str, str | None] = {}
    if kept:
        environment = dict.fromkeys(wanted) | _restorable(kept.values, wanted, exports, now)
    environment |= {name: value for name, value in (noted or {}).items() if name not in exports.assigned}
    if kept:
        unknown = [name for name in kept.forgotten if exports.includes(name) and name not in (noted or {})]
        environment = {name: value for name, value in environment.items() if name not in unknown}
    elif noted is None:
        inputs = [name for name in script.inputs if name in wanted]
        unknown = list(dict.fromkeys([*exports.names, *set_by_the_user(inputs, script.modules, transport)]))
    else:
        unknown = []
    if exports.everything and environment.get("PATH"):  # What was activated since then must not leak in.
        added = (name for name in locating_variables(now) if exports.includes(name) and name not in unknown)
        environment = dict.fromkeys(added) | environment
    inheritance = Inheritance(
        exports=exports, read=tuple(script.read), unknown=tuple(unknown), search_path=now.get("PATH", "")
    )
    recovered = Recovered(environment, inheritance, lost=_gone_environments(environment, transport))
    if script.python and exports.includes("PATH") and not kept and noted is None:
        return _with_python_judged(recovered, script.python, job, transport)
    return recovered


def _restorable(
    then: Mapping[str, str], wanted: Collection[str], exports: Exports, now: Mapping[str, str]
) -> dict[str, str]:
    """A program may read what its script does not, so all come back, but for a secret that has been renewed."""
    return {
        name: value
        for name, value in then.items()
        if exports.includes(name) and name.isidentifier()
        if name in wanted or not (is_set_anew(name) or (name in now and is_secret(name, value)))
    }


def _gone_environments(environment: Environment, transport: Transport) -> list[str]:
    """The shell would pass over a missing folder on the PATH, and take another Python without a word."""
    folders = dict.fromkeys(filter(None, (environment.get(name) for name in (VENV, "CONDA_PREFIX"))))
    return [f"its environment {folder}, which is gone" for folder in folders if not _exists(folder, transport)]


def _with_python_judged(recovered: Recovered, python: str, job: Job, transport: Transport) -> Recovered:
    """Nothing tells which Python the job found. Ask only where there is a sign that it was not the present one."""
    now = transport.environment
    inheritance = recovered.inheritance
    active = now.get(VENV) or (now.get("CONDA_PREFIX") if now.get("CONDA_DEFAULT_ENV") != "base" else None)
    usual = (posixpath.join(job.workdir or transport.cwd, name) for name in _USUAL_VENVS)
    beside = [folder for folder in usual if _exists(f"{folder}/pyvenv.cfg", transport)]
    is_missing = not transport.has_command(python) and job.exit_code != _NOT_FOUND
    if active not in beside and (beside or is_missing):
        unknown = tuple(dict.fromkeys([*inheritance.unknown, VENV]))
        return recovered._replace(inheritance=replace(inheritance, unknown=unknown))
    if active and active not in beside:
        guess = f"Its {python} will be that of {active}, which is active here. Nothing tells whether it was then."
        return recovered._replace(inheritance=replace(inheritance, guess=guess))
    return recovered._replace(remarks=[f"Its {python} is taken from your present PATH, as the earlier one is unknown."])


def _exists(path: str, transport: Transport) -> bool:
    with suppress(OSError, ValueError):
        return bool(transport.stat(path))
    return False


def with_values(environment: Environment, values: Mapping[str, str], inheritance: Inheritance) -> Environment:
    """Return the environment with those values. To name a virtual environment is also to activate it."""
    changed = {**environment, **values}
    if VENV in values and "PATH" not in values:
        folders = (environment.get("PATH") or inheritance.search_path).split(":")
        others = [folder for folder in folders if folder != f"{environment.get(VENV)}/bin"]
        own = [posixpath.join(values[VENV], "bin")] if values[VENV] else []
        changed |= {VENV: values[VENV] or None, "PATH": ":".join([*own, *others])}
    return changed

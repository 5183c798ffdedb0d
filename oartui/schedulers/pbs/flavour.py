"""Where the three differ in a word or a number."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from oartui.model.job import State


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Flavour:
    title: str
    submit: str
    prefixes: tuple[str, ...] = ("#PBS",)
    switches: str
    """The letters of the submit command's options that take no value."""
    valued: str
    job_name: re.Pattern[str]
    job_name_rule: str
    array_flag: str
    task_number: str
    """In sh, within a task."""
    before_task_number: str
    """What a task's default log name has between the job's number and its own."""
    stops: Mapping[int, tuple[State, str]]
    """The negative exit statuses."""


WALLTIME = (State.TIMEOUT, "hit its walltime")
_CPU_TIME = (State.TIMEOUT, "hit its CPU time limit")
_MEMORY = (State.OUT_OF_MEMORY, "hit its memory limit")
_CORES = (State.FAILED, "used more cores than it asked for")
_NOT_STARTED = dict.fromkeys((-1, -2, -3), (State.FAILED, "could not start: the node failed to launch it"))
_TORQUE_STOPS = {
    **_NOT_STARTED,
    -8: (State.FAILED, "could not start: its command could not be run"),
    -9: (State.FAILED, "could not start: its log files could not be created"),
    -10: _MEMORY,
    -11: WALLTIME,
    -12: _CPU_TIME,
}
_TORQUE_NAME = re.compile(r"[!-+\-.0-~]{1,236}")
_TORQUE_NAME_RULE = "printable ASCII characters other than space, comma and /"

PBS_PRO = Flavour(
    title="PBS Pro",
    submit="qsub",
    switches="fGhIVXz",
    valued="aAcCejJklmMNopPqrRSuvW",
    job_name=re.compile(r"[A-Za-z0-9_+.-]{1,236}"),
    job_name_rule="letters, digits and - _ + .",
    array_flag="-J",
    task_number="${PBS_ARRAY_INDEX:?}",
    before_task_number=".",
    stops={
        **_NOT_STARTED,
        -10: (State.FAILED, "could not start: the node does not know its user"),
        -17: (State.FAILED, "could not start: one of the site's hooks rejected it"),
        -24: _CORES,
        -25: _CORES,
        -26: _MEMORY,
        -27: _MEMORY,
        -28: _CPU_TIME,
        -29: WALLTIME,
    },
)
TORQUE = Flavour(
    title="Torque",
    submit="qsub",
    switches="EfhInVxXz",
    valued="aAbcCdDeFjkKlLmMNopPqrStTuvwW",
    job_name=_TORQUE_NAME,
    job_name_rule=_TORQUE_NAME_RULE,
    array_flag="-t",
    task_number="${PBS_ARRAYID:?}",
    before_task_number="-",
    stops=_TORQUE_STOPS,
)
MOAB = Flavour(
    title="Moab",
    submit="msub",
    prefixes=("#MSUB", "#PBS"),
    switches="EhIKnVz",
    valued="aAcCdeFjklLmMNopPqrStuvwW",
    job_name=_TORQUE_NAME,
    job_name_rule=_TORQUE_NAME_RULE,
    array_flag="-t",
    task_number="${MOAB_JOBARRAYINDEX:-${PBS_ARRAYID:?}}",
    before_task_number="-",
    stops=_TORQUE_STOPS,
)

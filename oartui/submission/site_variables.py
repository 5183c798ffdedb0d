"""Telling the variables that the site, a profile or a module sets from those that a user sets for one job."""

import re
from collections.abc import Sequence
from contextlib import suppress

from oartui.model.environment import is_locating, locating_variables
from oartui.submission.script_variables import script_variables
from oartui.submission.scripts import current_text
from oartui.transport.base import Transport

# Words such as DATA, PROJECT, RANK and TEMP are left out: some sites set them, but so do users for one job.
_OF_SITES = re.compile(
    r"\w*SCRATCH\w*|WORK|WORK2|STOCKYARD|PROJAPPL|CFS|LOCALDIR|RAMDISK"
    r"|(\w+_)?TMP(DIR)?|(MEMBER|PROJ|WORLD)WORK|GROUP_HOME|(ALL_)?CCFR\w+|CCC\w+DIR|DSDIR|CC_CLUSTER|MODULESHOME"
    r"|(TACC|VSC|NERSC|OLCF|CINECA|CRAY|PAWSEY|SNIC|IDR|LMOD|EESSI)_\w+|LANG|LC_\w+|TZ|EDITOR|MAIL"
    r"|JOB_ID|NSLOTS|NHOSTS|NCPUS|PE_HOSTFILE|(ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|LOCAL_RANK"
)
_OF_ANY_MODULE = re.compile(r"\w+(HOME|ROOT)|(CC|CXX|FC|MPI)(_\w+)?|MPI(CC|CXX|FC|RUN|EXEC)")
_OF_THE_USER = re.compile(r"(DATA|PROJ|OUT|EXP|RUN|REPO|CODE|SRC|MODEL|WORK|LOG|SAVE)\w*")
_USERS_PROFILES = (".bash_profile", ".bash_login", ".profile", ".bashrc", ".zshenv", ".zprofile", ".zshrc")
_SITES_PROFILES = ("/etc/environment", "/etc/profile", "/etc/bashrc", "/etc/bash.bashrc")
_PROFILE_FOLDER = "/etc/profile.d"


def is_of_sites(name: str) -> bool:
    """Whether clusters commonly set a variable of this name."""
    return is_locating(name) or _OF_SITES.fullmatch(name) is not None


def set_by_the_user(names: Sequence[str], modules: Sequence[str], transport: Transport) -> list[str]:
    """Return the names that nothing but the user's shell can have set. `modules` are those that the script loads."""
    names = [name for name in names if not is_of_sites(name) and not _is_of_a_module(name, modules)]
    if not any(name in transport.environment for name in names):
        return names
    at_login = _set_at_login(transport)
    return [name for name in names if name not in transport.environment or name not in at_login]


def _is_of_a_module(name: str, modules: Sequence[str]) -> bool:
    """Modules name their variables after themselves, as `$PICARD` and `$FFTW_DIR`, or as `$MPI_HOME`."""
    if modules and _OF_ANY_MODULE.fullmatch(name) and not _OF_THE_USER.fullmatch(name):
        return True
    parts = {part.upper() for module in modules for part in re.findall(r"[A-Za-z][A-Za-z0-9]{2,}", module)}
    return not parts.isdisjoint(name.upper().split("_"))


def _set_at_login(transport: Transport) -> set[str]:
    if not transport.is_local:  # Over SSH, the environment is that of a fresh login.
        return set(transport.environment)
    paths = [*_SITES_PROFILES, *(f"{transport.home}/{name}" for name in _USERS_PROFILES)]
    with suppress(OSError):
        paths += (f"{_PROFILE_FOLDER}/{name}" for name in transport.list_folder(_PROFILE_FOLDER))
    names = set(locating_variables(transport.environment))
    for text in filter(None, (current_text(path, transport) for path in paths)):
        found = script_variables(text, transport.home, transport.home, lambda path: current_text(path, transport))
        names |= found.assigned
    return names

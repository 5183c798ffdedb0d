"""Words that tell how one error bears on another, or whether a program outlived it."""

import re

from oartui.diagnosis.failure.signs import DEADLY, SHELL

FOLLOWS_FROM_ANOTHER = re.compile(
    r"ModuleNotFoundError|ImportError|not found|introuvable|No such file|Aucun fichier"
    r"|FileNotFound|cannot (?:stat|open)"
    r"|fail(?:ed)? to (?:read|open)|no package called|device-side assert|EOFError|EmptyDataError|BrokenProcessPool"
    r"|exited unexpectedly|(?i:(?:command|job|step|process|stage|task|worker)\b.* (?:failed|died))"
    r"|illegal memory access"
)
"""Errors that often result from an earlier one, such as a module that did not load."""
GOES_ON = re.compile(
    r"(?i:\bretry|trying\b|will try|attempt [0-9]|fall(?:ing|s)? ?back|\bskipping|continuing"
    r"|\bignor(?:ed|ing)|recovered|restarting|non-?fatal)|^OK\b|[0-9] passed"
)
RECOVERED = re.compile(
    r"(?i:\bsucceeded|\bretry|trying (?:to|again)|restarting|attempt [0-9]|fall(?:ing)? ?back)|\(100%\) done"
    r"|^test result: ok|^Ran [0-9]+ tests? in|^PASS$|^=+ [0-9]+ passed|^Tests run: .*Failures: 0, Errors: 0"
)
_OPTIONAL = r"(?:module|ml|conda|activate|source|nvidia-smi|nvcc|pyenv|git|lsb_release|hostname|seff|sacct|jobstats)"
UNRUNNABLE = re.compile(
    rf"^\S+ ?: (?:(?:line|ligne) ?)?[0-9]+ ?: (?!{_OPTIONAL} ?:)\S+ ?: (?:(?:command )?not found|commande introuvable)"
    rf"|{SHELL}\S*/\S+: (?:Permission denied|cannot execute)|{SHELL}\./\S+: No such file"
)
"""Errors that mean that the script's program did not run at all."""
GIVES_UP = re.compile(
    r"(?i:\b(?:aborting|exiting|terminating|giving up|cannot continue)\b)|^\[E::|\bFATAL\b"
    r"|^(?:[a-z]\w*\.){2,}\w*Exception\b|^java\.lang\.\w+Error"
)
IS_DEADLY = re.compile(
    r"[.,:;] Aborting\W*$|illegal memory access|CUDA error"
    r"|^(?:Can(?:not|'t)|Could not|Died|Illegal division|Undefined subroutine) .*at \S+ line [0-9]+\.$"
)
"""Errors that count as a crash however much the script does afterwards, unlike those of `GIVES_UP`."""
LAUNCHER_GAVE_UP = re.compile(
    r"ChildFailedError|^srun: error: \S+ tasks? \S+ (?:Exited with|Killed|Aborted|Segmentation|Out Of)|MPI_ABORT was"
    r"|application called MPI_Abort|BAD TERMINATION|^(?:mpirun|mpiexec|prterun) (?:noticed|detected)"
    r"|^Exiting because a job|^ERROR ~ Error executing|^(?:ERROR )?STOP +[1-9]|(?:Aborted|Abandon) +\(core|^Node\.js v"
)
SETS_UP = re.compile(
    r"Lmod has detected|Unable to locate a modulefile|(?i:conda)\b|EnvironmentNameNotFound|activate|\bcd ?: "
    r"|(?:module|source) ?: |undefined reference|\.\w{1,3}:[0-9]+:[0-9]+: (?:fatal )?error|No matching distribution"
)
"""Errors in setting up the environment. A script survives them until it needs what was not set up."""
LACKS_A_PART = re.compile(
    r"ModuleNotFoundError|ImportError|No module named|not found|introuvable|no package called|loading shared libraries"
    rf"|can't open file|{SHELL}.*(?:No such file|Aucun fichier)"
)
SAYS_ONLY_HOW = re.compile(rf"(?i:{DEADLY}|SIG(?:SEGV|FPE|BUS|ABRT))|Killed")
IS_OVER = re.compile(r"(?i:\b(?:done|finished|completed?|ended|end of|terminée?s?|fin)\b)")
IS_SELDOM_CAUGHT = re.compile(r"Killed|Processus arrêté|^(?:ModuleNotFound|Syntax|Indentation|Name)Error")

"""Why a job died: one table of rules over its state, exit status and the end of its logs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTERM, SIGXCPU, Signals

from oartui.model.cause import NEVER_RAN, Cause
from oartui.model.exits import describe_exit
from oartui.model.job import FAILURES, Job, LogEnd, State

_LINES_READ = 40


@dataclass(frozen=True, slots=True)
class Rule:
    """It applies if all the conditions that it sets hold. The first rule that applies wins."""

    cause: str
    """A few words, under which a sweep's failures are counted."""
    sentence: str
    """Says "probably" unless the scheduler itself stated it."""
    advice: str
    state: State | None = None
    stated: Cause | None = None
    exit_codes: tuple[int, ...] = ()
    signal: Signals | None = None
    """Also matches 128 plus its number, which is how a shell passes it on."""
    log: str | None = None


_MORE_MEMORY = "Ask for more memory, or make it use less."
_DEBUG = "That points to a bug in the code: run it under gdb or valgrind."


def _bug(signal: Signals, meaning: str) -> Rule:
    return Rule(signal.name, f"{{It was}} killed by {signal.name}: {meaning}.", _DEBUG, signal=signal)


RULES = (
    Rule("walltime", "It hit its walltime.", "Submit it again with a longer one.", State.TIMEOUT),
    Rule("walltime", "It was {reason}.", "Submit it again with a longer one.", stated=Cause.WALLTIME_WARNING),
    Rule("out of memory", "It ran out of memory.", _MORE_MEMORY, State.OUT_OF_MEMORY),
    Rule(
        "node failure", "Its node failed ({reason}).", "That is no fault of the job: submit it again.", State.NODE_FAIL
    ),
    Rule("preempted", "It was stopped to make room for another job.", "Submit it again.", State.PREEMPTED),
    Rule("deleted", "It was {reason}.", "", State.CANCELLED, stated=Cause.DELETED),
    Rule("deleted", "It was cancelled ({reason}).", "", State.CANCELLED),
    Rule(
        "log not writable",
        "It {reason}.",
        "Check that the logs' folder exists and is writable, and your disk quota.",
        stated=Cause.LOG_NOT_WRITABLE,
    ),
    Rule(
        "missing folder",
        "It {reason}.",
        "Check that the folder exists, on a disk that the nodes see.",
        stated=Cause.FOLDER_MISSING,
    ),
    Rule("could not start", "It {reason}.", "", stated=Cause.NEVER_STARTED),
    _bug(SIGSEGV, "an invalid memory access"),
    _bug(SIGFPE, "an arithmetic fault, such as a division by zero"),
    _bug(SIGBUS, "an access to memory or to a mapped file that is not there"),
    Rule(
        "SIGILL",
        "{It was} killed by SIGILL: an illegal instruction.",
        "That points to a bug, or to code built for another processor: build it on the node.",
        signal=SIGILL,
    ),
    Rule(
        "CUDA out of memory",
        "It probably ran out of GPU memory.",
        "Lower the batch size, or ask for a GPU with more memory.",
        log=r"CUDA (error: )?out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation"
        r"|CUBLAS_STATUS_ALLOC_FAILED|cupy.*OutOfMemoryError",
    ),
    Rule(
        "GPU out of memory",
        "It probably ran out of GPU memory.",
        "Lower the batch size, or ask for a GPU with more memory.",
        log=r"HIP out of memory|OOM when allocating tensor|RESOURCE_EXHAUSTED: Out of memory",
    ),
    Rule(
        "out of memory",
        "It probably ran out of memory.",
        _MORE_MEMORY,
        log=r"MemoryError|std::bad_alloc|oom[-_]kill|[Oo]ut of memory"
        r"|[Cc]an(not|'t) allocate (memory|vector)|memory exhausted",
    ),
    Rule(
        "disk quota",
        "It probably hit your disk quota.",
        "Free some space, or write elsewhere.",
        log="[Qq]uota exceeded",
    ),
    Rule(
        "disk full", "It probably filled a disk.", "Free some space, or write elsewhere.", log="No space left on device"
    ),
    Rule(
        "CRLF script",
        "A script probably has Windows (CRLF) line ends.",
        "Convert it with dos2unix.",
        log=r"\^M[:'’\"]|\\r['’]",
    ),
    Rule(
        "CRLF script or missing interpreter",
        "Its script's #! line probably ends in CRLF, or names a program that the node lacks.",
        "Convert it with dos2unix, or correct that line.",
        log="required file not found|bad interpreter",
    ),
    Rule(
        "not executable",
        "A program was probably not executable.",
        "Run chmod +x on it.",
        exit_codes=(126,),
        log="Permission denied|cannot execute|Is a directory|",
    ),
    Rule(
        "missing library",
        "A shared library was probably missing on the node.",
        "Load its module inside the job.",
        log="error while loading shared libraries",
    ),
    Rule(
        "missing folder",
        "A folder that it needs probably does not exist.",
        "Check the path, and that the nodes see that disk.",
        log=r"\bcd: .*(No such file|can't cd)|[Dd]irectory nonexistent|[Nn]o such directory|non-existent directory",
    ),
    Rule(
        "command not found",
        "A command was probably not found.",
        "Check its spelling, write ./ before a script, or load its module inside the job.",
        exit_codes=(127,),
        log="not found|No such file|",
    ),
    Rule(
        "missing Python module",
        "Python could probably not import a module.",
        "Activate the right environment inside the job.",
        log="^ModuleNotFoundError",
    ),
    _bug(SIGABRT, "it gave up by itself, as after a failed assertion"),
    Rule(
        "SIGKILL",
        "{It was} killed by SIGKILL, which often means that memory ran out.",
        "If nobody killed it, ask for more memory.",
        signal=SIGKILL,
    ),
    Rule(
        "CPU time limit", "{It was} killed by SIGXCPU: it passed a limit on CPU time.", "Ask for more.", signal=SIGXCPU
    ),
    Rule("SIGTERM", "{It was} told to stop by SIGTERM.", "", signal=SIGTERM),
)

_ERROR_LINE = re.compile(
    r"^(\[\w+\]: ?)?[\w.]*(Error|Exception|Interrupt)\b|(?i:\b(error|fatal)\b ?[:\]]|^error\b)"
    r"|Assertion .* failed|panicked at|Segmentation fault|No such file|not found|Permission denied"
)
# Schedulers and launchers close a log with lines that only repeat that something failed.
_ECHO = re.compile(
    r"^(srun|slurmstepd|make)\S*: .*(Exited with|Terminat|Error [0-9])|ChildFailedError|CalledProcessError"
)
_VARYING = (
    (re.compile(r"(?<![\w])(~|\.{1,2})?/[^\s'\":,)]+|[\w.-]+(/[\w.-]+)+"), "…"),
    (re.compile(r"0x[0-9a-fA-F]+|[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"), "N"),
)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    cause: str
    sentence: str
    evidence: str | None = None
    """A line of the log."""
    advice: str = ""
    is_inferred: bool = False
    is_from_rule: bool = True

    @property
    def gist(self) -> str:
        """For a cell of the table."""
        if self.is_inferred and not self.is_from_rule:
            return self.evidence or self.cause
        return f"{self.cause}?" if self.is_inferred else self.cause


def needs_logs(job: Job) -> bool:
    """Whether its logs could add to what the scheduler says."""
    return job.state is State.FAILED and job.cause not in (*NEVER_RAN, Cause.WALLTIME_WARNING)


def diagnose(job: Job, logs: Sequence[LogEnd] = ()) -> Diagnosis | None:
    """None for a job that has not ended badly. `logs` has stderr first."""
    if job.state not in FAILURES and job.state is not State.CANCELLED:
        return None
    lines = [line for log in logs for line in reversed(log.lines[-_LINES_READ:])] if needs_logs(job) else []
    error = next((line for line in lines if _ERROR_LINE.search(line) and not _ECHO.search(line)), None)
    for rule in RULES:
        if not _fits(rule, job):
            continue
        evidence = error
        if rule.log is not None:
            # A pattern that ends in | is content with the exit code alone.
            pattern = re.compile(rule.log.removesuffix("|"))
            evidence = next((line for line in lines if pattern.search(line)), None)
            if evidence is None and not rule.log.endswith("|"):
                continue
        subject = "It was" if job.signal else f"Exit {job.exit_code} suggests that its program was"
        sentence = rule.sentence.replace("{It was}", subject).replace("{reason}", job.reason or "no reason given")
        return Diagnosis(rule.cause, sentence, evidence, rule.advice, "probably" in sentence or "suggests" in sentence)
    how = describe_exit(job.exit_code, job.signal) or job.reason or "no reason given"
    if error:
        return Diagnosis(
            without_particulars(error),
            f"It failed ({how}), probably of this error:",
            error,
            is_inferred=True,
            is_from_rule=False,
        )
    if lines:
        return Diagnosis(how, f"It failed ({how}). Its log ends with:", lines[0])
    return Diagnosis(how, f"It failed ({how}).")


def _fits(rule: Rule, job: Job) -> bool:
    return (
        rule.state in (None, job.state)
        and rule.stated in (None, job.cause)
        and (not rule.exit_codes or job.exit_code in rule.exit_codes)
        and (rule.signal is None or job.signal == rule.signal or job.exit_code == 128 + rule.signal)
    )


def without_particulars(line: str) -> str:
    """The same for all tasks that differ only in numbers and paths."""
    for pattern, placeholder in _VARYING:
        line = pattern.sub(placeholder, line)
    return line[:80]

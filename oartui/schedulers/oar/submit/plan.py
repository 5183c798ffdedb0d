"""From a request to the arguments of `oarsub`.

A script's directives are sent as arguments, not through `-S`: with `-S`, OAR 2 keeps the script's `-l`
beside the user's as an alternative, OAR 3 drops it whole, and neither takes a path with a space.
"""

import math
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from oartui.model.errors import InputError
from oartui.model.spec import Plan, Request
from oartui.model.text import excerpt
from oartui.schedulers.oar.site import Site
from oartui.schedulers.oar.submit import directives
from oartui.schedulers.oar.submit.directives import SPELLINGS, SWITCHES, Options
from oartui.schedulers.oar.values.resources import CORE_LEVELS, NODE_LEVELS, Group, Wanted, parse_request
from oartui.schedulers.oar.values.task_number import with_task_number

_LOG_PATH = re.compile(r"[A-Za-z0-9 _./%\\-]+")
_TEXT_FIELDS = {"--name": "name", "--project": "project", "-q": "queue", "-d": "workdir"}
_NAME_LENGTH = 100
_FLAG_AND_VALUE = re.compile(r"(--[\w-]+|-\w)(?:[=\s]\s*|(?<=-\w))(.*)", re.DOTALL)
_NEXT_FLAG = re.compile(r"""\s+(?=--?[A-Za-z](?:[^'"]|'[^']*'|"[^"]*")*$)""")


def plan_submission(request: Request, site: Site) -> Plan:
    options, notes = directives.scan(request.script.text) if request.script else (Options(), [])
    passed_on = _add_extra_options(request.options, options)
    _add_request(request, options)
    gpu_level = site.gpu_level() if request.gpus else None
    _merge_resources(request, gpu_level, options, notes)
    if request.gpus and gpu_level is None:
        if request.gpus > 1:
            raise InputError("This site marks nodes as having a GPU but does not count GPUs: ask for 1.", "gpus")
        _add_condition("gpu = 'YES'", options)
        notes.append("This site does not count GPUs: the job gets a node that has one, and may share it.")
    if request.memory:
        _add_condition(site.memory_condition(request.memory, _cores_per_node(options)), options)
    workdir = posixpath.normpath(posixpath.join(request.cwd, options.last("-d") or ""))
    options.add("-d", workdir)
    _check_texts(options)
    _keep_name_out_of_default_logs(options, notes)
    command = request.line
    if "--array" in options.values or "--array-param-file" in options.values:
        command = with_task_number(command, request.is_shell_line, request.only_tasks)
        _keep_single_dependency(options, notes)
    name = options.last("--name") or ""
    return Plan(
        argv=("oarsub", *options.argv(), *passed_on, *(["--"] if command.startswith("-") else []), command),
        workdir=workdir,
        logs=tuple(path.replace("%jobname%", name) for flag in ("-O", "-E") if (path := options.last(flag))),
        notes=tuple(notes),
    )


def _add_extra_options(extras: Sequence[str], options: Options) -> list[str]:
    """Take in the options that we know, so that they replace the script's. Return the others as they are."""
    words = [word for extra in extras for word in (_NEXT_FLAG.split(extra) if extra.startswith("-") else [extra])]
    passed_on: list[str] = []
    script_resources = options.values.pop("-l", None)
    while words:
        word = words.pop(0).strip()
        match = _FLAG_AND_VALUE.fullmatch(word)
        flag, value = (match[1], _unquoted(match[2])) if match else (word, "")
        if flag in ("-I", "--interactive", "-C", "--connect", "-J", "--json", "-X", "-Y", "-D"):
            raise InputError(f"The option {flag} cannot be used for a batch job.", "options")
        if flag not in SPELLINGS:
            passed_on += [flag, value] if value else [word]
        elif SPELLINGS[flag] in SWITCHES or value or words:
            options.add(SPELLINGS[flag], "" if SPELLINGS[flag] in SWITCHES else value or words.pop(0))
        else:
            raise InputError(f"The option {flag} lacks its value.", "options")
    if script_resources:
        options.values.setdefault("-l", script_resources)
    return passed_on


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" and value[0] not in value[1:-1]
    return value[1:-1] if is_quoted else value


def _add_request(request: Request, options: Options) -> None:
    chosen = {
        "--name": request.name,
        "-q": request.queue,
        "--project": request.project,
        "-d": request.workdir,
        "-O": request.stdout,
        "-E": request.stderr,
        "--array": str(len(request.only_tasks) or request.array or ""),
    }
    for flag, value in chosen.items():
        if value:
            options.add(flag, value)
    if request.after:
        options.values.pop("-a", None)
    if request.only_tasks and "--array-param-file" in options.values:
        raise InputError("The script's --array-param-file would decide the tasks, not the numbers given.", "array")
    for job_id in request.after:
        options.add("-a", job_id)
    if request.hold:
        options.add("--hold", "")


def _add_condition(condition: str, options: Options) -> None:
    earlier = options.last("-p")
    options.add("-p", f"({earlier}) AND {condition}" if earlier else condition)


def _cores_per_node(options: Options) -> int | None:
    wanted = parse_request(options.last("-l") or "")
    cores = wanted.total(("core",)) if wanted else None
    return cores // (wanted.total(NODE_LEVELS) or 1) if wanted and cores else None


def _merge_resources(request: Request, gpu_level: str | None, options: Options, notes: list[str]) -> None:
    written = options.values.get("-l", [])
    if len(written) > 1:
        notes.append(f"OAR takes the {len(written)} -l options as alternatives and picks one; it does not add them.")
    if not (request.nodes or request.cores or gpu_level or request.walltime):
        return
    merged = []
    for text in written or [""]:
        wanted = parse_request(text)
        if wanted is None:
            raise InputError(f"Cannot read the resources {excerpt(text)}: OAR would refuse them too.", "script")
        if request.nodes or request.cores or gpu_level:
            wanted = replace(wanted, groups=(_resized(wanted, request, gpu_level),))
        merged.append(str(replace(wanted, walltime=request.walltime or wanted.walltime)))
    options.values["-l"] = list(dict.fromkeys(merged))


def _resized(wanted: Wanted, request: Request, gpu_level: str | None) -> Group:
    field = "cores" if request.cores else "nodes"
    if len(wanted.groups) > 1:
        raise InputError(f"Cannot tell which group of -l {wanted} the {field} are for: change it there.", field)
    group = wanted.groups[0] if wanted.groups else Group(None, ())
    levels = list(group.levels)
    node = next((depth for depth, (name, _) in enumerate(levels) if name in NODE_LEVELS), None)
    if node is None:
        node = 0
        levels.insert(0, ("nodes", "1"))  # `core=8` alone may be spread over several nodes
    if request.nodes:
        levels[node] = (levels[node][0], str(request.nodes))
    cores = request.cores
    if gpu_level:
        cores = cores or Group(None, tuple(levels[node + 1 :])).total(("core",))
        levels[node + 1 :] = [(gpu_level, str(request.gpus))]
    if cores:
        between = [level for level in levels[node + 1 :] if level[0] not in (*CORE_LEVELS, "cpu")]
        parts = math.prod(int(count) if count.isdigit() else 0 for _, count in between)
        if not parts or cores % parts:
            shares = ", ".join(f"{name}={count}" for name, count in between)
            raise InputError(f"OAR counts cores within {shares}, and {cores} cannot be shared evenly.", "cores")
        levels[node + 1 :] = [*between, ("core", str(cores // parts))]
    return Group(group.condition, tuple(levels))


def _check_texts(options: Options) -> None:
    for flag, field in _TEXT_FIELDS.items():
        value = options.last(flag) or ""
        # OAR pastes these between single quotes, into SQL and into the Perl that starts the job.
        if "'" in value or value.endswith("\\"):
            raise InputError(f"OAR cannot take a ' or a final \\ in the {field} {excerpt(value)}.", field)
    if len((options.last("--name") or "").encode("utf-8", "surrogateescape")) > _NAME_LENGTH:
        raise InputError(f"OAR takes names of up to {_NAME_LENGTH} bytes.", "name")
    for flag, field in (("-O", "stdout"), ("-E", "stderr")):
        if (path := options.last(flag)) and not _LOG_PATH.fullmatch(path):
            raise InputError(
                f"OAR refuses the log path {excerpt(path)}: use only letters, digits, spaces and _ . / - %",
                field,
            )


def _keep_name_out_of_default_logs(options: Options, notes: list[str]) -> None:
    if "/" not in (options.last("--name") or ""):
        return
    unset = [(flag, stream) for flag, stream in (("-O", "stdout"), ("-E", "stderr")) if not options.last(flag)]
    for flag, stream in unset:
        options.add(flag, f"OAR.%jobid%.{stream}")
    if unset:
        notes.append("The logs are named without the job's name, since its / would keep the job from starting.")


def _keep_single_dependency(options: Options, notes: list[str]) -> None:
    """OAR 2's shortcut for arrays drops a lone dependency. It is not taken with a job key or a second -l."""
    requests = options.values.get("-l", [])
    if len(options.values.get("-a", [])) != 1 or len(requests) > 1 or "-k" in options.values:
        return
    if requests:
        options.values["-l"] = requests * 2
    else:
        options.add("-k", "")
    notes.append(f"{'-l is given twice' if requests else '-k is added'}, or OAR 2 would drop the array's dependency.")

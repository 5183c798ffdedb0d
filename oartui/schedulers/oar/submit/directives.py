"""A script's `#OAR` lines, read as OAR 2's scanner reads them."""

import re
from dataclasses import replace

from oartui.model.errors import InputError
from oartui.model.spec import JobSpec, ScriptRequest
from oartui.model.text import excerpt
from oartui.schedulers.oar.submit.options import Options
from oartui.schedulers.oar.values.flags import REPEATABLE, SPELLINGS, SWITCHES
from oartui.schedulers.oar.values.resources import GPU_LEVELS, NODE_LEVELS, Wanted, parse_request

_NUMERIC = ("--array", "--checkpoint", "--signal", "-a")
_DIRECTIVE = re.compile(r"#OAR\s+(--[\w-]+|-\w)\s*(.*?)\s*")
_LOOKALIKE = re.compile(r"(?:\s+#OAR|#\s+OAR|#(?!OAR)(?i:oar))\s+-")


def scan(text: str) -> tuple[Options, list[str]]:
    """The script's options, and a warning for each line that OAR would not take as its author meant."""
    options = Options()
    warnings: list[str] = []
    skipped: list[tuple[str, str]] = []
    for number, line in enumerate(text.split("\n"), 1):
        where = f"Line {number} of the script, {excerpt(line)},"
        if _LOOKALIKE.match(line):
            skipped.append((line, f"{where} is ignored: a directive starts with #OAR in the first column."))
        elif re.match(r"#OAR\s", line):
            flag, value = _directive(line, where, warnings)
            if flag not in REPEATABLE and options.last(flag) not in (None, value):
                warnings.append(f"{where} replaces the earlier {flag}.")
            options.add(flag, value)
    # Beside real directives, `# OAR` is how people switch one off.
    ignored = [warning for line, warning in skipped if not (options.values and line.startswith("# "))]
    return options, warnings + ignored[:3]


def _directive(line: str, where: str, warnings: list[str]) -> tuple[str, str]:
    match = _DIRECTIVE.fullmatch(line)
    flag = SPELLINGS.get(match[1]) if match else None
    if match is None or flag is None:
        raise InputError(f"{where} is not an option that OAR takes in a script.", "script")
    value = "" if flag in SWITCHES else match[2]
    if not value and flag not in SWITCHES:
        raise InputError(f"{where} lacks its value.", "script")
    if flag in _NUMERIC and not re.fullmatch(r"[0-9]+", value):
        raise InputError(f"{where} must end with a space and one number.", "script")
    if value.startswith("="):
        warnings.append(f"{where} keeps its = as part of the value: write a space instead.")
    elif re.search(r"\s#", value):
        warnings.append(f"{where} keeps its comment as part of the value: OAR takes the line as it stands.")
    elif len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        warnings.append(f"{where} keeps its quotes as part of the value: OAR does not remove them.")
    return flag, value


def read_directives(text: str) -> ScriptRequest:
    options, notes = scan(text)
    requests = options.values.get("-l", [])
    wanted = parse_request(requests[0]) if len(requests) == 1 else None
    spec = replace(
        _per_node(wanted or Wanted()),
        name=options.last("--name"),
        queue=options.last("-q"),
        project=options.last("--project"),
        workdir=options.last("-d"),
        stdout=options.last("-O"),
        stderr=options.last("-E"),
        array=int(options.last("--array") or 0) or None,
        after=tuple(options.values.get("-a", ())),
        hold="--hold" in options.values,
    )
    return ScriptRequest(spec=spec, notes=tuple(notes))


def _per_node(wanted: Wanted) -> JobSpec:
    """The counts, if the request is one plain hierarchy of nodes."""
    nodes = wanted.total(NODE_LEVELS) if len(wanted.groups) == 1 else None
    if not nodes:
        return JobSpec(walltime=wanted.walltime)
    cores = wanted.total(("core",))
    gpus = wanted.total(GPU_LEVELS)
    return JobSpec(nodes=nodes, cores=cores and cores // nodes, gpus=gpus and gpus // nodes, walltime=wanted.walltime)

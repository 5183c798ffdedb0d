"""What a job asked for. Where its record has lost that, the command line in `initial_request` still has it."""

import re

from oartui.schedulers.oar.records.fields import Record
from oartui.schedulers.oar.values.resources import Wanted, parse_request, parse_wanted_resources

_RESOURCES = re.compile(r"(?:^| )(?:-l ?|--resource[ =])((?:\{[^}]*\}|, *walltime|[^\s;])+)")
_DEPENDENCY = re.compile(r"(?:^| )(?:-a ?|--(?:anterior|after)[ =])([0-9]+)\b")
_TYPE = re.compile(r"(?:^| )(?:-t ?|--type[ =])([^\s;]+)")


def alternatives_of(record: Record) -> list[Wanted]:
    if wanted := record.text("wanted_resources"):
        return list(dict.fromkeys(parse_wanted_resources(wanted)))
    requests = [parse_request(request) for request in _option_values(record, _RESOURCES)]
    if not all(requests):
        return []
    return list(dict.fromkeys(request for request in requests if request))


def types_of(record: Record) -> tuple[str, ...]:
    return record.words("types") or _option_values(record, _TYPE)


def dependencies_of(record: Record, is_over: bool) -> tuple[str, ...]:
    listed = record.words("dependencies")
    if listed or ("dependencies" in record.fields and not is_over):
        return listed
    return _option_values(record, _DEPENDENCY)


def _option_values(record: Record, option: re.Pattern[str]) -> tuple[str, ...]:
    """Leaves out the job's own command, which may have options of the same name."""
    request = record.text("initial_request") or ""
    if command := record.text("command"):
        request = "".join(request.rsplit(command, 1))
    return tuple(option.findall(request))

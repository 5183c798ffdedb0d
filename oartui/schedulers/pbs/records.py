"""Replies cut into records, and records into fields.

XML is read by pattern: a job's name or variables can hold bytes that make a whole document invalid.
"""

import re

from oartui.model.errors import ParseError
from oartui.model.text import excerpt

Fields = dict[str, str]

_TEXT_FIELD = re.compile(r"\n    ([\w.-]+) = (.*)")
_ELEMENT = re.compile(r"<([\w.-]+)>([^<]*)(</[^>]*>)?\s*(</)?")
_ATTRIBUTE = re.compile(r' (\w+)="([^"]*)"')
_ENTITY = re.compile(r"&(lt|gt|amp|quot|apos|#[0-9]{1,4});")
_ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}


class NoRecordsError(ParseError):
    """Something else than records, such as a table."""


def text_records(text: str, heading: str = "Job Id") -> list[str]:
    before, *records = f"\n\n{text}".split(f"\n\n{heading}: ")
    if f"\n{heading}: " in before:  # after a site's banner
        records.insert(0, before.partition(f"\n{heading}: ")[2])
    if text.strip() and not records:
        raise NoRecordsError(f"Cannot read the reply of qstat: it starts with {excerpt(text)}.")
    if records and not text.endswith("\n"):
        raise ParseError("The reply of qstat was cut short.")
    return records


def text_fields(record: str) -> Fields:
    """The record's own name is under `Job_Id`. The first of two values counts: the other is a line of some text."""
    unfolded = record.replace("\n\t", "").replace("\n        ", "")
    fields = dict(reversed(_TEXT_FIELD.findall(unfolded)))
    fields["Job_Id"] = unfolded[: unfolded.find("\n")].strip() if "\n" in unfolded else unfolded
    return fields


def xml_records(text: str) -> list[str]:
    """Torque prints one document for each id that it was asked about, and may print none for no jobs."""
    if text.strip() and "<Data" not in text:
        raise NoRecordsError(f"Cannot read the reply of qstat: it starts with {excerpt(text)}.")
    if text.strip() and not text.rstrip().endswith(("</Data>", "<Data/>")):
        raise ParseError("The reply of qstat was cut short.")
    return text.split("<Job>")[1:]


def xml_fields(record: str) -> Fields:
    """Named as in the text format: `Resource_List.mem`."""
    fields: Fields = {}
    group = ""
    for name, value, closed, ends_group in _ELEMENT.findall(record):
        if closed or value.strip():
            fields.setdefault(group + name, _unescaped(value) if "&" in value else value)
            if ends_group:
                group = ""
        else:
            group = f"{name}."
    return fields


def showq_records(text: str) -> list[Fields]:
    """Each job's attributes, with the section that it stands in under `queue`."""
    if "<Object>queue</Object>" not in text:
        raise ParseError(f"Cannot read the reply of showq: it starts with {excerpt(text)}.")
    if not text.rstrip().endswith("</Data>"):
        raise ParseError("The reply of showq was cut short.")
    records = []
    for section in text.split("<queue ")[1:]:
        head, *jobs = section.split("<job ")
        queue = dict(_ATTRIBUTE.findall(f" {head}")).get("option", "")
        for job in jobs:
            fields = dict(_ATTRIBUTE.findall(f" {job}"), queue=queue)
            records.append({name: _unescaped(value) for name, value in fields.items()} if "&" in job else fields)
    return records


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda match: _ENTITIES.get(match[1]) or chr(int(match[1][1:])), text)

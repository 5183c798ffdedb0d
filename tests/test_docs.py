"""The tables in the docs say what the code does."""

import re

from oartui.cli.output import JOB_KEYS
from oartui.model.capability import Capability
from oartui.model.job import State
from oartui.schedulers.registry import REGISTRY, scheduler_class
from oartui.settings.checks import CHECKS
from oartui.ui.jobs.columns import COLUMNS
from oartui.ui.kit.commands import COMMANDS
from tests.support.labs import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text()


def key_table():
    rows = [
        f"| {c.group} | {' '.join(f'`{key}`' for key in c.keys.split()) or 'palette only'} | {c.help} | `{c.id}` |"
        for c in COMMANDS
    ]
    return "\n".join(["| | Keys | What it does | Name in the settings |", "|---|---|---|---|", *rows])


def test_the_key_reference_is_the_table_of_actions():
    assert key_table() in page("keys.md"), f"docs/keys.md should hold:\n{key_table()}"


def test_every_setting_and_column_is_described():
    assert [name for name in (*CHECKS, *COLUMNS) if f"`{name}`" not in page("settings.md")] == []


def test_every_json_key_and_state_is_described():
    assert [name for name in (*JOB_KEYS, *map(str, State)) if f"`{name}`" not in page("command.md")] == []


def test_every_link_leads_to_a_file():
    for file in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", file.read_text()):
            assert (file.parent / target).exists(), f"{file.name}: {target}"


def support_table():
    names = list(REGISTRY)
    rows = [
        f"| {capability.value} | "
        + " | ".join("yes" if capability in scheduler_class(n).capabilities else "no" for n in names)
        + " |"
        for capability in Capability
    ]
    return "\n".join(
        ["| | " + " | ".join(f"`{name}`" for name in names) + " |", "|---" * (len(names) + 1) + "|", *rows]
    )


def test_the_table_of_what_each_scheduler_supports_is_what_they_declare():
    assert support_table() in page("schedulers.md"), f"docs/schedulers.md should hold:\n{support_table()}"

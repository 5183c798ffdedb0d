"""Connecting to several clusters in the background."""

import pytest

from oartui.model.errors import SchedulerError
from oartui.monitor.opening import Opening
from oartui.monitor.options import Options
from oartui.settings.values import Settings


@pytest.mark.parametrize(
    ("said", "is_a_denial"),
    [
        ("Permission denied (publickey,password).", True),
        ("Too many authentication failures", True),
        ("Could not resolve hostname denied-gateway", False),
    ],
)
def test_only_a_refused_login_is_taken_for_one(tmp_path, monkeypatch, said, is_a_denial):
    (tmp_path / "ssh").write_text(f"#!/bin/sh\necho '{said}' >&2\nexit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    opening = Opening([Settings(cluster=name, ssh=name) for name in ("east", "west")], Options())

    with pytest.raises(SchedulerError) as raised:
        opening.future.result(30)
    opening.close()

    assert ("If it needs a password" in str(raised.value)) == is_a_denial

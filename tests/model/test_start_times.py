"""Reading the time at which a job is to start."""

from datetime import timedelta

import pytest

from oartui.model.errors import InputError
from oartui.model.times import parse_start
from tests.support.fake import NOW


@pytest.mark.parametrize(
    ("text", "hours"), [("18:00", 4), ("9h00", 19), ("Tomorrow 15:00", 25), ("2026-03-03 14:00", 24)]
)
def test_a_start_is_the_next_such_time(text, hours):
    assert parse_start(text, NOW) == NOW + timedelta(hours=hours)


@pytest.mark.parametrize("text", ["today 9:00", "25:00", "soon", "2020-01-01", "9999-01-01"])
def test_a_start_that_is_past_or_unreadable_is_refused(text):
    with pytest.raises(InputError, match="start"):
        parse_start(text, NOW)
